// Package series turns a device's records into Prometheus series. Remote write
// and the bridge's scrape share its one table, and so its names.
package series

import (
	"iter"
	"slices"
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

// Points yields the points of one record, as [Buffer.Add] makes them.
func Points(fleet string, record history.Record) iter.Seq[Point] {
	return slices.Values(new(Buffer).Add(fleet, record))
}

// A section is a part of the table: metrics that describe the same kind of thing.
type section struct {
	metrics []Metric
	points  func(*Buffer, history.Record)
}

// A finder adds a row for each thing of one kind in a record, such as each file system.
type finder[T any] func(history.Record, rows[T])

// rows turns each row into a point for each column.
type rows[T any] struct {
	buffer     *Buffer
	labelNames []string
	columns    []column[T]
}

// add takes values for the section's label names. An empty one is left out.
func (r rows[T]) add(item T, labels ...string) { r.addAfter(0, item, labels...) }

// addAfter adds a row whose time is the record's plus delay, which may be negative.
func (r rows[T]) addAfter(delay time.Duration, item T, labels ...string) {
	b := r.buffer
	set, at := b.labelSet(r.labelNames, labels), b.at.Add(delay)
	for i := range r.columns {
		if v := r.columns[i].read(item); v.known {
			b.points = append(b.points, Point{&r.columns[i].Metric, set, v.value, at})
		}
	}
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

func each[T any](find finder[T], labelNames []string, columns ...column[T]) section {
	metrics := make([]Metric, len(columns))
	for i := range columns {
		columns[i].LabelNames = labelNames
		metrics[i] = columns[i].Metric
	}
	return section{metrics, func(b *Buffer, record history.Record) { find(record, rows[T]{b, labelNames, columns}) }}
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
