package scrape

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/outvane/outvane/topics"
)

const maxLineBytes = 64 << 10

// parse returns the series whose names pass takes. As in Prometheus, one bad line or one series too many fails them all.
func parse(body io.Reader, takes func(name string) bool) (map[string]topics.ScrapedMetric, *failure) {
	t := tables{takes: takes, metrics: map[string]topics.ScrapedMetric{}, seen: map[string]bool{}}
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxLineBytes)
	// After an error the scanner yields the half line that it has.
	for number := 1; lines.Scan() && lines.Err() == nil; number++ {
		line := lines.Text()
		if number == 1 {
			line = strings.TrimPrefix(line, "\uFEFF")
		}
		if err := t.addLine(lexer(line)); err != nil {
			return nil, &failure{reasonOf(err, topics.ScrapeMalformed), fmt.Errorf("line %d: %w", number, err)}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, failf(topics.ScrapeTooLarge, "a line has over %d KiB", maxLineBytes>>10)
	case err != nil:
		return nil, &failure{reasonOf(err, topics.ScrapeUnreachable), err}
	}
	return t.metrics, nil
}

func reasonOf(err error, otherwise topics.ScrapeFailure) topics.ScrapeFailure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.reason
	}
	return otherwise
}

// tables gathers series into the form in which they are sent: one table for each metric.
type tables struct {
	takes   func(name string) bool
	metrics map[string]topics.ScrapedMetric
	seen    map[string]bool // by name and labels
	bytes   int             // as JSON, or a little less
}

func (t *tables) addLine(line lexer) error {
	if line.skip("#") || line == "" {
		return nil
	}
	s := series{name: line.bareName(true)}
	if s.name != "" && !t.takes(s.name) {
		return nil
	}
	if err := s.readRest(&line); err != nil || !t.takes(s.name) {
		return err
	}
	if err := s.tidy(); err != nil {
		return err
	}
	key := s.key()
	if t.seen[key] {
		return nil // Prometheus keeps the first too
	}
	t.seen[key] = true
	return t.add(s)
}

// tidy sorts the labels, and takes out the empty ones, which in Prometheus are the same as none.
func (s *series) tidy() error {
	slices.SortFunc(s.labels, func(a, b label) int { return strings.Compare(a.name, b.name) })
	err := topics.CheckScrapedName(s.name)
	for i, l := range s.labels {
		switch {
		case l.name == "__name__" || i > 0 && l.name == s.labels[i-1].name:
			return fmt.Errorf("%.80q has the label %.80q twice", s.name, l.name)
		case len(l.value) > topics.MaxTextBytes:
			return failf(topics.ScrapeTooLarge, "the label %.80q has over %d bytes: add %.80q to drop", l.name, topics.MaxTextBytes, s.name)
		}
		err = cmp.Or(err, topics.CheckScrapedName(l.name))
	}
	s.labels = slices.DeleteFunc(s.labels, func(l label) bool { return l.value == "" })
	return err
}

func (s *series) key() string {
	parts := []string{s.name}
	for _, l := range s.labels {
		parts = append(parts, l.name, l.value)
	}
	return strings.Join(append(parts, ""), "\xff") // which UTF-8 never has
}

// add copies what it keeps, so that the line can be freed.
func (t *tables) add(s series) error {
	const quoting = len(`"",`)
	m, known := t.metrics[s.name]
	if !known {
		t.bytes += len(s.name) + len(`"":{"series":[]},`)
	}
	for _, l := range s.labels {
		if slices.Contains(m.Labels, l.name) {
			continue
		}
		if len(m.Labels) == topics.MaxScrapedLabels {
			return failf(topics.ScrapeTooLarge, "%.80q has over %d labels: add it to drop", s.name, topics.MaxScrapedLabels)
		}
		for i, row := range m.Series {
			m.Series[i] = slices.Insert(row, len(m.Labels), "")
		}
		m.Labels, t.bytes = append(m.Labels, strings.Clone(l.name)), t.bytes+len(l.name)+quoting*(1+len(m.Series))
	}
	row := make([]string, len(m.Labels)+1)
	for _, l := range s.labels {
		row[slices.Index(m.Labels, l.name)] = strings.Clone(l.value)
	}
	row[len(m.Labels)] = shortest(s.value)
	for _, text := range row {
		t.bytes += len(text) + quoting
	}
	m.Series = append(m.Series, row)
	t.metrics[strings.Clone(s.name)] = m

	switch {
	case len(t.seen) > topics.MaxScrapedSeries:
		return failf(topics.ScrapeTooLarge, "there are over %d series: choose fewer with keep or drop", topics.MaxScrapedSeries)
	case t.bytes > topics.MaxSampleBytes:
		return failf(topics.ScrapeTooLarge, "the series take over %d KiB: choose fewer with keep or drop", topics.MaxSampleBytes>>10)
	}
	return nil
}

// shortest picks the shorter of the plain and scientific forms, as in 1234567 and 1e+30. Both parse back exactly.
func shortest(value float64) string {
	plain, scientific := strconv.FormatFloat(value, 'f', -1, 64), strconv.FormatFloat(value, 'e', -1, 64)
	if len(scientific) < len(plain) {
		return scientific
	}
	return plain
}
