package builtin

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"
)

// count_values makes a series for each distinct value. The engine allocates room for every step of each series, but its
// limit counts only points. The number of series depends on the data, so the input is first passed through
// countFunction, which adds up the memory that they will take.

// maxReservedPoints is the most room that the engine gives a new series.
const maxReservedPoints = 5000

var errTooManyValues = fmt.Errorf("count_values would make more than %d MiB of series: round the values, or use fewer steps", maxMadeBytes>>20)

// countFunction has a name that no query can spell.
var countFunction = &parser.Function{
	Name: "before count_values", ArgTypes: []parser.ValueType{parser.ValueTypeVector, parser.ValueTypeString}, ReturnType: parser.ValueTypeVector,
}

// valueCounts maps the parameter node of each count_values to its *valueCount, since a PromQL function is given nothing else of its query.
var valueCounts sync.Map

func init() {
	promql.FunctionCalls[countFunction.Name] = func(in []promql.Vector, _ promql.Matrix, args parser.Expressions, h *promql.EvalNodeHelper) (promql.Vector, annotations.Annotations) {
		count, _ := valueCounts.Load(args[1])
		if !count.(*valueCount).addStep(in[0]) { //nolint:forcetypeassert // it holds nothing else
			panic(errTooManyValues) // as the engine's own functions fail
		}
		return append(h.Out, in[0]...), nil
	}
}

// A valueCount estimates the memory of the series that one count_values is about to make.
type valueCount struct {
	grouping []string // sorted
	without  bool
	made     labelGrowth
	total    *float64 // bytes, shared by every count_values in the query

	seen   map[[2]uint64]bool // by group and value
	points int                // the points that each series has room for
}

// limitCountValues wraps the input of each count_values in expr in countFunction. Call done once the query has run.
func limitCountValues(expr parser.Expr, made labelGrowth) (done func()) {
	var keys []parser.Expr
	total := new(float64)
	parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
		if a, ok := node.(*parser.AggregateExpr); ok && a.Op == parser.COUNT_VALUES {
			a.Expr, keys = &parser.Call{Func: countFunction, Args: parser.Expressions{a.Expr, a.Param}}, append(keys, a.Param)
			valueCounts.Store(a.Param, &valueCount{
				grouping: slices.Sorted(slices.Values(a.Grouping)), without: a.Without, made: made, total: total, seen: map[[2]uint64]bool{},
			})
		}
		return nil
	})
	return func() {
		for _, key := range keys {
			valueCounts.Delete(key)
		}
	}
}

// addStep reports whether the query is still within its limit.
func (c *valueCount) addStep(samples promql.Vector) bool {
	const pointBytes, seriesBytes = 16, 256
	if c.points < maxReservedPoints {
		c.points++
		*c.total += float64(pointBytes * len(c.seen))
	}
	var group uint64
	var scratch []byte
	for _, s := range samples {
		if c.without {
			group, scratch = s.Metric.HashWithoutLabels(scratch, c.grouping...)
		} else {
			group, scratch = s.Metric.HashForLabels(scratch, c.grouping...)
		}
		if key := [2]uint64{group, math.Float64bits(s.F)}; !c.seen[key] {
			c.seen[key] = true
			*c.total += float64(seriesBytes+pointBytes*c.points) + float64(s.Metric.ByteSize()) + c.made.bytes(longestValue(s.Metric))
		}
	}
	return *c.total <= maxMadeBytes
}
