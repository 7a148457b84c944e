package builtin

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

func event(device string, minutesAgo int, message string) history.Record {
	return history.Record{Device: device, Event: &topics.Event{Stamp: sample(device, minutesAgo).Stamp(), Type: topics.Rebooted, Message: message}}
}

func (r *rig) expectEvents(q EventQuery, want string) {
	r.t.Helper()
	q.To, q.Limit = cmp.Or(q.To, noon), cmp.Or(q.Limit, 100)
	events, more, err := r.Events(r.t.Context(), q)
	var got []string
	for _, e := range events {
		got = append(got, e.Message)
	}
	if more {
		got = append(got, "…")
	}
	if err != nil || strings.Join(got, " ") != want {
		r.t.Errorf("%+v: got %q (%v), want %q", q, got, err, want)
	}
}

func TestEventsAreListedByDeviceAndTime(t *testing.T) {
	r := open(t, Options{})
	twin := event("a", 5, "twin")
	twin.Event.Seq++
	records := []history.Record{event("a", 1, "a1"), event("b", 2, "b2"), event("a", 5, "a5"), twin, event("a", 60, "a60"), event("b", 9*day, "old")}
	for _, step := range []func(){func() {}, r.maintain, func() { r = r.killed(nil) }} {
		r.store(records...)
		records[0].Event.DelayMillis++
		step()
		r.expectEvents(EventQuery{}, "a1 b2 twin a5 a60 old")
		r.expectEvents(EventQuery{Device: "b"}, "b2 old")
		r.expectEvents(EventQuery{Device: ".*"}, "")
		r.expectEvents(EventQuery{Limit: 2}, "a1 b2 …")
		r.expectEvents(EventQuery{Limit: 5}, "a1 b2 twin a5 a60 …")
		r.expectEvents(EventQuery{From: noon.Add(-time.Hour), To: noon.Add(-2 * time.Minute), Limit: 4}, "b2 twin a5 a60")
	}
}

func TestAnEventIsKeptWholeAndOutOfQueries(t *testing.T) {
	r := open(t, Options{})
	record := event("a", 1, "\"}\n\x1b[2J <é> "+strings.Repeat("x", 70_000))
	record.Event.Type, record.Event.Condition = topics.ConditionChanged, &topics.Condition{Type: "Camera", Reason: "Gone", Message: "no /dev/video0"}
	r.store(record)
	events, _, err := r.Events(t.Context(), EventQuery{To: noon, Limit: 1})
	if want := []Event{{"a", *record.Event}}; err != nil || !reflect.DeepEqual(events, want) {
		t.Errorf("got %.200v, %v", events, err)
	}

	querier, err := r.Querier(0, noon.UnixMilli())
	check(t, err)
	defer querier.Close()
	if names, _, err := querier.LabelNames(t.Context(), nil); len(names) == 0 || slices.ContainsFunc(names, isEventLabel) {
		t.Errorf("the labels are %q (%v)", names, err)
	}
}
