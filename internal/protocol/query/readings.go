package query

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/protocol/availability"
)

const devicePrefix = "outvane_device_"

// Aliases are short names for the readings that people ask for most.
var Aliases = map[string]string{
	"cpu": "cpu_usage_ratio", "memory": "memory_available_bytes", "disk": "filesystem_used_bytes",
	"temperature": "temperature_celsius", "load": "load1", "gpu": "gpu_usage_ratio", "backlog": "records_pending",
}

var reportMetrics = []string{devicePrefix + "report_metric", devicePrefix + "report_counter_total"}

// Reading names series of one device.
type Reading struct {
	Fleet, Device string
	// Name is an alias, a series' name with or without outvane_device_, or a metric or counter of a report.
	Name string
	// Labels must all match. They are compared in the client, so their names need not be valid in PromQL.
	Labels map[string]string
}

// Read is [availability.Raw] for every series that the name can mean.
func (c *Client) Read(ctx context.Context, r Reading, p availability.Period, visit func(availability.Series) error) error {
	names := []string{r.Name, devicePrefix + r.Name}
	if full, found := Aliases[r.Name]; found {
		names = append(names, devicePrefix+full)
	}
	selectors := []availability.Selector{availability.Select(r.Fleet, names...), availability.Select(r.Fleet, reportMetrics...).With("metric", r.Name)}
	for _, selector := range selectors {
		err := availability.Raw(ctx, c, selector.With("device", r.Device), p, func(s availability.Series) error {
			for name, value := range r.Labels {
				if s.Labels[name] != value {
					return nil
				}
			}
			return visit(s)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ShortName returns the name by which [Reading] finds a series, and the labels that tell it from the others of that name.
func ShortName(series map[string]string) (name string, labels map[string]string) {
	name, labels = series["__name__"], maps.Clone(series)
	if slices.Contains(reportMetrics, name) {
		name = labels["metric"]
		delete(labels, "metric")
	} else {
		name = strings.TrimPrefix(name, devicePrefix)
	}
	maps.DeleteFunc(labels, func(label, _ string) bool { return label == "__name__" || label == "fleet" || label == "device" })
	return name, labels
}

// Series returns the labels of each series that a device has in a period.
func (c *Client) Series(ctx context.Context, fleet, device string, p availability.Period) ([]map[string]string, error) {
	selector, found := availability.Selector{}.With("fleet", fleet).With("device", device), map[string]map[string]string{}
	for to := p.End; to.After(p.Start); to = to.Add(-24 * time.Hour) {
		window := min(24*time.Hour, to.Sub(p.Start))
		all, err := c.Query(ctx, fmt.Sprintf("last_over_time(%s[%dms])", selector, max(1, window.Milliseconds())), to)
		if err != nil {
			return nil, err
		}
		for _, s := range all {
			found[SortKey(s.Labels)] = s.Labels
		}
	}
	var list []map[string]string
	for _, key := range slices.Sorted(maps.Keys(found)) {
		list = append(list, found[key])
	}
	return list, nil
}

// SortKey identifies a series among those of its device, and sorts them by their short names.
func SortKey(series map[string]string) string {
	name, _ := ShortName(series)
	return fmt.Sprintf("%s\x00%q", name, series)
}
