package series

import (
	"cmp"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// maxReportSeries bounds the metrics and counters that one sample carries.
const maxReportSeries = 256

// A reported value is a metric or a counter.
type reported struct{ metric, counter reading }

func valueCount(r topics.Report) int { return len(r.Metrics) + len(r.Counters) }

// reportValues takes the smallest reports first, so that a program with a great
// many values loses its own, and not its neighbours'.
func reportValues(r history.Record) (rows []row[reported]) {
	reports := slices.SortedStableFunc(slices.Values(r.Reports), func(a, b topics.Report) int {
		if order := cmp.Compare(valueCount(a), valueCount(b)); order != 0 {
			return order
		}
		return strings.Compare(a.Key(), b.Key())
	})
	sources := map[string]uniqueNames{}
	for _, report := range reports {
		if len(rows) >= maxReportSeries {
			break
		}
		object := labelValue(report.Object.String())
		if sources[object] == nil {
			sources[object] = uniqueNames{}
		}
		source := sources[object].name(cmp.Or(report.Source, topics.DefaultSource))
		for _, c := range keyed(report.Counters, object, source) {
			rows = append(rows, row[reported]{item: reported{counter: is(c.item)}, labels: c.labels})
		}
		for _, m := range keyed(report.Metrics, object, source) {
			rows = append(rows, row[reported]{item: reported{metric: is(m.item)}, labels: m.labels})
		}
	}
	return rows[:min(len(rows), maxReportSeries)]
}

// reportOverflow has no row for a sample without reports. That may be a live
// sample sent again in a backlog, which must not contradict itself.
func reportOverflow(r history.Record) []row[int] {
	if len(r.Reports) == 0 {
		return nil
	}
	total := 0
	for _, report := range r.Reports {
		total += valueCount(report)
	}
	return []row[int]{{item: max(0, total-maxReportSeries)}}
}
