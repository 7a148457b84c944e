package gather

import (
	"context"
	"slices"
	"time"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/protocol/availability"
)

// maxExplained is how many of a view's outages, the longest first, have their cause worked out. Each takes a few queries.
const maxExplained = 50

// historyWait is how long a page waits for history. The read goes on, for the page's next update.
// After 10 seconds, the page's script would say that it has lost the bridge.
const historyWait = 7 * time.Second

var causeWords = map[availability.Cause]string{
	availability.LinkDown: "The link was down", availability.BoxOff: "The device was off",
	availability.AgentStopped: "The agent was not running", availability.CauseUnknown: "The cause is not known",
}

// fromHistory reads from history through the cache. If there is no result, missing says why.
func fromHistory[T any](ctx context.Context, s *Source, c *cache[T], key string, read func(context.Context) (T, error)) (result T, missing string) {
	if s.history == nil {
		return result, s.o.NoHistory
	}
	result, err := c.get(ctx, key, read)
	switch {
	case err == nil:
		return result, ""
	case ctx.Err() != nil:
		return result, "History is still being read. If this stays, choose a shorter range."
	}
	return *new(T), unreadable(err)
}

func (s *Source) deviceHistory(ctx context.Context, name string, r view.Range, heartbeat time.Duration) view.History {
	ctx, cancel := context.WithTimeout(ctx, historyWait)
	defer cancel()
	h, missing := fromHistory(ctx, s, s.historyCache, cacheKey(r, name), func(ctx context.Context) (view.History, error) {
		return s.readHistory(ctx, s.request(r, name), heartbeat)
	})
	if missing != "" {
		p := r.Period(time.Now())
		return view.History{From: p.From, To: p.To, Missing: missing}
	}
	return h
}

func (s *Source) readHistory(ctx context.Context, r availability.Request, heartbeat time.Duration) (view.History, error) {
	h := view.History{From: r.Period.Start, To: r.Period.End}
	found, err := availability.Read(ctx, s.history, r)
	if err != nil {
		return h, err
	}
	if _, err := availability.Explain(ctx, s.history, r, found, maxExplained); err != nil {
		return h, err
	}
	d := &availability.Device{}
	if len(found) > 0 {
		d = found[0]
	}
	// A link that flaps for a year must not make a page of megabytes.
	longest := slices.SortedStableFunc(slices.Values(d.Outages), func(a, b availability.Outage) int { return int((b.Down - a.Down).Milliseconds()) })
	longest, _ = first(longest, view.MaxPoints)
	slices.SortFunc(longest, func(a, b availability.Outage) int { return a.Start.Compare(b.Start) })
	for _, o := range longest {
		h.Outages = append(h.Outages, view.Outage{Period: view.Period{From: o.Start, To: o.End}, Open: o.Open, Cause: causeWords[o.Cause()], Evidence: o.Evidence})
	}
	h.Unknown = unjudged(r.Period, d.Spans)
	events, err := s.readEvents(ctx, r, found, view.PageSize)
	if err != nil {
		return h, err
	}
	h.Events = events.events
	if h.Charts, h.MoreCharts, err = readCharts(ctx, s.history, r, heartbeat); err == nil && len(h.Charts) == 0 {
		h.Missing = "History has no sample of this device in this range. Choose a longer one. What waits on the device comes when its link is back."
	}
	return h, err
}

// unjudged returns the gaps between the spans. It merges gaps that are too close for a chart to show apart, which bounds their number.
func unjudged(p availability.Period, spans []availability.Span) (all []view.Period) {
	judgedTo := p.Start
	for _, span := range append(spans, availability.Span{Period: availability.Period{Start: p.End, End: p.End}}) {
		switch last := len(all) - 1; {
		case !span.Start.After(judgedTo):
		case last >= 0 && judgedTo.Sub(all[last].To) < p.Duration()/view.MaxPoints:
			all[last].To = span.Start
		default:
			all = append(all, view.Period{From: judgedTo, To: span.Start})
		}
		judgedTo = span.End
	}
	return all
}
