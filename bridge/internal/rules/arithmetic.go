package rules

import (
	"math"
	"slices"
)

// arithmetic holds the ways to make one number of one or more.
var arithmetic = map[string]func([]float64) float64{
	"sum":  sum,
	"min":  slices.Min[[]float64],
	"max":  slices.Max[[]float64],
	"mean": mean,
}

// sum stops at the largest number, because JSON has no infinity.
func sum(values []float64) float64 {
	total := 0.0
	for _, v := range values {
		total += v
	}
	return within(total, math.MaxFloat64)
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

func within(v, limit float64) float64 { return min(max(v, -limit), limit) }

// addCount stops at the largest count that Kubernetes stores.
func addCount(total int64, n float64) int64 { return min(total+int64(n), math.MaxInt32) }
