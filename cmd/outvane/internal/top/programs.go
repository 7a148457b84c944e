package top

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
)

// metrics returns the METRICS cell. It is empty for a device that is not online, whose old values would look current.
func metrics(d *monitor.Device) string {
	if !d.Status.Online() || d.Sample == nil {
		return ""
	}
	return strings.Join(monitor.ProgramsSummary(d.Programs), ",")
}

// programGraph draws the end of a history in a fixed width, from zero or its lowest value to its highest.
func programGraph(history []float32) string {
	const width = 16
	values := slices.Clone(history[max(0, len(history)-width):])
	var low, high float32
	for i, value := range values {
		if math.IsInf(float64(value), 0) {
			values[i] = float32(math.NaN())
		} else if !absent(value) {
			low, high = min(low, value), max(high, value)
		}
	}
	for i := range values {
		values[i] = (values[i]/2 - low/2) / cmp.Or(high/2-low/2, 1) // halves, whose difference cannot overflow
	}
	return fmt.Sprintf("%*s", width, sparkline(values, 1))
}
