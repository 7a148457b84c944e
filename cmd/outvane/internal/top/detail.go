package top

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/internal/show"
)

// graphs are the sparklines. Each has a fixed scale from zero to top, or scales to its values if top is zero.
var graphs = []struct {
	label, unit string
	top         float32
	value       func(show.Usage) float32
}{
	{"CPU", "%", 100, func(u show.Usage) float32 { return u.CPU }},
	{"Memory", "%", 100, func(u show.Usage) float32 { return u.Memory }},
	{"Disk", "%", 100, func(u show.Usage) float32 { return u.Disk }},
	{"Temperature", "C", 100, func(u show.Usage) float32 { return u.Celsius }},
	{"GPU", "%", 100, func(u show.Usage) float32 { return u.GPU }},
	{"Backlog", "", 0, func(u show.Usage) float32 { return u.Pending }},
}

func (m *model) detail() []string {
	d, known := m.fleet.Detail(m.opened)
	if !known {
		return []string{m.opened + " has been removed."}
	}
	now := time.Now()
	var sheet show.Sheet
	d.DescribeStatus(&sheet, now)
	const valueWidth = 6
	history := d.History[max(0, len(d.History)-max(1, m.width-show.LabelWidth-valueWidth)):]
	for _, g := range graphs {
		values := make([]float32, len(history))
		for i, u := range history {
			values[i] = g.value(u)
		}
		if line := sparkline(values, g.top); strings.TrimSpace(line) != "" {
			sheet.Add(g.label, "%-*s%s", valueWidth, reading(g.value(usage(&d.Device)), g.unit), line)
		}
	}
	if d.Drain.Peak > 0 && d.Status.Online() {
		sheet.Add("Drain", "%s", progress(d.Drain, now))
	}
	d.DescribeRest(&sheet, now)
	d.DescribePrograms(&sheet, programGraph) // last, since a target can have thousands of lines
	return append([]string{ansi.Style{}.Bold().Styled(d.Name)}, sheet.Lines(m.width)...)
}

// sparkline draws one bar for each value, from zero to top, and a gap for an absent one.
func sparkline(values []float32, top float32) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	if top == 0 {
		top = float32(len(bars)) // a minimum scale, so that one record in flight does not look like a peak
		for _, value := range values {
			if value > top {
				top = value
			}
		}
	}
	line := make([]rune, len(values))
	for i, value := range values {
		if line[i] = ' '; !absent(value) {
			line[i] = bars[max(0, min(int(value/top*float32(len(bars))), len(bars)-1))]
		}
	}
	return string(line)
}

func progress(d monitor.Drain, now time.Time) string {
	const width = 20
	done := d.Peak - d.Left
	filled := int(width * done / d.Peak)
	bar := strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
	switch {
	case !d.Active():
		return fmt.Sprintf("%s all %d, finished %s ago", bar, d.Peak, show.Age(now.Sub(d.Updated)))
	case done == 0:
		return fmt.Sprintf("%s 0 of %d", bar, d.Peak)
	}
	return fmt.Sprintf("%s %d of %d, about %s left", bar, done, d.Peak, show.Age(d.Remaining()))
}
