package gather

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

const devicePrefix = "outvane_device_"

// steps divide a period into equal intervals. A chart's point uses only the samples of its own step, so a step with none stays a gap.
type steps struct {
	start time.Time
	step  time.Duration
	count int
}

var roundSteps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute,
	10 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour, 48 * time.Hour,
}

// stepsFor makes each step at least 1.5 heartbeats long, to allow for a late one. Steps are counted from
// the Unix epoch, as a subquery's are, so that a chart keeps its shape as time passes.
func stepsFor(p availability.Period, heartbeat time.Duration) steps {
	least := max(p.Duration()/(view.MaxPoints-2), heartbeat*3/2)
	i, _ := slices.BinarySearch(roundSteps, least)
	step := roundSteps[min(i, len(roundSteps)-1)]
	millis := step.Milliseconds()
	from, to := p.Start.UnixMilli()/millis, (p.End.UnixMilli()+millis-1)/millis
	return steps{time.UnixMilli(from * millis), step, int(max(to-from, 1))}
}

// chart is the query for a chart's lines. In query, %[1]s is the step, %[2]s twice the step, and the rest are the selectors.
type chart struct {
	title, program string
	unit           view.Unit
	query          string
	selectors      []availability.Selector
	// prefix starts the name of each line.
	prefix string
}

const (
	mean    = "avg_over_time(%[3]s[%[1]s])"
	percent = "100 * " + mean
	highest = "max_over_time(%[3]s[%[1]s])"
	// A rate needs two samples, so it also covers the previous step, and is given only if both steps have a sample.
	rate = "rate(%[3]s[%[2]s]) and count_over_time(%[3]s[%[1]s]) and count_over_time(%[3]s[%[1]s] offset %[1]s)"
)

// hardwareCharts has one entry for each query. Those with one title make one chart.
func hardwareCharts(device availability.Selector) []chart {
	of := func(title string, unit view.Unit, prefix, query string, names ...string) chart {
		c := chart{title: title, unit: unit, prefix: prefix, query: query}
		for _, name := range names {
			c.selectors = append(c.selectors, device.With("__name__", devicePrefix+name))
		}
		return c
	}
	return []chart{
		of("CPU", view.Percent, "", percent, "cpu_usage_ratio"),
		of("Memory", view.Percent, "", "100 - "+percent+" / avg_over_time(%[4]s[%[1]s])", "memory_available_bytes", "memory_total_bytes"),
		of("Disk", view.Percent, "", percent+" / ("+mean+" + avg_over_time(%[4]s[%[1]s]))", "filesystem_used_bytes", "filesystem_available_bytes"),
		of("Temperature", view.Celsius, "", highest, "temperature_celsius"),
		of("Temperature", view.Celsius, "GPU", highest, "gpu_temperature_celsius"),
		of("Network", view.BytesPerSecond, "in", mean, "network_receive_bytes_per_second"),
		of("Network", view.BytesPerSecond, "out", mean, "network_transmit_bytes_per_second"),
		of("Disk I/O", view.BytesPerSecond, "read", mean, "disk_read_bytes_per_second"),
		of("Disk I/O", view.BytesPerSecond, "write", mean, "disk_write_bytes_per_second"),
		of("GPU", view.Percent, "", percent, "gpu_usage_ratio"),
		of("GPU power", view.Watts, "", mean, "gpu_power_watts"),
		of("Signal", view.DBm, "", mean, "radio_signal_dbm"),
		of("Records waiting", "", "", highest, "records_pending"),
		of("Workloads' CPU", view.Cores, "", mean, "unit_cpu_cores"),
		of("Workloads' CPU", view.Cores, "", mean, "container_cpu_cores"),
		of("Workloads' memory", view.Bytes, "", mean, "unit_memory_bytes"),
		of("Workloads' memory", view.Bytes, "", mean, "container_memory_bytes"),
	}
}

// maxDiscovery is how far back from a range's end the programs' metrics are looked for.
const maxDiscovery = 7 * 24 * time.Hour

