package topics

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/input"
)

// Programs is what local programs add to a [Sample].
type Programs struct {
	// Reports holds the metrics and counters of the reports that have not expired.
	Reports []ReportValues `json:"reports,omitempty"`
	// ReportValuesOmitted counts the metrics, counters and peaks for which the sample has no room.
	ReportValuesOmitted int64 `json:"reportValuesOmitted,omitempty"`
	// Scrapes has one entry for each target in the agent's config.
	Scrapes []Scrape `json:"scrapes,omitempty"`
	// Partial says that some reports or scrapes are left out, as on a slow link. The whole sample follows in a batch.
	Partial bool `json:"partial,omitempty"`
}

// ReportValues are the metrics and counters of one [Report].
type ReportValues struct {
	Object  ObjectRef          `json:"object"`
	Source  string             `json:"source"`
	Metrics map[string]float64 `json:"metrics,omitempty"`
	// Counters are the Tally's totals. In a sample, the Tally is sent without its field First.
	Counters map[string]float64 `json:"counters,omitempty"`
	Tally    *Tally             `json:"tally,omitempty"`
	// Peaks are the highest and lowest values since the sample before, where neither sample shows them. The oldest is first.
	Peaks []Peak `json:"peaks,omitempty"`
}

// Peak is a value that a metric had between two samples.
type Peak struct {
	Metric string  `json:"metric"`
	Value  float64 `json:"value"`
	// AgeMillis is how long before the sample it was reported.
	AgeMillis int64 `json:"ageMillis"`
}

// Key returns the [Report.Key] of the report that these values are from.
func (v ReportValues) Key() string { return Report{Object: v.Object, Source: v.Source}.Key() }

// Len counts the metrics and counters.
func (v ReportValues) Len() int { return len(v.Metrics) + len(v.Counters) }

// LimitReportValues keeps up to limit metrics and counters, and twice as many peaks. It takes the smallest
// reports first, so that a program with a great many values loses its own, and not those of other programs.
func LimitReportValues(reports []ReportValues, limit int) (kept []ReportValues, omitted int64) {
	reports = slices.SortedFunc(slices.Values(reports), func(a, b ReportValues) int {
		if order := cmp.Compare(2*a.Len()+len(a.Peaks), 2*b.Len()+len(b.Peaks)); order != 0 {
			return order
		}
		return strings.Compare(a.Key(), b.Key())
	})
	room, peakRoom := limit, 2*limit
	for _, v := range reports {
		before := v.Len() + len(v.Peaks)
		v.Counters = firstByName(v.Counters, room)
		v.Metrics = firstByName(v.Metrics, room-len(v.Counters))
		v.Peaks = v.Peaks[:min(len(v.Peaks), peakRoom)]
		if len(v.Counters) == 0 {
			v.Tally = nil
		} else if v.Tally != nil {
			v.Tally = &Tally{ID: v.Tally.ID, Last: maps.Clone(v.Tally.Last)}
			maps.DeleteFunc(v.Tally.Last, func(name string, _ float64) bool {
				_, found := v.Counters[name]
				return !found
			})
		}
		room, peakRoom = room-v.Len(), peakRoom-len(v.Peaks)
		after := v.Len() + len(v.Peaks)
		if omitted += int64(before - after); after > 0 {
			kept = append(kept, v)
		}
	}
	return kept, omitted
}

func firstByName(values map[string]float64, n int) map[string]float64 {
	if len(values) <= n {
		return values
	}
	first := make(map[string]float64, n)
	for _, name := range slices.Sorted(maps.Keys(values))[:n] {
		first[name] = values[name]
	}
	return first
}

func (p Programs) validatePrograms() error {
	return cmp.Or(in("reports", validateReportValues(p.Reports)), in("reportValuesOmitted", checkAmounts(p.ReportValuesOmitted)),
		in("scrapes", validateScrapes(p.Scrapes)))
}

func validateReportValues(reports []ReportValues) error {
	values, peaks, seen := 0, 0, map[string]bool{}
	for _, v := range reports {
		if values, peaks = values+v.Len(), peaks+len(v.Peaks); values > MaxReportValues || peaks > 2*MaxReportValues {
			return fmt.Errorf("there are over %d metrics and counters, or over %d peaks", MaxReportValues, 2*MaxReportValues)
		}
		if err := v.validate(); err != nil {
			return err
		}
		if seen[v.Key()] {
			return fmt.Errorf("%.200q comes twice", v.Key())
		}
		seen[v.Key()] = true
	}
	return nil
}

func (v ReportValues) validate() error {
	switch {
	case v.Object == ObjectRef{}:
		return errors.New("object: is missing")
	case v.Len()+len(v.Peaks) == 0:
		return errors.New("an entry has no value")
	}
	err := cmp.Or(in("source", input.CheckSource(v.Source)), checkValues("metrics", v.Metrics), checkValues("counters", v.Counters),
		v.Tally.validate(v.Counters))
	seen, older := map[Peak]bool{}, int64(math.MaxInt64)
	for _, p := range v.Peaks {
		at := Peak{Metric: p.Metric, AgeMillis: p.AgeMillis}
		if p.AgeMillis < 1 || p.AgeMillis > min(older, MaxHeartbeat.Milliseconds()) || seen[at] {
			return fmt.Errorf("peaks: the ages must be from 1 to %d, the oldest first, and differ for one metric", MaxHeartbeat.Milliseconds())
		}
		seen[at], older = true, p.AgeMillis
		err = cmp.Or(err, checkValue("peaks", p.Metric, p.Value))
	}
	return err
}
