package uplink

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/tally"
	"github.com/outvane/outvane/topics"
)

// This file says which numbers of the reports a sample carries.

// extremes are the highest and lowest values that one report's metrics have had since the last sample.
type extremes struct {
	object    topics.ObjectRef
	source    string
	high, low map[string]reading
}

type reading struct {
	value float64
	at    time.Duration
}

// noteValues records a report's highest and lowest metrics, since the next report may replace them before a sample is taken.
// Its bounds matter only for a program that keeps inventing names or sources.
func (u *Uplink) noteValues(r *report) {
	e := u.reports.sinceSample[r.Key()]
	if e == nil {
		if len(u.reports.sinceSample) >= 2*u.opts.MaxReports {
			return
		}
		e = &extremes{r.Object, r.Source, map[string]reading{}, map[string]reading{}}
		u.reports.sinceSample[r.Key()] = e
	}
	for _, name := range slices.Sorted(maps.Keys(r.Metrics)) {
		now := reading{r.Metrics[name], u.now()}
		switch high, known := e.high[name]; {
		case !known && len(e.high) < topics.MaxReportValues:
			e.high[name], e.low[name] = now, now
		case known && now.value > high.value:
			e.high[name] = now
		case known && now.value < e.low[name].value:
			e.low[name] = now
		}
	}
}

// takeReportValues returns the reports' metrics, counters and peaks for a sample. gap is the time since the sample before.
func (u *Uplink) takeReportValues(gap time.Duration) []topics.ReportValues {
	all, sampled := map[string]topics.ReportValues{}, map[string]map[string]float64{}
	for key, r := range u.reports.latest {
		v := topics.ReportValues{Object: r.Object, Source: r.Source}
		fresh := !u.hasLapsed(r) && !u.hasEnded(r)
		if fresh {
			v.Metrics, sampled[key] = r.Metrics, r.Metrics
		}
		// After a crash, and until the disk is read, history may have higher totals than these.
		if (fresh || u.reports.sinceSample[key] != nil) && !r.totalsMayLag && !u.disk.unread {
			v.Counters, v.Tally = r.Counters, r.Tally
		}
		all[key] = v
	}
	for key, e := range u.reports.sinceSample {
		v := all[key]
		v.Object, v.Source, v.Peaks = e.object, e.source, e.peaks(u.reports.sampled[key], v.Metrics, u.now(), gap)
		all[key] = v
	}
	clear(u.reports.sinceSample)
	u.reports.sampled = sampled
	return slices.Collect(maps.Values(all))
}

// peaks returns the extremes that lie beyond the values of both samples. Each gets a millisecond of its own between the two.
func (e *extremes) peaks(before, after map[string]float64, now, gap time.Duration) (peaks []topics.Peak) {
	oldest := min(gap, topics.MaxHeartbeat).Milliseconds() - 1
	if oldest < 2 {
		return nil
	}
	for name, high := range e.high {
		var shown []float64
		for _, values := range []map[string]float64{before, after} {
			if value, found := values[name]; found {
				shown = append(shown, value)
			}
		}
		taken := int64(0)
		for _, r := range []reading{high, e.low[name]} {
			if len(shown) > 0 && r.value >= slices.Min(shown) && r.value <= slices.Max(shown) {
				continue
			}
			age := min(max((now-r.at).Milliseconds(), 1), oldest)
			if age == taken && age > 1 {
				age--
			} else if age == taken {
				age++
			}
			peaks, shown, taken = append(peaks, topics.Peak{Metric: name, Value: r.value, AgeMillis: age}), append(shown, r.value), age
		}
	}
	slices.SortFunc(peaks, func(a, b topics.Peak) int {
		return cmp.Or(cmp.Compare(b.AgeMillis, a.AgeMillis), cmp.Compare(a.Metric, b.Metric))
	})
	return peaks
}

// totalsSendable reports whether the bridge may be sent all these counters' totals now. reports_disk.go says why some must wait for a commit.
func (u *Uplink) totalsSendable(values []topics.ReportValues) bool {
	return !slices.ContainsFunc(values, func(v topics.ReportValues) bool {
		if v.Tally == nil {
			return false
		}
		held := u.reports.sendable[v.Key()]
		if held == nil {
			return true
		}
		sent := u.wireForm(held)
		return sent.Tally == nil || sent.Tally.ID != v.Tally.ID || !maps.Equal(sent.Counters, u.reports.latest[v.Key()].Counters)
	})
}

// recoveredSamples is twice the writes of samples after which the reports' numbers are written too.
const recoveredSamples = 128

// recoverTotals raises the stored totals to those of the last run's buffered samples. History
// will show those, so to count on from lower ones would make a total fall.
func (u *Uplink) recoverTotals() {
	if !slices.ContainsFunc(u.latestReports(), func(r *report) bool { return r.Tally != nil }) {
		return
	}
	for record := range u.buffer.Newest(recoveredSamples, u.runID) {
		var sample struct {
			Reports []topics.ReportValues `json:"reports"`
		}
		if json.Unmarshal(record.Payload, &sample) != nil {
			continue // the backlog counts it as damaged
		}
		for _, v := range sample.Reports {
			if r := u.reports.latest[v.Key()]; r != nil && r.Tally != nil && v.Tally != nil && r.Tally.ID == v.Tally.ID {
				r.raiseTotals(v)
			}
		}
	}
}

func (r *report) raiseTotals(v topics.ReportValues) {
	sampled := tally.Reading{Tally: topics.Tally{Last: v.Tally.Last, First: map[string]float64{}}, Totals: v.Counters}
	for name, total := range v.Counters {
		if _, known := r.Counters[name]; !known && total != 0 {
			sampled.First[name] = total // a sample does not say, and it was no higher
		}
	}
	if merged := (tally.Reading{Tally: *r.Tally, Totals: r.Counters}).Merge(sampled); !maps.Equal(merged.Totals, r.Counters) {
		r.Counters, r.Tally, r.hasNewNumbers = merged.Totals, &merged.Tally, true
		r.limitTotals()
	}
}
