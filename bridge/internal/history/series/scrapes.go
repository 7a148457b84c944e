package series

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// scrapes are the series that the agent reads from Prometheus endpoints. Their names are not ours, so the table lists none.
var scrapes = []section{{points: scrapedPoints}}

var upMetric = Metric{Name: "up", Help: "1 if the agent has read the target, and 0 if it could not.", LabelNames: []string{"job"}}

func scrapedPoints(fleet string, record history.Record, yield func(Point) bool) bool {
	if record.Sample == nil {
		return true
	}
	for _, s := range record.Sample.Scrapes {
		if s.Up == nil {
			continue
		}
		at := record.Sample.Time.Add(-millis(s.AgeMillis))
		if !yield(Point{Metric: &upMetric, Labels: labelSet(fleet, record.Device, upMetric.LabelNames, []string{s.Job}), Value: flag(*s.Up).value, Time: at}) {
			return false
		}
		names := slices.Sorted(maps.Keys(s.Metrics))
		for i, name := range exported(names, isOurMetric) {
			scraped := s.Metrics[names[i]]
			metric := &Metric{Name: name, LabelNames: append(exported(scraped.Labels, isOurLabel), "job")}
			for _, row := range scraped.Series {
				if !yield(scrapedPoint(Point{Metric: metric, Time: at}, fleet, record.Device, s, row)) {
					return false
				}
			}
		}
	}
	return true
}

func scrapedPoint(p Point, fleet, device string, s topics.Scrape, row []string) Point {
	last := len(row) - 1
	p.Value, _ = strconv.ParseFloat(row[last], 64) // it has been checked
	p.Labels = labelSet(fleet, device, p.LabelNames, append(row[:last:last], s.Job))
	return p
}

// isOurMetric covers what the bridge, its rules and Prometheus write, so that no device can pose as them.
func isOurMetric(name string) bool {
	return name == upMetric.Name || name == "ALERTS" || name == "ALERTS_FOR_STATE" || strings.HasPrefix(name, "outvane_") || strings.HasPrefix(name, "outvane:")
}

// isOurLabel also covers those with which stores choose a name, a tenant or a replica.
func isOurLabel(name string) bool {
	return name == "fleet" || name == "device" || name == "job" || strings.HasPrefix(name, "__") || name == "vm_account_id" || name == "vm_project_id"
}

// exported renames what clashes as Prometheus does: with exported_ before it, as often as it takes to be new.
func exported(names []string, isOurs func(string) bool) []string {
	renamed := slices.Clone(names)
	var taken map[string]bool
	for i, name := range names {
		if !isOurs(name) {
			continue
		}
		if taken == nil {
			taken = setOf(names)
		}
		for taken[name] {
			name = "exported_" + name
		}
		renamed[i], taken[name] = name, true
	}
	return renamed
}
