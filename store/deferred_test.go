package store

import (
	"slices"
	"testing"

	"github.com/outvane/outvane/topics"
)

func TestDeferredRecordsArePassedOverAndKept(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{})
		appendSamples(s, "a", 1, 10, 20)
		appendSamples(s, "b", 1, 10, 20)
		must(t, s.Commit())
		appendSamples(s, "b", 11, 20, 20)

		s.Ack(from("a", 3, 4))
		s.Defer(slices.Concat(from("b", 9, 99), from("a", 1, 2), from("a", 5, 6), from("a", 8, 8), from("other", 1, 5)))
		appendSamples(s, "b", 21, 21, 20)
		equal(t, "deferred", s.Deferred(), slices.Concat(from("a", 1, 6), from("a", 8, 8), from("b", 9, 20)))
		var passed []topics.Range
		for r := range s.Pending() {
			passed = topics.AppendRange(passed, r.RunID, r.Seq)
		}
		equal(t, "not deferred", passed, slices.Concat(from("a", 7, 7), from("a", 9, 10), from("b", 1, 8), from("b", 21, 21)))
		equal(t, "found on request", len(slices.Collect(s.PendingIn(s.Deferred()))), 17)

		s.DeferAll()
		equal(t, "left", len(slices.Collect(s.Pending())), 0)
		must(t, s.Commit())
		s.Resume(s.Deferred())
		equal(t, "pending", len(pending(t, s)), 29)
		equal(t, "dropped", balanced(t, s).Dropped, 0)
	})
}

func TestAFullBufferThinsDeferredSamplesFirst(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{MaxBytes: 100_000})
		s.Append(Record{RunID: "a", Seq: 1, Event: true, Payload: []byte("event")})
		appendSamples(s, "a", 2, 90, 1000)
		s.DeferAll()
		for seq := uint64(91); seq <= 170; seq++ {
			appendSamples(s, "a", seq, seq, 1000)
			must(t, s.Commit())
		}
		equal(t, "newer samples", len(slices.Collect(s.Pending())), 80)
		equal(t, "the deferred event is kept", s.Holds(from("a", 1, 1)), true)
		equal(t, "thinned", balanced(t, s).DroppedBy[topics.DropBufferFull] > 60, true)
	})
}
