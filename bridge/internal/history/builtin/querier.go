package builtin

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"
)

var errTooManySeries = fmt.Errorf("the query matches more than %d series: name a metric, or fewer devices", MaxQuerySeries)

// seriesQuerier bounds the series that a query selects and the labels that it makes for them, and hides the event labels
// from lists of labels. Select needs no such filter: only a selector that names an event label matches an event.
type seriesQuerier struct {
	storage.Querier
	selected, madeBytes atomic.Int64
}

func (q *seriesQuerier) Select(ctx context.Context, sorted bool, hints *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	made, _ := ctx.Value(labelGrowthKey{}).(labelGrowth)
	return &countedSet{SeriesSet: q.Querier.Select(ctx, sorted, hints, matchers...), query: q, made: made}
}

func (q *seriesQuerier) LabelNames(ctx context.Context, hints *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	if hints != nil && hints.Limit > 0 {
		hints = &storage.LabelHints{Limit: hints.Limit + 2}
	}
	names, notes, err := q.Querier.LabelNames(ctx, hints, matchers...)
	return slices.DeleteFunc(slices.Clone(names), isEventLabel), notes, err
}

func (q *seriesQuerier) LabelValues(ctx context.Context, name string, hints *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	if isEventLabel(name) {
		return nil, nil, nil
	}
	return q.Querier.LabelValues(ctx, name, hints, matchers...)
}

type countedSet struct {
	storage.SeriesSet
	query *seriesQuerier
	made  labelGrowth
	err   error
}

func (s *countedSet) Next() bool {
	if s.err != nil || !s.SeriesSet.Next() {
		return false
	}
	switch {
	case s.query.selected.Add(1) > MaxQuerySeries:
		s.err = errTooManySeries
	case s.made != labelGrowth{} && s.query.madeBytes.Add(int64(s.made.bytes(longestValue(s.At().Labels())))) > maxMadeBytes:
		s.err = errTooManyLabels
	}
	return s.err == nil
}

func (s *countedSet) Err() error {
	if s.err != nil {
		return s.err
	}
	return s.SeriesSet.Err()
}
