package series

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/outvane/outvane/internal/protocol/history"
)

// scrapes are the series that the agent reads from Prometheus endpoints. Their names are not ours, so the table lists none.
var scrapes = []section{{points: scrapedPoints}}

var upMetric = Metric{Name: "up", Help: "1 if the agent has read the target, and 0 if it could not.", LabelNames: []string{"job"}}

func scrapedPoints(b *Buffer, record history.Record) {
	if record.Sample == nil {
		return
	}
	for _, s := range record.Sample.Scrapes {
		if s.Up == nil {
			continue
		}
		at, job := record.Sample.Time.Add(-millis(s.AgeMillis)), Label{"job", s.Job}
		b.points = append(b.points, Point{&upMetric, b.labelSet(nil, nil, job), flag(*s.Up).value, at})
		names := slices.Sorted(maps.Keys(s.Metrics))
		for i, name := range exported(names, isOurMetric) {
			scraped := s.Metrics[names[i]]
			metric := &Metric{Name: name, LabelNames: append(exported(scraped.Labels, isOurLabel), job.Name)}
			for _, row := range scraped.Series {
				last := len(row) - 1
				value, _ := strconv.ParseFloat(row[last], 64) // it has been checked
				b.points = append(b.points, Point{metric, b.labelSet(metric.LabelNames, row[:last], job), value, at})
			}
		}
	}
}

// isOurMetric covers what the bridge, its rules and Prometheus write, so that no device can pose as them.
func isOurMetric(name string) bool {
	return name == upMetric.Name || name == "ALERTS" || name == "ALERTS_FOR_STATE" || strings.HasPrefix(name, "outvane_") || strings.HasPrefix(name, "outvane:")
}

// isOurLabel covers the bridge's labels, and those by which stores choose a name, a tenant or a replica.
func isOurLabel(name string) bool {
	return name == "fleet" || name == "device" || name == "job" || strings.HasPrefix(name, "__") || name == "vm_account_id" || name == "vm_project_id"
}

// exported renames reserved names as Prometheus does: it prefixes exported_ until the name is unique.
func exported(names []string, isOurs func(string) bool) []string {
	renamed := slices.Clone(names)
	var taken map[string]bool
	for i, name := range names {
		if !isOurs(name) {
			continue
		}
		if taken == nil {
			taken = make(map[string]bool, len(names))
			for _, name := range names {
				taken[name] = true
			}
		}
		for taken[name] {
			name = "exported_" + name
		}
		renamed[i], taken[name] = name, true
	}
	return renamed
}
