package gather

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/bridge/internal/history/builtin"
	"github.com/outvane/outvane/internal/protocol/availability"
)

// maxQueries is how many queries all pages together run at once.
const maxQueries = 2

type limitedQuerier struct {
	availability.Querier
	running chan struct{}
}

func limitQueries(q availability.Querier) limitedQuerier {
	return limitedQuerier{q, make(chan struct{}, maxQueries)}
}

func (l limitedQuerier) Query(ctx context.Context, text string, at time.Time) ([]availability.Series, error) {
	select {
	case l.running <- struct{}{}:
		defer func() { <-l.running }()
		return l.Querier.Query(ctx, text, at)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type storeQuerier struct{ store *builtin.Store }

func (q storeQuerier) Query(ctx context.Context, text string, at time.Time) (found []availability.Series, _ error) {
	query, err := q.store.Engine().NewInstantQuery(ctx, q.store, nil, text, at)
	if err != nil {
		return nil, err
	}
	defer query.Close()
	result := query.Exec(ctx)
	if _, tooMany := errors.AsType[promql.ErrTooManySamples](result.Err); tooMany {
		return nil, fmt.Errorf("%w: %w", availability.ErrOverLimit, result.Err)
	}
	switch value := result.Value.(type) {
	case promql.Vector:
		for _, s := range value {
			found = append(found, availability.Series{Labels: s.Metric.Map(), Points: []availability.Point{{Millis: s.T, Value: s.F}}})
		}
	case promql.Matrix:
		for _, s := range value {
			points := make([]availability.Point, len(s.Floats))
			for i, p := range s.Floats {
				points[i] = availability.Point{Millis: p.T, Value: p.F}
			}
			found = append(found, availability.Series{Labels: s.Metric.Map(), Points: points})
		}
	}
	return found, result.Err
}

// request resolves the range at the current time. It covers the whole fleet unless a device is named.
func (s *Source) request(r view.Range, device string) availability.Request {
	request := availability.Request{Fleet: s.o.Fleet, Now: time.Now().Truncate(time.Millisecond)}
	p := r.Period(request.Now)
	if request.Period = (availability.Period{Start: p.From, End: p.To}); device != "" {
		request.Devices = []string{device}
	}
	return request
}

func cacheKey(r view.Range, device string) string {
	return fmt.Sprintf("%q %d %d %q", r.Name, r.From.Unix(), r.To.Unix(), device)
}
