package series

import (
	"cmp"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// A reported value is a metric or a counter.
type reported struct{ metric, counter reading }

// heldReportValues returns the report values that the bridge holds and the sample lacks, as many as fit within MaxReportValues.
// They are all the values from an agent of an earlier release, and the counters of expired reports.
// A partial sample gets none, since they might contradict the whole sample.
func heldReportValues(r history.Record) (kept []topics.ReportValues, omitted int64) {
	if len(r.Reports) == 0 || r.Sample.Partial {
		return nil, 0
	}
	room := topics.MaxReportValues
	for _, v := range r.Sample.Reports {
		room -= v.Len()
	}
	var others []topics.ReportValues
	for _, report := range r.Reports {
		v := topics.ReportValues{Object: report.Object, Source: cmp.Or(report.Source, topics.DefaultSource), Metrics: report.Metrics, Counters: report.Counters}
		same := func(other topics.ReportValues) bool { return other.Object == v.Object && other.Source == v.Source }
		if i := slices.IndexFunc(r.Sample.Reports, same); i >= 0 {
			if v.Metrics = nil; len(r.Sample.Reports[i].Counters) > 0 {
				continue
			}
		}
		if !slices.ContainsFunc(others, same) {
			others = append(others, v)
		}
	}
	return topics.LimitReportValues(others, max(room, 0))
}

func reportValues(r history.Record, out rows[reported]) {
	if r.Sample == nil {
		return
	}
	live, _ := heldReportValues(r)
	for _, v := range slices.Concat(r.Sample.Reports, live) {
		object, source := labelValue(v.Object.String()), labelValue(v.Source)
		keyed(out.buffer, v.Counters, func(name string, count float64) { out.add(reported{counter: is(count)}, object, source, name) })
		for _, p := range v.Peaks {
			out.addAfter(-millis(p.AgeMillis), reported{metric: is(p.Value)}, object, source, labelValue(p.Metric))
		}
		keyed(out.buffer, v.Metrics, func(name string, value float64) { out.add(reported{metric: is(value)}, object, source, name) })
	}
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// reportOverflow adds no row for a sample without reports. Such a sample may be a live one
// sent again in a backlog, and a 0 would conflict with the value stored the first time.
func reportOverflow(r history.Record, out rows[int]) {
	switch {
	case r.Sample == nil:
	case len(r.Sample.Reports) > 0 || r.Sample.ReportValuesOmitted > 0:
		out.add(int(r.Sample.ReportValuesOmitted))
	case len(r.Reports) > 0 && !r.Sample.Partial:
		_, omitted := heldReportValues(r)
		out.add(int(omitted))
	}
}
