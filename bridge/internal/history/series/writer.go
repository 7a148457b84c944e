package series

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
)

// Writer stores points that no device sent: the bridge's own, and stale markers.
// It is called from several goroutines.
type Writer interface {
	// Write takes points in any order and of any age. One that the store can never take, such as
	// a second value for a series and time, is skipped. After an error the caller may send all again.
	Write(ctx context.Context, points []Point) error
}

// ErrRefused is what a [Writer] may wrap when it has skipped points, and has stored the rest. A retry will not help.
var ErrRefused = errors.New("the history store refuses some points")

// NewLabels returns the sorted labels of a [Point]. It makes each value valid, and leaves out those that are empty.
func NewLabels(labels ...Label) []Label {
	kept := make([]Label, 0, len(labels))
	for _, l := range labels {
		if l.Value != "" {
			kept = append(kept, Label{l.Name, labelValue(l.Value)})
		}
	}
	slices.SortFunc(kept, func(a, b Label) int { return strings.Compare(a.Name, b.Name) })
	return kept
}

// Key identifies the point's series. [FromKey] is its inverse.
func (p Point) Key() string {
	key := []byte(p.Name)
	for _, l := range p.Labels {
		key = append(append(append(append(key, keySeparator...), l.Name...), keySeparator...), l.Value...)
	}
	return string(key)
}

// keySeparator is never part of valid UTF-8.
const keySeparator = "\xff"

// FromKey returns a point of the series with this key, with no time or value.
func FromKey(key string) Point {
	parts := strings.Split(key, keySeparator)
	p := Point{Metric: &Metric{Name: parts[0]}}
	for i := 1; i+1 < len(parts); i += 2 {
		p.Labels = append(p.Labels, Label{parts[i], parts[i+1]})
	}
	return p
}

// staleBits is the NaN that Prometheus reserves for the end of a series.
const staleBits = 0x7ff0000000000002

// Stale returns the value of a stale marker. Its bits must reach the store unchanged.
func Stale() float64 { return math.Float64frombits(staleBits) }

// IsStale tells a stale marker from every other value, NaN included.
func IsStale(value float64) bool { return math.Float64bits(value) == staleBits }