// programCharts returns a chart for each reported metric, and then one for each scraped metric.
func programCharts(ctx context.Context, q availability.Querier, device availability.Selector, p availability.Period) (all []chart, _ error) {
	const reportedMetric, reportedCounter = devicePrefix + "report_metric", devicePrefix + "report_counter_total"
	window := max(min(p.Duration(), maxDiscovery).Milliseconds(), 1)
	for _, selector := range []availability.Selector{device.With("__name__", reportedMetric, reportedCounter), append(slices.Clip(device), `job!=""`)} {
		found, err := q.Query(ctx, fmt.Sprintf("last_over_time(%s[%dms])", selector, window), p.End)
		if err != nil {
			return nil, err
		}
		charts := map[string]chart{}
		for _, s := range found {
			name := s.Labels["__name__"]
			c, selector := chart{title: name, program: s.Labels["job"], query: mean}, device.With("__name__", name).With("job", s.Labels["job"])
			if name == reportedMetric || name == reportedCounter {
				c.title, c.program = s.Labels["metric"], shortObject(s.Labels["object"])
				selector = selector.With("object", s.Labels["object"]).With("metric", c.title)
			} else if name == "up" || strings.HasPrefix(name, "ALERTS") || strings.HasPrefix(name, "outvane") || strings.HasSuffix(name, "_bucket") {
				continue // the bridge's own series and the rules' have a job too
			}
			if c.unit = unitOf(c.title); strings.HasSuffix(name, "_total") {
				c.query, c.unit = rate, view.PerSecond
				if strings.HasSuffix(c.title, "_bytes_total") {
					c.unit = view.BytesPerSecond
				}
			}
			c.selectors = []availability.Selector{selector}
			charts[c.program+"\x00"+c.title+"\x00"+selector.String()] = c
		}
		for _, key := range slices.Sorted(maps.Keys(charts)) {
			all = append(all, charts[key])
		}
	}
	return all, nil
}

// shortObject turns edgeservice.outvane.dev/default/cam into edgeservice/default/cam.
func shortObject(ref string) string {
	kind, rest, _ := strings.Cut(ref, "/")
	kind, _, _ = strings.Cut(kind, ".")
	return kind + "/" + rest
}

// unitOf follows Prometheus's conventions for names.
func unitOf(name string) view.Unit {
	return map[string]view.Unit{"bytes": view.Bytes, "seconds": view.Seconds, "celsius": view.Celsius, "watts": view.Watts}[name[strings.LastIndexByte(name, '_')+1:]]
}

func readCharts(ctx context.Context, q availability.Querier, r availability.Request, heartbeat time.Duration) (all []view.Chart, more int, _ error) {
	device, s := availability.Selector{}.With("fleet", r.Fleet).With("device", r.Devices...), stepsFor(r.Period, heartbeat)
	programs, err := programCharts(ctx, q, device, r.Period)
	if err != nil {
		return nil, 0, err
	}
	for _, c := range append(hardwareCharts(device), programs...) {
		if len(all) == view.MaxCharts {
			more++
			continue
		}
		lines, err := c.read(ctx, q, s)
		if err != nil {
			return nil, 0, err
		}
		if last := len(all) - 1; last >= 0 && c.program == "" && all[last].Title == c.title {
			all[last].Lines = append(all[last].Lines, lines...)
		} else if len(lines) > 0 {
			all = append(all, view.Chart{Title: c.title, Program: c.program, Unit: c.unit, Start: s.start, StepSeconds: s.step.Seconds(), Lines: lines})
		}
	}
	for i := range all {
		c := &all[i]
		if len(c.Lines) > view.MaxLines { // the hottest sensor and the fullest disk must be among them
			slices.SortStableFunc(c.Lines, func(a, b view.Line) int { return cmp.Compare(peak(b), peak(a)) })
		}
		c.Lines, c.MoreLines = first(c.Lines, view.MaxLines)
		slices.SortFunc(c.Lines, func(a, b view.Line) int { return strings.Compare(a.Name, b.Name) })
	}
	return all, more, nil
}

func peak(l view.Line) view.Value { return slices.MaxFunc(l.Values, cmp.Compare) }

func (c chart) read(ctx context.Context, q availability.Querier, s steps) (lines []view.Line, _ error) {
	millis := s.step.Milliseconds()
	args := []any{fmt.Sprint(millis, "ms"), fmt.Sprint(2*millis, "ms")}
	for _, selector := range c.selectors {
		args = append(args, selector.String())
	}
	length := time.Duration(s.count) * s.step
	found, err := q.Query(ctx, fmt.Sprintf("(%s)[%dms:%dms]", fmt.Sprintf(c.query, args...), length.Milliseconds(), millis), s.start.Add(length))
	for _, series := range found {
		line := view.Line{Name: show.Join(" ", c.prefix, lineName(series.Labels)), Values: slices.Repeat([]view.Value{view.Value(math.NaN())}, s.count)}
		for _, p := range series.Points {
			// A point is at the end of its step.
			if i := (p.Millis-s.start.UnixMilli())/millis - 1; i >= 0 && i < int64(s.count) {
				line.Values[i] = view.Value(p.Value)
			}
		}
		if slices.ContainsFunc(line.Values, view.Value.Known) {
			lines = append(lines, line)
		}
	}
	return lines, err
}

func lineName(labels map[string]string) string {
	var values []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if !slices.Contains([]string{"__name__", "fleet", "device", "job", "object", "metric"}, name) && (name != "source" || labels[name] != topics.DefaultSource) {
			values = append(values, labels[name])
		}
	}
	return strings.Join(values, " ")
}
