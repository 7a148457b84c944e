package topics

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/outvane/outvane/internal/input"
)

// Scrape is what the agent has read from one Prometheus endpoint since the sample before.
type Scrape struct {
	// Job is the target's name.
	Job string `json:"job"`
	// Up is absent if no scrape has ended meanwhile.
	Up *bool `json:"up,omitempty"`
	// Reason says why it is not up.
	Reason ScrapeFailure `json:"reason,omitempty"`
	// AgeMillis is how long before the sample the scrape began.
	AgeMillis int64 `json:"ageMillis,omitempty"`
	// Metrics are by name. Names and labels are as the target gave them.
	Metrics map[string]ScrapedMetric `json:"metrics,omitempty"`
}

// ScrapedMetric is a table of the series of one name.
type ScrapedMetric struct {
	Labels []string `json:"labels,omitempty"`
	// Series has a row for each series: the value of each label, empty where the series lacks it, and then
	// the series' value. The value is a string, as in Prometheus's API, since JSON has no NaN or Inf.
	Series [][]string `json:"series"`
}

// ScrapeFailure says why a scrape has no series.
type ScrapeFailure string

// The kinds of [ScrapeFailure].
const (
	ScrapeUnreachable ScrapeFailure = "Unreachable"
	ScrapeTimeout     ScrapeFailure = "Timeout"
	ScrapeBadStatus   ScrapeFailure = "BadStatus"
	ScrapeMalformed   ScrapeFailure = "Malformed"
	ScrapeTooLarge    ScrapeFailure = "TooLarge"
)

// Failed returns the scrape as one that has failed.
func (s Scrape) Failed(reason ScrapeFailure) Scrape {
	s.Up, s.Reason, s.Metrics = new(false), reason, nil
	return s
}

// Len counts the series.
func (s Scrape) Len() (n int) {
	for _, m := range s.Metrics {
		n += len(m.Series)
	}
	return n
}

// CheckJob says why name cannot name a target.
func CheckJob(name string) error {
	switch {
	case !input.IsKey(name):
		return fmt.Errorf("%.80q must be 1 to 63 letters, digits, '-', '_' and '.', as in node", name)
	case strings.HasPrefix(name, "outvane"):
		return fmt.Errorf("%q could be taken for the bridge's own job: choose a name that does not start with outvane", name)
	}
	return nil
}

// CheckScrapedName says why name cannot name a metric or a label.
func CheckScrapedName(name string) error {
	if name == "" || len(name) > MaxScrapedNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("the name %.80q must be 1 to %d bytes of UTF-8, with no control character", name, MaxScrapedNameBytes)
	}
	return nil
}

func validateScrapes(scrapes []Scrape) error {
	if len(scrapes) > MaxScrapes {
		return fmt.Errorf("there are over %d", MaxScrapes)
	}
	for i, s := range scrapes {
		if err := s.Validate(); err != nil {
			return err
		}
		if slices.ContainsFunc(scrapes[:i], func(other Scrape) bool { return other.Job == s.Job }) {
			return fmt.Errorf("job: %s comes twice", s.Job)
		}
	}
	return nil
}

// Validate says why the scrape cannot be used.
func (s Scrape) Validate() error {
	switch {
	case s.AgeMillis < 0 || s.AgeMillis > MaxHeartbeat.Milliseconds():
		return fmt.Errorf("ageMillis: must be from 0 to %d", MaxHeartbeat.Milliseconds())
	case len(s.Metrics) > 0 && (s.Up == nil || !*s.Up):
		return errors.New("metrics: only a target that is up has any")
	case s.Len() > MaxScrapedSeries:
		return fmt.Errorf("metrics: there are over %d series", MaxScrapedSeries)
	case s.Reason != "" && input.CheckConditionName(string(s.Reason)) != nil:
		return errors.New("reason: must be one word, such as Timeout")
	}
	for name, m := range s.Metrics {
		if err := cmp.Or(CheckScrapedName(name), m.validate()); err != nil {
			return fmt.Errorf("metrics: %.80q: %w", name, err)
		}
	}
	return in("job", CheckJob(s.Job))
}

func (m ScrapedMetric) validate() error {
	if len(m.Labels) > MaxScrapedLabels || len(m.Series) == 0 {
		return fmt.Errorf("must have a series, and at most %d labels", MaxScrapedLabels)
	}
	for i, name := range m.Labels {
		if slices.Contains(m.Labels[:i], name) {
			return fmt.Errorf("the label %.80q comes twice", name)
		}
		if err := CheckScrapedName(name); err != nil {
			return err
		}
	}
	seen := make(map[string]bool, len(m.Series))
	for _, row := range m.Series {
		if len(row) != len(m.Labels)+1 {
			return errors.New("a row must have a text for each label, and a value")
		}
		labels, value := row[:len(m.Labels)], row[len(m.Labels)]
		if _, err := strconv.ParseFloat(value, 64); err != nil {
			return fmt.Errorf("%.80q is not a number", value)
		}
		if err := checkText("labels", labels...); err != nil {
			return err
		}
		key := strings.Join(labels, "\xff") // which UTF-8 never has
		if seen[key] {
			return errors.New("two rows have the same labels")
		}
		seen[key] = true
	}
	return nil
}
