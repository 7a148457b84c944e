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

// liveReports returns what the bridge knows and the sample does not carry, as far as that leaves room: all
// of an earlier release's reports, and the totals of those that have expired.
// A partial sample gets none, since they might contradict the whole one.
func liveReports(r history.Record) (kept []topics.ReportValues, omitted int64) {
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

func reportValues(r history.Record) (rows []row[reported]) {
	if r.Sample == nil {
		return nil
	}
	live, _ := liveReports(r)
	for _, v := range slices.Concat(r.Sample.Reports, live) {
		object, source := labelValue(v.Object.String()), labelValue(v.Source)
		for _, c := range keyed(v.Counters, object, source) {
			rows = append(rows, row[reported]{item: reported{counter: is(c.item)}, labels: c.labels})
		}
		for _, p := range v.Peaks {
			labels := []string{object, source, labelValue(p.Metric)}
			rows = append(rows, row[reported]{item: reported{metric: is(p.Value)}, labels: labels, delay: -millis(p.AgeMillis)})
		}
		for _, m := range keyed(v.Metrics, object, source) {
			rows = append(rows, row[reported]{item: reported{metric: is(m.item)}, labels: m.labels})
		}
	}
	return rows
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// reportOverflow has no row for a sample without reports. That may be a live
// sample sent again in a backlog, which must not contradict itself.
func reportOverflow(r history.Record) []row[int] {
	switch {
	case r.Sample == nil:
		return nil
	case len(r.Sample.Reports) > 0 || r.Sample.ReportValuesOmitted > 0:
		return []row[int]{{item: int(r.Sample.ReportValuesOmitted)}}
	case len(r.Reports) == 0 || r.Sample.Partial:
		return nil
	}
	_, omitted := liveReports(r)
	return []row[int]{{item: int(omitted)}}
}
