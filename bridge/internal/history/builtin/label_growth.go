package builtin

import (
	"fmt"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// The engine counts points and not labels. Each label_join or label_replace can multiply the
// length of a label, so a few nested ones would take all memory. This file bounds that growth before the query runs.

var (
	errLabelsTooLong = fmt.Errorf("it could make more than %d KiB of labels for one series: nest label_join and label_replace less, or repeat a label less often", maxMadeBytesEach>>10)
	errTooManyLabels = fmt.Errorf("it could make more than %d MiB of labels: give label_join and label_replace fewer series, or shorter texts", maxMadeBytes>>20)
)

// labelGrowth is an upper bound on the length of labels: a number of copies of a stored label, plus literal bytes from the query.
// They are floats so that they cannot overflow.
type labelGrowth struct{ copies, literal float64 }

// labelGrowthKey carries a query's growth to its querier, which knows the series.
type labelGrowthKey struct{}

func (g labelGrowth) bytes(storedBytes int) float64 { return g.copies*float64(storedBytes) + g.literal }

func (g labelGrowth) plus(times int, other labelGrowth) labelGrowth {
	if times == 0 { // zero times infinity is NaN
		return g
	}
	return labelGrowth{g.copies + float64(times)*other.copies, g.literal + float64(times)*other.literal}
}

// madeLabels has the bound of each label that an expression makes.
type madeLabels map[string]labelGrowth

// bound returns a label's bound. That is at least one copy, since the stored label stays where label_replace does not match.
func (m madeLabels) bound(name string) labelGrowth {
	return labelGrowth{max(1, m[name].copies), m[name].literal}
}

func (m madeLabels) raise(name string, g labelGrowth) {
	m[name] = labelGrowth{max(m[name].copies, g.copies), max(m[name].literal, g.literal)}
}

// add adds to g the bound of every label that the expression makes, and returns those bounds by name.
func (g *labelGrowth) add(node parser.Node) madeLabels {
	made := madeLabels{}
	for child := range parser.ChildrenIter(node) {
		for name, bound := range g.add(child) {
			made.raise(name, bound)
		}
	}
	if name, bound := labelMadeBy(node, made); name != "" {
		made.raise(name, bound)
		*g = g.plus(1, bound).plus(len(name), labelGrowth{literal: 1})
	}
	return made
}

func labelMadeBy(node parser.Node, inner madeLabels) (name string, bound labelGrowth) {
	if aggregate, ok := node.(*parser.AggregateExpr); ok && aggregate.Op == parser.COUNT_VALUES {
		return stringOf(aggregate.Param), bound
	}
	call, ok := node.(*parser.Call)
	switch {
	case ok && call.Func.Name == "label_replace":
		replacement := stringOf(call.Args[2])
		bound.literal = float64(len(replacement))
		return stringOf(call.Args[1]), bound.plus(strings.Count(replacement, "$"), inner.bound(stringOf(call.Args[3])))
	case ok && call.Func.Name == "label_join":
		for _, source := range call.Args[3:] {
			bound = bound.plus(1, inner.bound(stringOf(source)))
			bound.literal += float64(len(stringOf(call.Args[2])))
		}
		return stringOf(call.Args[1]), bound
	}
	return "", bound
}

// stringOf looks through whatever the engine has wrapped around a string.
func stringOf(argument parser.Node) string {
	if literal, ok := argument.(*parser.StringLiteral); ok {
		return literal.Val
	}
	for child := range parser.ChildrenIter(argument) {
		return stringOf(child)
	}
	return ""
}

func longestValue(series labels.Labels) (bytes int) {
	series.Range(func(l labels.Label) { bytes = max(bytes, len(l.Value)) })
	return bytes
}
