package fleet

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

type recording []mqtt.Message

func (r *recording) Publish(m mqtt.Message) bool {
	*r = append(*r, m)
	return true
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkSample takes live samples from a fleet, up to their acks. It also gives the heap that a device keeps.
func BenchmarkSample(b *testing.B) {
	const devices = 3000
	r := newRig(b)
	r.now = time.Now()
	r.StartAssigning()
	var said recording
	for i := range devices {
		d, err := simulate.New(simulate.Options{
			Fleet: "default", Name: "sim-" + strconv.Itoa(i), Interval: 10 * time.Second, Board: simulate.Boards[i%len(simulate.Boards)],
			Labels: map[string]string{"site": fmt.Sprint(i % 10)},
		})
		if err != nil {
			b.Fatal(err)
		}
		d.Will()
		d.Connected(&said)
		d.TakeSample()
	}
	for i := range said {
		said[i].Retained, said[i].OnPuback = false, nil
	}
	var samples []mqtt.Message
	before := liveHeap()
	for _, m := range said {
		r.Received(m)
	}
	r.out = nil
	kept := liveHeap() - before
	for _, m := range said {
		if topic, _ := topics.Parse(m.Topic); topic.Kind == topics.KindSample {
			samples = append(samples, m)
		}
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i%devices == 0 {
			for _, d := range r.devices {
				d.Tracker, d.rateLimiter = liveness.NewTracker(), rateLimiter{} // or the sample would not be the newest
				d.Liveness = Online
			}
		}
		r.out = r.out[:0]
		r.Received(samples[i%devices])
	}
	equal(b, "acks of the last sample", len(r.out), 1)
	b.ReportMetric(kept/devices, "heap-B/device")
}
