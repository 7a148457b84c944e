package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"

	"github.com/outvane/outvane/topics"
)

// An event is kept whole as a series of one point, with its JSON in a label. So it shares
// the sync, the retention, the limits and the backup of all other history. It has no name
// and no label "device", so that no query for a device's readings matches it.
const (
	eventLabel       = "__event__"
	eventDeviceLabel = "__event_device__"
)

func isEventLabel(name string) bool { return name == eventLabel || name == eventDeviceLabel }

func eventPoint(device string, event topics.Event) (point, error) {
	event.DelayMillis = 0 // it differs for each transmission, and a resent event must give the same series
	event.Time = event.Time.UTC()
	text, err := json.Marshal(event)
	return point{series: labels.FromStrings(eventLabel, string(text), eventDeviceLabel, device), millis: event.Time.UnixMilli(), value: 1}, err
}

// Event is one device's event.
type Event struct {
	Device string `json:"device"`
	topics.Event
}

// EventQuery picks the newest events from From to To, inclusive.
type EventQuery struct {
	Device   string // empty for all
	From, To time.Time
	Limit    int
}

// Events returns the newest first, and says whether the limit left any out.
func (s *Store) Events(ctx context.Context, q EventQuery) (events []Event, more bool, err error) {
	from := max(q.From.UnixMilli(), 0)
	q.To = time.UnixMilli(min(q.To.UnixMilli(), s.o.Now().Add(topics.MaxClockSkew).UnixMilli()))
	// The newest events usually fill the limit, so it reads backwards in windows that double.
	for to, step := q.To.UnixMilli(), BlockRange.Milliseconds(); to >= from && len(events) <= q.Limit; to, step = to-step, step*2 {
		if events, err = s.appendEvents(ctx, events, q, max(from, to-step+1), to); err != nil {
			return nil, false, err
		}
	}
	return events[:min(len(events), q.Limit)], len(events) > q.Limit, nil
}

// appendEvents adds a period's events, and keeps the newest q.Limit+1, so that the caller can tell whether there are more.
func (s *Store) appendEvents(ctx context.Context, events []Event, q EventQuery, from, to int64) ([]Event, error) {
	querier, err := s.rawQuerier(ctx, from, to)
	if err != nil {
		return nil, err
	}
	defer querier.Close()
	matcher := labels.MustNewMatcher(labels.MatchEqual, eventDeviceLabel, q.Device)
	if q.Device == "" {
		matcher = labels.MustNewMatcher(labels.MatchNotEqual, eventDeviceLabel, "")
	}
	trim := func() {
		slices.SortFunc(events, func(a, b Event) int {
			return cmp.Or(b.Time.Compare(a.Time), strings.Compare(a.Device, b.Device), cmp.Compare(b.Seq, a.Seq))
		})
		events = events[:min(len(events), q.Limit+1)]
	}
	set := querier.Select(ctx, false, &storage.SelectHints{Start: from, End: to, Func: "series"}, matcher)
	for set.Next() && ctx.Err() == nil {
		series := set.At().Labels()
		event := Event{Device: series.Get(eventDeviceLabel)}
		if json.Unmarshal([]byte(series.Get(eventLabel)), &event.Event) != nil {
			continue
		}
		if millis := event.Time.UnixMilli(); from <= millis && millis <= to {
			events = append(events, event)
		}
		if len(events) > 2*q.Limit+2 {
			trim()
		}
	}
	trim()
	return events, cmp.Or(set.Err(), ctx.Err())
}
