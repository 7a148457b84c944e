// Package tally turns a program's counters, which fall when it restarts, into totals that never do.
package tally

import (
	"maps"
	"math"
	"slices"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// Reading is a tally and the totals that it has reached. Its maps never change.
type Reading struct {
	topics.Tally
	Totals map[string]float64
}

// Start returns a tally that has counted nothing.
func Start(id string) Reading { return Reading{Tally: topics.Tally{ID: id}} }

// Latest returns the value that the program last gave for a counter.
func (r Reading) Latest(name string) float64 {
	if last, differs := r.Last[name]; differs {
		return last
	}
	return r.Totals[name]
}

// Add updates the totals from a program's counters. A counter that fell was reset, and one that is left out keeps its total.
// The result all is false if new names were skipped because the tally has [kinds.MaxEntries] of them.
func (r Reading) Add(counters map[string]float64) (next Reading, all bool) {
	next, all = Reading{topics.Tally{ID: r.ID, First: Clone(r.First), Last: Clone(r.Last)}, Clone(r.Totals)}, true
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		value, last := max(counters[name], 0), r.Latest(name)
		total, known := r.Totals[name]
		switch {
		case !known && len(next.Totals) >= kinds.MaxEntries:
			all = false
			continue
		case !known && value != 0:
			total, next.First[name] = value, value
		case value < last:
			total = Sum(total, value)
		case total == last:
			total = value // adding the difference would leave rounding errors in fractions
		default:
			total = Sum(total, value-last)
		}
		if next.Totals[name], next.Last[name] = total, value; total == value {
			delete(next.Last, name)
		}
	}
	return next, all
}

// Join continues r with a later tally, as if [Reading.Add] had been given every value that the later one has seen.
func (r Reading) Join(later Reading) (next Reading, all bool) {
	first := map[string]float64{}
	for name := range later.Totals {
		first[name] = later.First[name]
	}
	next, all = r.Add(first)
	for name, total := range later.Totals {
		if _, taken := next.Totals[name]; !taken {
			continue
		}
		next.Totals[name], next.Last[name] = Sum(next.Totals[name], total-first[name]), later.Latest(name)
		if next.Totals[name] == next.Last[name] {
			delete(next.Last, name)
		}
	}
	return next, all
}

// Merge returns the higher total of each counter, among two readings of one tally.
func (r Reading) Merge(other Reading) Reading {
	merged := Reading{topics.Tally{ID: r.ID, First: Clone(other.First), Last: Clone(r.Last)}, Clone(r.Totals)}
	maps.Copy(merged.First, r.First)
	for name, total := range other.Totals {
		if own, known := r.Totals[name]; known && own >= total {
			continue
		}
		if merged.Totals[name], merged.Last[name] = total, other.Latest(name); total == other.Latest(name) {
			delete(merged.Last, name)
		}
	}
	return merged
}

// Sum adds two numbers, and saturates at the largest float64, since JSON has no infinity.
func Sum(a, b float64) float64 { return min(a+b, math.MaxFloat64) }

// Clone is like [maps.Clone], but never returns nil.
func Clone(values map[string]float64) map[string]float64 {
	clone := make(map[string]float64, len(values))
	maps.Copy(clone, values)
	return clone
}
