package aclcheck

import (
	"slices"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
)

type outbox []mqtt.Message

func (o *outbox) Publish(m mqtt.Message) bool {
	*o = append(*o, m)
	return true
}

func TestEachMinuteGivesAResultOnlyOnEvidence(t *testing.T) {
	var results []bool
	var out outbox
	w, now := NewWatch("f", func(enforced bool) { results = append(results, enforced) }), time.Now()
	w.Connected(&out)
	// The broker drops the forbidden message, then neither, then both, and then the first again.
	for _, dropped := range []int{1, 0, 2, 1} {
		w.Tick(now)
		w.Tick(now.Add(period - time.Second))
		if len(out) != 2 || len(out[0].Payload) > 0 || out[0].Retained {
			t.Fatalf("one minute's messages are %+v", out)
		}
		for _, m := range out[dropped:] {
			if !w.Received(m) {
				t.Errorf("%s is left for the fleet", m.Topic)
			}
		}
		out, now = nil, now.Add(period)
	}
	if want := []bool{true, false, true}; !slices.Equal(results, want) {
		t.Errorf("got %v, want %v", results, want)
	}
}

func TestABrokerThatHangsUpIsSoonTriedOnlyDaily(t *testing.T) {
	var out outbox
	w, start, checks := NewWatch("f", func(bool) { t.Error("a hang-up gave a result") }), time.Now(), 0
	w.Connected(&out)
	for now := start; now.Sub(start) < 48*time.Hour; now = now.Add(10 * time.Second) {
		if w.Tick(now); len(out) > 0 {
			out, checks = nil, checks+1
			w.Disconnected(now)
			w.Connected(&out)
		}
	}
	if checks != 6 {
		t.Errorf("it hung up %d times in two days", checks)
	}
}
