package rules

import (
	"math"
	"slices"
)

// arithmetic holds, by name, the functions that combine one or more numbers into one.
var arithmetic = map[string]func([]float64) float64{
	"sum":  sum,
	"min":  slices.Min[[]float64],
	"max":  slices.Max[[]float64],
	"mean": mean,
}

// sum saturates at the largest float64, because JSON has no infinity.
func sum(values []float64) float64 {
	total := 0.0
	for _, v := range values {
		total += v
	}
	return clamp(total, math.MaxFloat64)
}

func mean(values []float64) float64 {
	n := float64(len(values))
	total := sum(values)
	result := total / n
	if math.Abs(total) == math.MaxFloat64 {
		result = 0
		for _, v := range values {
			result += v / n
		}
	}
	// Rounding must not make the mean of equal values differ from them.
	return min(max(result, slices.Min(values)), slices.Max(values))
}

func clamp(v, limit float64) float64 { return min(max(v, -limit), limit) }

// addCount saturates at the largest int32, which is how Kubernetes stores counts.
func addCount(total int64, n float64) int64 { return min(total+int64(n), math.MaxInt32) }
