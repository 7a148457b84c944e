package availability

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func second(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

// store answers the three kinds of query that this package makes, parsed as Prometheus parses them.
type store struct {
	series          map[string]*Series
	maxPoints       int
	queries, points atomic.Int64
}

func newStore() *store { return &store{series: map[string]*Series{}, maxPoints: 1 << 30} }

// put takes each series' points oldest first.
func (s *store) put(name, device string, at int, value float64, more ...string) {
	key := fmt.Sprint(name, "/", device, more)
	if s.series[key] == nil {
		s.series[key] = &Series{Labels: labels.FromStrings(append(more, "__name__", name, "fleet", "f", "device", device)...).Map()}
	}
	s.series[key].Points = append(s.series[key].Points, Point{second(at).UnixMilli(), value})
}

// record plays a bridge that ran from one second to another.
func (s *store) record(from, to int) {
	for at := from; at < to; at += 15 {
		s.put(RecordingMetric, "", at, float64(second(from).Unix()))
	}
	s.put(RecordingMetric, "", to, float64(second(from).Unix()))
}

func (s *store) change(device string, at int, state State) {
	s.put(ChangeMetric, device, at, float64(state))
}

func (s *store) Query(_ context.Context, promql string, at time.Time) (found []Series, err error) {
	expr, err := parser.NewParser(parser.Options{}).ParseExpr(promql)
	if err != nil {
		return nil, err
	}
	window, matchers, points := 5*time.Minute, parser.ExtractSelectors(expr)[0], 0
	raw, isRaw := expr.(*parser.MatrixSelector)
	if isRaw {
		window = raw.Range
	}
	for _, series := range s.series {
		if slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches(series.Labels[m.Name]) }) {
			continue
		}
		// Like Prometheus 2, it includes the start of a range.
		from := sort.Search(len(series.Points), func(i int) bool { return series.Points[i].Millis >= at.Add(-window).UnixMilli() })
		to := sort.Search(len(series.Points), func(i int) bool { return series.Points[i].Millis > at.UnixMilli() })
		if from == to {
			continue
		} else if !isRaw {
			from = to - 1
		}
		result := Series{series.Labels, slices.Clone(series.Points[from:to])}
		switch p := &result.Points[0]; expr.(type) {
		case *parser.Call: // timestamp(a)
			p.Value = float64(p.Millis) / 1000
		case *parser.BinaryExpr: // a == 1 and timestamp(a) >= since
			if since, _ := strconv.ParseInt(promql[strings.LastIndex(promql, " ")+1:], 10, 64); p.Value != 1 || p.Millis < since*1000 {
				continue
			}
		}
		found, points = append(found, result), points+to-from
	}
	if s.queries.Add(1); points > s.maxPoints {
		return nil, ErrOverLimit
	}
	s.points.Add(int64(points))
	return found, nil
}
