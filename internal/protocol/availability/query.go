package availability

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Querier evaluates PromQL at one time. A range selector gives raw points. It is called from several goroutines.
type Querier interface {
	Query(ctx context.Context, promql string, at time.Time) ([]Series, error)
}

// ErrOverLimit is what a [Querier] wraps when a query passes a limit on its size or time.
var ErrOverLimit = errors.New("the query is over a limit")

// Series is one result of a query.
type Series struct {
	Labels map[string]string
	Points []Point // oldest first
}

// Point is one value of a [Series].
type Point struct {
	Millis int64
	Value  float64
}

// Time returns when the point is.
func (p Point) Time() time.Time { return time.UnixMilli(p.Millis) }

// Period is a stretch of time.
type Period struct{ Start, End time.Time }

// Duration is zero for a period that ends before it starts.
func (p Period) Duration() time.Duration { return max(0, p.End.Sub(p.Start)) }

// Within returns the part of the period that lies within another.
func (p Period) Within(outer Period) Period {
	if p.Start.Before(outer.Start) {
		p.Start = outer.Start
	}
	if p.End.After(outer.End) {
		p.End = outer.End
	}
	return p
}

// Selector is the label matchers of a PromQL selector. Values are escaped, so they cannot inject PromQL.
type Selector []string

// Select starts a selector for the series of these names in one fleet.
func Select(fleet string, names ...string) Selector {
	return Selector{}.With("__name__", names...).With("fleet", fleet)
}

// With adds a matcher for a label that has one of the values. With no values it adds nothing. The label's name must be valid.
func (s Selector) With(label string, values ...string) Selector {
	switch len(values) {
	case 0:
		return s
	case 1:
		return append(slices.Clip(s), label+"="+strconv.Quote(values[0]))
	}
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return append(slices.Clip(s), label+"=~"+strconv.Quote(strings.Join(quoted, "|")))
}

func (s Selector) String() string { return "{" + strings.Join(s, ",") + "}" }

// Each query for raw points covers at most maxWindow, and is halved down to minWindow while it is over a limit.
const (
	maxWindow = 24 * time.Hour
	minWindow = 10 * time.Second
)

// Raw passes the raw points in (p.Start, p.End] to visit. It queries in windows, the oldest
// first, so visit sees a series once for each window in which the series has points.
func Raw(ctx context.Context, q Querier, s Selector, p Period, visit func(Series) error) error {
	window := maxWindow.Milliseconds()
	for from, end := p.Start.UnixMilli(), p.End.UnixMilli(); from < end; {
		to := min(from+window, end)
		found, err := q.Query(ctx, fmt.Sprintf("%s[%dms]", s, to-from), time.UnixMilli(to))
		if errors.Is(err, ErrOverLimit) && to-from > minWindow.Milliseconds() {
			window = (to - from) / 2
			continue
		} else if err != nil {
			return err
		}
		for _, series := range found {
			// Stores differ on whether a range holds its start.
			series.Points = slices.DeleteFunc(series.Points, func(p Point) bool { return p.Millis <= from || p.Millis > to })
			if len(series.Points) == 0 {
				continue
			}
			if err := visit(series); err != nil {
				return err
			}
		}
		from = to
	}
	return nil
}
