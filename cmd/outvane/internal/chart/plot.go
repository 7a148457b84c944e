// Package chart draws series over time, as text.
package chart

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/show"
)

const rows = 6

// Plot is one series. Each column reaches from the lowest to the highest value in its time, so no peak is lost.
type Plot struct {
	axis    Axis
	name    string
	counter bool

	low, high []float64 // by column; NaN where there is no value
	last      availability.Point
	lastDrawn availability.Point // the last point drawn; NaN after a gap
	usualStep int64              // milliseconds between two points
}

// NewPlot returns an empty plot. The series' name gives the unit. A counter is drawn as its increase per second.
func NewPlot(axis Axis, name string, counter bool) *Plot {
	none := slices.Repeat([]float64{math.NaN()}, axis.columns)
	p := &Plot{axis: axis, name: name, counter: counter, low: none, high: slices.Clone(none)}
	p.last.Value, p.lastDrawn.Value = math.NaN(), math.NaN()
	return p
}

// Add takes the next points. It leaves a gap where two or more seem to be missing.
func (p *Plot) Add(points []availability.Point) {
	if len(points) > 2 {
		steps := make([]int64, len(points)-1)
		for i := range steps {
			steps[i] = points[i+1].Millis - points[i].Millis
		}
		slices.Sort(steps)
		p.usualStep = steps[(len(steps)-1)*3/4] // a report's peaks can make two of three steps short
	}
	for _, point := range points {
		before, step := p.last, point.Millis-p.last.Millis
		if p.last = point; p.counter {
			if point.Value >= before.Value { // otherwise the counter was reset
				point.Value -= before.Value
			}
			if point.Value /= float64(step) / 1000; math.IsNaN(before.Value) {
				point.Value = math.NaN()
			}
		}
		if math.IsNaN(point.Value) || math.IsInf(point.Value, 0) {
			p.lastDrawn.Value = math.NaN()
			continue
		}
		column := p.axis.column(point.Time())
		if !math.IsNaN(p.lastDrawn.Value) && step <= p.usualStep*5/2 {
			for c := p.axis.column(p.lastDrawn.Time()) + 1; c <= column; c++ {
				p.include(c, p.lastDrawn.Value)
			}
		}
		p.include(column, point.Value)
		p.lastDrawn = point
	}
}

func (p *Plot) include(column int, value float64) {
	if math.IsNaN(p.low[column]) {
		p.low[column], p.high[column] = value, value
	}
	p.low[column], p.high[column] = min(p.low[column], value), max(p.high[column], value)
}

// Lines draws the plot. A column without a value is blank.
func (p *Plot) Lines() []string {
	low, high := math.Inf(1), math.Inf(-1)
	for c := range p.low {
		if !math.IsNaN(p.low[c]) {
			low, high = min(low, p.low[c]), max(high, p.high[c])
		}
	}
	switch {
	case low > high:
		return []string{line("", "│", []rune("no value that can be drawn"))}
	case low == high:
		return []string{line(p.format(low), "┤", p.row(func(int) (bool, bool) { return false, true }))}
	}
	// Each row has two levels. Halving first keeps the widest range finite.
	level := func(value float64) int { return int(math.Round((value/2 - low/2) / (high/2 - low/2) * (2*rows - 1))) }
	lines := make([]string, rows)
	for r := range rows {
		cells := p.row(func(c int) (upper, lower bool) {
			from, to := level(p.low[c]), level(p.high[c])
			return from <= 2*r+1 && 2*r+1 <= to, from <= 2*r && 2*r <= to
		})
		switch r {
		case 0:
			lines[rows-1] = line(p.format(low), "┤", cells)
		case rows - 1:
			lines[0] = line(p.format(high), "┤", cells)
		default:
			lines[rows-1-r] = line("", "│", cells)
		}
	}
	return lines
}

func (p *Plot) row(filled func(column int) (upper, lower bool)) []rune {
	cells := p.axis.blank()
	for c := range cells {
		if math.IsNaN(p.low[c]) {
			continue
		}
		switch upper, lower := filled(c); {
		case upper && lower:
			cells[c] = '█'
		case upper:
			cells[c] = '▀'
		case lower:
			cells[c] = '▄'
		}
	}
	return cells
}

func (p *Plot) format(value float64) string {
	switch {
	case math.Abs(value) > 1e15:
		return strconv.FormatFloat(value, 'g', 3, 64)
	case strings.HasSuffix(p.name, "_ratio"):
		return fmt.Sprintf("%.1f%%", 100*value)
	case strings.Contains(p.name, "_bytes"):
		return show.Bytes(int64(value))
	case math.Abs(value) >= 1e3 && math.Abs(value) < 1e9:
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 4, 64)
}
