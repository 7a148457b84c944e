package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// Program is one report or one scrape target of a device.
type Program struct {
	// Name is the report's object and source, or the target's job.
	Name    string
	Scraped bool
	// Failure says why a target is not up.
	Failure topics.ScrapeFailure
	// Count is the number of series. For a scrape target, Series holds them only while the device is followed.
	Count  int
	Series []Series
}

// Series is one number of a program.
type Series struct {
	// Name is as the device gave it, with any labels.
	Name  string
	Value float64
	// History has one value for each of the last samples, oldest first: a metric's highest, or a counter's increase.
	History []float32
}

// Follow chooses the one device whose scraped series are kept; "" means none. A whole fleet's series would take gigabytes.
func (f *Fleet) Follow(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.followed = name
}

// nextPrograms returns a device's programs after a sample. It changes none of the old ones, which snapshots share.
func nextPrograms(old []Program, s *topics.Sample, followed bool) (next []Program) {
	find := func(name string, scraped bool) (Program, bool) {
		i := slices.IndexFunc(old, func(p Program) bool { return p.Name == name && p.Scraped == scraped })
		if i < 0 {
			return Program{Name: name, Scraped: scraped}, false
		}
		return old[i], true
	}
	for _, v := range s.Reports {
		p, _ := find(reportName(v.Object, v.Source), false)
		if v.Len() > 0 {
			next = append(next, p.withNumbers(reportedNumbers(v)))
		}
	}
	for _, scrape := range s.Scrapes {
		switch p, known := find(scrape.Job, true); {
		case scrape.Up != nil:
			var numbers []number
			if followed {
				numbers = scrapedNumbers(scrape)
			}
			p = p.withNumbers(numbers)
			if p.Count, p.Failure = scrape.Len(), ""; !*scrape.Up {
				p.Failure = cmp.Or(scrape.Reason, "Down")
			}
			next = append(next, p)
		case known:
			next = append(next, p)
		}
	}
	slices.SortFunc(next, func(a, b Program) int { return strings.Compare(a.Name, b.Name) })
	return next
}

func reportName(object topics.ObjectRef, source string) string {
	if source == topics.DefaultSource {
		return object.String()
	}
	return object.String() + " from " + source
}

// A number is one series in one sample.
type number struct {
	name           string
	value, highest float64
	counter        bool
}

func reportedNumbers(v topics.ReportValues) (numbers []number) {
	highest := maps.Clone(v.Metrics)
	for _, peak := range v.Peaks {
		if value, found := highest[peak.Metric]; found {
			highest[peak.Metric] = max(value, peak.Value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.Metrics)) {
		numbers = append(numbers, number{name: name, value: v.Metrics[name], highest: highest[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(v.Counters)) {
		numbers = append(numbers, number{name: name, value: v.Counters[name], counter: true})
	}
	return numbers
}

func scrapedNumbers(s topics.Scrape) (numbers []number) {
	for _, name := range slices.Sorted(maps.Keys(s.Metrics)) {
		m := s.Metrics[name]
		counter := slices.ContainsFunc([]string{"_total", "_count", "_sum", "_bucket"}, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
		for _, row := range m.Series {
			n, labels := number{name: name, counter: counter}, []string(nil)
			for i, label := range m.Labels {
				if row[i] != "" {
					labels = append(labels, fmt.Sprintf("%s=%q", label, row[i]))
				}
			}
			if len(labels) > 0 {
				n.name += "{" + strings.Join(labels, ",") + "}"
			}
			n.value, _ = strconv.ParseFloat(row[len(m.Labels)], 64) // it has been checked
			n.highest = n.value
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// withNumbers returns the program with these numbers as its series, each appended to that series' history.
func (p Program) withNumbers(numbers []number) Program {
	before := make(map[string]Series, len(p.Series))
	for _, s := range p.Series {
		before[s.Name] = s
	}
	p.Count, p.Series = len(numbers), nil
	for _, n := range numbers {
		old, known := before[n.name]
		point := n.highest
		if n.counter {
			if point = n.value - old.Value; !known || point < 0 {
				point = math.NaN()
			}
		}
		p.Series = append(p.Series, Series{n.name, n.value, appendBounded(slices.Clone(old.History), float32(point), keptSamples)})
	}
	return p
}

// FormatNumber formats a value compactly: a whole number in full, and any other to six digits.
func FormatNumber(value float64) string {
	if value == math.Trunc(value) && math.Abs(value) < 1e15 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 6, 64)
}

// ProgramsSummary lists the failed targets, and then the reported values, as name=value.
func ProgramsSummary(programs []Program) (parts []string) {
	for _, p := range programs {
		if p.Failure != "" {
			parts = append(parts, p.Name+"="+string(p.Failure))
		}
	}
	for _, p := range programs {
		for i := 0; i < len(p.Series) && !p.Scraped; i++ {
			parts = append(parts, p.Series[i].Name+"="+FormatNumber(p.Series[i].Value))
		}
	}
	return parts
}

// DescribePrograms adds the reported values and the targets. Graph, unless nil, draws a history.
func (d Detail) DescribePrograms(sheet *show.Sheet, graph func(history []float32) string) {
	if !d.Status.Online() || d.Sample == nil {
		return
	}
	if d.Sample.Partial {
		sheet.Add("Programs", "some values travel only in batches on this link: see them in history")
	}
	if n := d.Sample.ReportValuesOmitted; n > 0 {
		sheet.Add("Programs", "the sample has no room for %d reported values", n)
	}
	for _, isScraped := range []bool{false, true} {
		for _, p := range d.Programs {
			if p.Scraped == isScraped {
				p.describe(sheet, graph)
			}
		}
	}
}

func (p Program) describe(sheet *show.Sheet, graph func([]float32) string) {
	label, title := "Reports", p.Name
	switch {
	case p.Failure != "":
		label, title = "Scrapes", fmt.Sprintf("%s is down: %s; the agent's log has the cause", p.Name, p.Failure)
	case p.Scraped:
		label, title = "Scrapes", fmt.Sprintf("%s is up, with %d series", p.Name, p.Count)
	}
	sheet.Add(label, "%s", title)
	for _, s := range p.Series {
		line := fmt.Sprintf("%10s %s", FormatNumber(s.Value), s.Name)
		if graph != nil {
			line = graph(s.History) + " " + line
		}
		sheet.Add(label, "  %s", line)
	}
}
