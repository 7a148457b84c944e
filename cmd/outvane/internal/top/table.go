package top

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/internal/show"
)

type column struct {
	title string
	// width is fixed for a column of numbers, which aligns right. It is zero for text, which is as wide as its cells.
	width int
	cell  func(d *monitor.Device, now time.Time) string
}

// The columns that give way when the terminal is narrow.
const nameColumn, versionColumn, conditionsColumn, metricsColumn = 0, 9, 10, 11

var columns = []column{
	{"NAME", 0, func(d *monitor.Device, _ time.Time) string { return d.Name }},
	{"STATE", 0, func(d *monitor.Device, _ time.Time) string { return string(d.Status) }},
	{"AGE", 3, age},
	{"CPU", 4, func(d *monitor.Device, _ time.Time) string { return reading(usage(d).CPU, "%") }},
	{"MEM", 4, func(d *monitor.Device, _ time.Time) string { return reading(usage(d).Memory, "%") }},
	{"DISK", 4, func(d *monitor.Device, _ time.Time) string { return reading(usage(d).Disk, "%") }},
	{"TEMP", 4, func(d *monitor.Device, _ time.Time) string { return reading(usage(d).Celsius, "C") }},
	{"GPU", 4, func(d *monitor.Device, _ time.Time) string { return reading(usage(d).GPU, "%") }},
	{"BACKLOG", 7, backlog},
	{"VERSION", 0, func(d *monitor.Device, _ time.Time) string { return oneField(version(d)) }},
	{"CONDITIONS", 0, func(d *monitor.Device, _ time.Time) string { return oneField(strings.Join(d.Problems, ",")) }},
	{"METRICS", 0, func(d *monitor.Device, _ time.Time) string { return oneField(metrics(d)) }},
}

// usage hides the readings of a device that is not live, which would look current.
func usage(d *monitor.Device) show.Usage {
	if !d.Status.Online() || d.Sample == nil {
		return show.NoUsage()
	}
	return d.Usage
}

func absent(value float32) bool { return math.IsNaN(float64(value)) }

func reading(value float32, unit string) string {
	if absent(value) {
		return "-"
	}
	return fmt.Sprintf("%.0f%s", value, unit)
}

func age(d *monitor.Device, now time.Time) string {
	if d.LastSeen.IsZero() {
		return "-"
	}
	return show.Age(now.Sub(d.LastSeen))
}

func backlog(d *monitor.Device, _ time.Time) string {
	if absent(usage(d).Pending) {
		return "-"
	}
	return show.Count(d.Sample.Buffer.Pending)
}

func version(d *monitor.Device) string {
	if d.State == nil {
		return ""
	}
	return d.State.AgentVersion
}

// oneField keeps a device's text in one field, so that awk can split a row.
func oneField(text string) string {
	return cmp.Or(strings.Join(strings.Fields(show.Text(text)), "_"), "-")
}

// layout is the width of each column.
type layout []int

// measure gives every column the room that these devices need. METRICS is there only if one of them has any.
func measure(devices []*monitor.Device) layout {
	l := make(layout, len(columns))
	for i, c := range columns {
		l[i] = max(c.width, len(c.title))
		if c.width == 0 {
			for _, d := range devices {
				l[i] = max(l[i], ansi.StringWidth(c.cell(d, time.Time{})))
			}
		}
	}
	l[1] = len(monitor.NotReady) // so that the table keeps still as devices come and go
	if !slices.ContainsFunc(devices, func(d *monitor.Device) bool { return metrics(d) != "" }) {
		return l[:metricsColumn]
	}
	return l
}

// squeeze narrows the columns of text, the least useful first, until a row fits.
func (l layout) squeeze(width int) layout {
	over := len(l) - 1 - width
	for _, w := range l {
		over += w
	}
	for _, step := range [][2]int{{metricsColumn, 8}, {versionColumn, 7}, {conditionsColumn, 15}, {nameColumn, 24}, {conditionsColumn, 10}, {nameColumn, 10}} {
		if column, least := step[0], step[1]; column < len(l) {
			cut := max(0, min(over, l[column]-least))
			l[column], over = l[column]-cut, over-cut
		}
	}
	return l
}

func (l layout) header() string {
	return l.line(func(i int) string { return columns[i].title })
}

func (l layout) row(d *monitor.Device, now time.Time) string {
	return l.line(func(i int) string {
		cell := columns[i].cell(d, now)
		switch {
		case columns[i].width > 0 || ansi.StringWidth(cell) <= l[i]:
			return cell
		case i == nameColumn:
			// Names tend to differ at their ends.
			tail := l[i] / 2
			return cell[:l[i]-tail-1] + "…" + cell[len(cell)-tail:]
		case i == conditionsColumn:
			cell = strings.ReplaceAll(cell, "Pressure", "")
		}
		return ansi.Truncate(cell, l[i], "…")
	})
}

func (l layout) line(cell func(column int) string) string {
	cells := make([]string, len(l))
	for i := range l {
		text := cell(i)
		padding := strings.Repeat(" ", max(0, l[i]-ansi.StringWidth(text)))
		if cells[i] = text + padding; columns[i].width > 0 {
			cells[i] = padding + text
		}
	}
	return strings.TrimRight(strings.Join(cells, " "), " ")
}

// Print writes the table once, as plain text with nothing cut short.
func Print(w io.Writer, s monitor.Snapshot, o Options) error {
	devices := filterAndSort(s, o.Filter, orderNamed(o.Sort), false)
	l := measure(devices)
	lines := slices.Grow([]string{l.header()}, len(devices))
	for _, d := range devices {
		lines = append(lines, l.row(d, s.Time))
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}
