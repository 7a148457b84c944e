package chart

import (
	"strings"
	"time"

	"github.com/outvane/outvane/internal/protocol/availability"
)

// margin is the room for labels, left of each line of a drawing.
const margin = 12

// Axis divides a period into the columns of a drawing.
type Axis struct {
	period  availability.Period
	columns int
}

// NewAxis returns the axis for a terminal of some width.
func NewAxis(p availability.Period, width int) Axis {
	return Axis{p, min(max(width-margin-1, 40), 400)}
}

func (a Axis) column(t time.Time) int {
	return min(max(int(float64(a.columns)*float64(t.Sub(a.period.Start))/float64(a.period.Duration())), 0), a.columns-1)
}

func line(label, edge string, cells []rune) string {
	return strings.TrimRight(strings.Repeat(" ", max(0, margin-2-len([]rune(label))))+label+" "+edge+string(cells), " ")
}

func (a Axis) blank() []rune { return []rune(strings.Repeat(" ", a.columns)) }

// Legend explains the line of [Axis.Online].
const Legend = "━ online  x down  · unknown"

// Online draws when the bridge saw the device as up or down. An outage shows however short it was.
func (a Axis) Online(spans []availability.Span) string {
	cells, up := []rune(strings.Repeat("·", a.columns)), make([]time.Duration, a.columns)
	width := a.period.Duration() / time.Duration(a.columns)
	for _, s := range spans {
		for c := a.column(s.Start); c <= a.column(s.End.Add(-time.Nanosecond)); c++ {
			start := a.period.Start.Add(time.Duration(c) * width)
			if s.State.Down() {
				cells[c] = 'x'
			} else if up[c] += s.Within(availability.Period{Start: start, End: start.Add(width)}).Duration(); up[c] >= width/2 && cells[c] != 'x' {
				cells[c] = '━'
			}
		}
	}
	return line("online", "│", cells)
}

// Events draws a mark at the time of each event.
func (a Axis) Events(events []availability.Event) string {
	cells := a.blank()
	for _, e := range events {
		cells[a.column(e.Time)] = '▲'
	}
	return line("events", "│", cells)
}

// Times draws the axis itself.
func (a Axis) Times() []string {
	layout := "15:04:05"
	if span := a.period.Duration(); span > 20*24*time.Hour {
		layout = time.DateOnly
	} else if span > 12*time.Hour {
		layout = "Jan 02 15:04"
	}
	rule, labels := []rune(strings.Repeat("─", a.columns)), a.blank()
	for c := 0; c+len(layout) <= a.columns; c += len(layout) + 8 {
		rule[c] = '┬'
		copy(labels[c:], []rune(a.period.Start.Add(a.period.Duration()/time.Duration(a.columns)*time.Duration(c)).Format(layout)))
	}
	return []string{line("", "└", rule), line("", " ", labels)}
}
