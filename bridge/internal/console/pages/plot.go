package pages

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/console/view"
)

// A plot is drawn in a box of this size, which the page stretches.
const plotWidth, plotHeight = 1000, 200

// plot is a chart, worked out for drawing.
type plot struct {
	// ticks label the top, the middle and the bottom.
	ticks [3]string
	lines []plotLine
	// start is the middle of the first step, and step the distance between two values, both as fractions of the width.
	start, step float64
}

type plotLine struct {
	name string
	// These are SVG paths. stroke has a subpath for each unbroken run of values, area fills the space under
	// those runs, and dots has a dot for each value with a gap on both sides.
	stroke, area, dots string
	// last is the value at the range's end, and values lists them all, separated by "|".
	last, values string
	summary      string
}

func newPlot(c view.Chart, from, to time.Time) plot {
	seconds := max(to.Sub(from).Seconds(), 1)
	p := plot{start: (c.Start.Sub(from).Seconds() + c.StepSeconds/2) / seconds, step: c.StepSeconds / seconds}
	low, high := axis(c)
	p.ticks = [3]string{measure(high, c.Unit), measure(low/2+high/2, c.Unit), measure(low, c.Unit)}
	for _, line := range c.Lines {
		p.lines = append(p.lines, p.line(line, c.Unit, low, high))
	}
	return p
}

func (p plot) line(line view.Line, unit view.Unit, low, high float64) plotLine {
	drawn := plotLine{name: line.Name, last: "no data", summary: "no data"}
	var stroke, area strings.Builder
	var run []string // the points since the last gap
	var left, right string
	endRun := func() {
		if points := strings.Join(run, " "); len(run) == 1 {
			drawn.dots += "M" + points + "h0" // a line of no length is drawn as a dot
		} else if len(run) > 1 {
			stroke.WriteString("M" + points)
			area.WriteString("M" + left + "," + coordinate(plotHeight) + " " + points + " " + right + "," + coordinate(plotHeight) + "z")
		}
		run = run[:0]
	}
	values := make([]string, len(line.Values))
	for i, v := range line.Values {
		if !v.Known() {
			endRun()
			continue
		}
		at := p.start + float64(i)*p.step
		right = coordinate(min(max(at, 0), 1) * plotWidth)
		if len(run) == 0 {
			left = right
		}
		run = append(run, right+","+coordinate((high/2-float64(v)/2)/max(high/2-low/2, math.SmallestNonzeroFloat64)*plotHeight))
		values[i] = measure(float64(v), unit)
		// The newest step may not have its sample yet.
		if at+2.5*p.step >= 1 {
			drawn.last = values[i]
		}
	}
	endRun()
	drawn.stroke, drawn.area, drawn.values = stroke.String(), area.String(), strings.Join(values, "|")
	if least, most, ok := extent(line); ok {
		drawn.summary = "from " + measure(least, unit) + " to " + measure(most, unit)
	}
	return drawn
}

func coordinate(v float64) string { return strconv.FormatFloat(math.Round(v), 'f', 0, 64) }

func extent(lines ...view.Line) (least, most float64, ok bool) {
	least, most = math.Inf(1), math.Inf(-1)
	for _, line := range lines {
		for _, v := range line.Values {
			if v.Known() {
				least, most = min(least, float64(v)), max(most, float64(v))
			}
		}
	}
	return least, most, least <= most
}

// axis returns bounds that include every value. They and their midpoint are round numbers.
func axis(c view.Chart) (low, high float64) {
	least, most, ok := extent(c.Lines...)
	switch {
	case !ok:
		return 0, 1
	case c.Unit == view.Percent && least >= 0 && most <= 100:
		return 0, 100
	case c.Unit == view.Celsius || c.Unit == view.DBm:
		// Zero means nothing in these units, so the axis need not include it. The padding keeps a small change looking small.
		least, most = least-4, most+4
	default:
		least, most = min(least, 0), max(most, 0)
	}
	if least == most {
		most = least + 1
	}
	scale := 1.0
	for isBytes(c.Unit) && max(most, -least)/scale >= 1000 {
		scale *= 1024
	}
	power := scale * math.Pow(10, math.Floor(math.Log10((most/2-least/2)/scale)))
	for _, times := range []float64{1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15, 20} {
		low = math.Floor(least/power) * power
		if high = low + 2*times*power; high >= most && view.Value(high).Known() && view.Value(low).Known() {
			return low, high
		}
	}
	return least, most // the values are near the limits of a float64
}

// chartGroup is the hardware's charts, or one program's.
type chartGroup struct {
	program string
	charts  []view.Chart
}

func chartGroups(charts []view.Chart) (groups []chartGroup) {
	for _, c := range charts {
		if len(groups) == 0 || groups[len(groups)-1].program != c.Program {
			groups = append(groups, chartGroup{program: c.Program})
		}
		last := &groups[len(groups)-1]
		last.charts = append(last.charts, c)
	}
	return groups
}

// xPosition returns the x position of a time, as a percentage of the range.
func xPosition(h view.History, t time.Time) string {
	return share(t.Sub(h.From).Seconds(), h.To.Sub(h.From).Seconds())
}

// periodWidth returns the width of a period, as a percentage of the range. Even a short period stays wide enough to see.
func periodWidth(h view.History, p view.Period) string {
	all := h.To.Sub(h.From).Seconds()
	return share(max(min(p.To.Sub(h.From).Seconds(), all)-max(p.From.Sub(h.From).Seconds(), 0), all/250), all)
}

// segment is one part of a bar.
type segment struct {
	class string
	value float64
}

type placedSegment struct{ class, x, width string }

// stack lays segments end to end. One that is not empty stays wide enough to see.
func stack(total float64, segments []segment) (placed []placedSegment) {
	least, drawn := total/150, total
	for _, s := range segments {
		if s.value > 0 {
			drawn += max(least-s.value, 0)
		}
	}
	x := 0.0
	for _, s := range segments {
		if s.value > 0 {
			placed = append(placed, placedSegment{s.class, share(x, drawn), share(max(s.value, least), drawn)})
			x += max(s.value, least)
		}
	}
	return placed
}

func totalsSegments(t view.Totals) (segments []segment) {
	for _, state := range totalsOrder {
		segments = append(segments, segment{healthClass(stateLabel(state).health), float64(t.ByState[state])})
	}
	return segments
}

// plotSummary is the chart's text alternative, for screen readers.
func plotSummary(c view.Chart, p plot) string {
	summary := text(c.Title) + ":"
	for _, line := range p.lines {
		summary += prefixed(" ", text(line.name)) + " " + line.summary + "."
	}
	return summary
}
