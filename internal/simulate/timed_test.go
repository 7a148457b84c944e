package simulate

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

type nowhere struct{}

func (nowhere) Publish(mqtt.Message) bool { return true }

func TestEachLiveSampleIsTimedOrMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet, err := NewFleet(t.Context(), FleetOptions{Devices: 1, Options: Options{Fleet: "f", Name: "d", Interval: time.Second}})
		if err != nil {
			t.Fatal(err)
		}
		m := fleet.devices[0]
		m.Connected(nowhere{})
		only := func(seq uint64) []topics.Range { return topics.AppendRange(nil, m.Status().RunID, seq) }
		answerAfter := func(delay time.Duration, ack topics.Ack) {
			m.TakeSample()
			time.Sleep(delay)
			payload, _ := topics.Encode(ack)
			m.Received(mqtt.Message{Topic: topics.Topic{Fleet: "f", Device: m.Name(), Kind: topics.KindAck}.String(), Payload: payload})
		}
		answerAfter(40*time.Millisecond, topics.Ack{Stored: only(1)})
		answerAfter(0, topics.Ack{Retry: only(2)})
		answerAfter(time.Minute, topics.Ack{Stored: only(3)})
		m.TakeSample()
		m.Disconnected(io.EOF)

		got := fleet.Stats()
		if got.Produced != 4 || got.Acked != 2 || got.Pending != 2 || got.Missed != 3 || got.Connected != 0 || got.LinkError != "EOF" {
			t.Errorf("%d produced, %d acked, %d pending, %d missed, %d connected, trouble %q", got.Produced, got.Acked, got.Pending, got.Missed, got.Connected, got.LinkError)
		}
		if took := got.Latency.Quantile(1); got.Latency.Count() != 1 || took.Truncate(time.Millisecond) != 40*time.Millisecond {
			t.Errorf("%d were timed, at %v", got.Latency.Count(), took)
		}
	})
}

func TestQuantilesAreWithinTwoPercent(t *testing.T) {
	var watch sharedHistogram
	watch.observe(0)
	watch.observe(24 * time.Hour)
	earlier := watch.read()
	for i := range 1000 {
		watch.observe(time.Duration(i+1) * time.Millisecond)
	}
	for q, want := range map[float64]time.Duration{0: time.Millisecond, 0.5: 500 * time.Millisecond, 0.99: 990 * time.Millisecond, 1: time.Second} {
		if got := watch.read().Since(earlier).Quantile(q); got < want || got > want+want/50 {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
}
