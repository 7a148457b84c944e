package remotewrite

import (
	"context"
	"fmt"
	"slices"

	"github.com/outvane/outvane/bridge/internal/history/series"
)

// maxPointRefusals bounds the search for refused points in one call of Write. It is enough to isolate two points in a full request.
const maxPointRefusals = 32

// Write implements [series.Writer].
func (s *Sink) Write(ctx context.Context, points []series.Point) error {
	w := pointWrite{delivery: delivery{fleet: s.fleet, post: func(body []byte) answer { return s.write(ctx, body) }}}
	// A receiver with no out-of-order window wants the oldest first.
	w.sendPoints(slices.SortedStableFunc(slices.Values(points), func(a, b series.Point) int { return a.Time.Compare(b.Time) }))
	switch {
	case w.outage != nil:
		return fmt.Errorf("%s: %s", w.outage.reason, w.outage.detail)
	case w.refusals > 0:
		return fmt.Errorf("%w: %s: %s", series.ErrRefused, w.refusal.reason, w.refusal.detail)
	}
	return nil
}

// A pointWrite is one call of Write. It bisects a refused request, so that one bad point does not lose the others.
type pointWrite struct {
	delivery
	halved   int
	refusals int
	refusal  answer
}

func (w *pointWrite) sendPoints(points []series.Point) {
	for len(points) > 0 && w.outage == nil {
		req, n := newRequest(), 0
		for ; n < len(points) && !req.full(); n++ {
			req.add(points[n])
		}
		switch a := w.postAndProbe(req); {
		case a.outcome == accepted:
			w.stored = true
		case a.outcome == unavailable:
		case n > 1 && (w.halved < maxPointRefusals || a.outcome == tooLarge):
			w.halved++
			w.sendPoints(points[:n/2])
			w.sendPoints(points[n/2 : n])
		default:
			w.refusals, w.refusal = w.refusals+1, a
		}
		points = points[n:]
	}
}
