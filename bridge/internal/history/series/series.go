// Package series turns a device's records into Prometheus series. Remote write
// and the bridge's scrape share its one table, and so its names.
package series

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
)

const prefix = "outvane_device_"

// Metric describes the series of one name.
type Metric struct {
	Name    string
	Help    string
	Counter bool // or else a gauge
	// LabelNames are those besides fleet and device.
	LabelNames []string
}

// Label is one label of a series. Its value is valid UTF-8, and never empty.
type Label struct{ Name, Value string }

// Point is the value of one series at one time.
type Point struct {
	*Metric
	// Labels include fleet and device, and are sorted by name. Points share them.
	Labels []Label
	Value  float64
	Time   time.Time
}

// Metrics lists every metric that a record can yield.
func Metrics() []Metric {
	var all []Metric
	for _, s := range table {
		all = append(all, s.metrics...)
	}
	return all
}

// Points yields the points of one record, at most one for each series. The same
// record always yields the same points, so that storing it again is harmless.
func Points(fleet string, record history.Record) iter.Seq[Point] {
	return func(yield func(Point) bool) {
		for _, s := range table {
			if !s.points(fleet, record, yield) {
				return
			}
		}
	}
}

// A section is a part of the table: metrics that describe the same kind of thing.
type section struct {
	metrics []Metric
	points  func(fleet string, record history.Record, yield func(Point) bool) bool
}

// A row is one such thing in a record, such as a file system.
type row[T any] struct {
	item   T
	labels []string      // values for the section's label names; an empty one is left out
	delay  time.Duration // after the record's time
}

// A column is one metric, and how to read it from a row.
type column[T any] struct {
	Metric
	read func(T) reading
}

func gauge[T any](name, help string, read func(T) reading) column[T] {
	return column[T]{Metric{Name: prefix + name, Help: help}, read}
}

func counter[T any](name, help string, read func(T) reading) column[T] {
	return column[T]{Metric{Name: prefix + name, Help: help, Counter: true}, read}
}

func each[T any](rows func(history.Record) []row[T], labelNames []string, columns ...column[T]) section {
	metrics := make([]Metric, len(columns))
	for i, c := range columns {
		metrics[i] = c.Metric
		metrics[i].LabelNames = labelNames
	}
	return section{metrics, func(fleet string, record history.Record, yield func(Point) bool) bool {
		for _, r := range rows(record) {
			labels := labelSet(fleet, record.Device, labelNames, r.labels)
			at := record.Stamp().Time.Add(r.delay)
			for i, c := range columns {
				if v := c.read(r.item); v.known && !yield(Point{&metrics[i], labels, v.value, at}) {
					return false
				}
			}
		}
		return true
	}}
}

func labelSet(fleet, device string, names, values []string) []Label {
	labels := append(make([]Label, 0, 2+len(names)), Label{"device", device}, Label{"fleet", fleet})
	for i, value := range values {
		if value != "" {
			labels = append(labels, Label{names[i], value})
		}
	}
	slices.SortFunc(labels, func(a, b Label) int { return strings.Compare(a.Name, b.Name) })
	return labels
}

// A reading is a value that a device may lack, in which case there is no point.
type reading struct {
	value float64
	known bool
}

type number interface{ int | int64 | uint64 | float64 }

func is[N number](n N) reading { return reading{float64(n), true} }

func ratio(percent float64) reading { return is(percent / 100) }

func flag(set bool) reading {
	if set {
		return is(1)
	}
	return is(0)
}

// unixSeconds keeps only what Prometheus keeps of a time, so that two points in
// one millisecond agree.
func unixSeconds(t time.Time) reading { return is(float64(t.UnixMilli()) / 1000) }

func maybe[T any](value *T, read func(T) reading) reading {
	if value == nil {
		return reading{}
	}
	return read(*value)
}
