package series

import (
	"context"
	"math"
)

// Writer stores points that no device sent: the bridge's own, and stale markers.
// It is called from several goroutines.
type Writer interface {
	// Write takes points in any order and of any age. One that the store can never take, such as
	// a second value for a series and time, is skipped. After an error the caller may send all again.
	Write(ctx context.Context, points []Point) error
}

// staleBits is the NaN that Prometheus reserves for the end of a series.
const staleBits = 0x7ff0000000000002

// Stale returns the value of a stale marker. Its bits must reach the store unchanged.
func Stale() float64 { return math.Float64frombits(staleBits) }

// IsStale tells a stale marker from every other value, NaN included.
func IsStale(value float64) bool { return math.Float64bits(value) == staleBits }
