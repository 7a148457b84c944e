package monitor

import (
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

func TestABriefHeartbeatGetsItsReadingsFromItsBatchAndFromNoOther(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("a")
		whole := func(seq uint64) *topics.Sample {
			return &topics.Sample{Stamp: topics.Stamp{RunID: "run", Seq: seq}, Readings: topics.Readings{Load: &topics.Load{Avg1: 1}}}
		}
		batch := func(seq uint64) {
			line, _ := topics.Encode(*whole(seq))
			r.raw("a", topics.KindBacklog, false, string(topics.PackColumns(append(line, '\n'))))
		}
		shows := func(when string, seq uint64, load bool) {
			t.Helper()
			if s := r.expect("a", Ready).Sample; s.Seq != seq || (s.Load != nil) != load {
				t.Errorf("%s, it shows %+v", when, s)
			}
		}
		batch(9)
		shows("after a batch with no heartbeat", 1, false)
		send(r, "a", topics.KindSample, false, whole(10).Briefly())
		batch(10)
		shows("after the heartbeat's batch", 10, true)

		send(r, "a", topics.KindSample, false, whole(20).Briefly())
		r.pass(batchWait + time.Second)
		shows("with no batch", 20, false)
		batch(20)
		shows("after a slow batch", 20, true)

		send(r, "a", topics.KindSample, false, whole(30).Briefly())
		batch(25)
		shows("after another batch", 30, false)
	})
}

func TestABriefHeartbeatDoesNotOutlastItsConnection(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("a")
		send(r, "a", topics.KindSample, false, topics.Sample{Stamp: topics.Stamp{RunID: "run", Seq: 10}, Brief: true})
		send(r, "a", topics.KindPresence, false, topics.Presence{Online: true, Reason: topics.Connected, RunID: "run", ConnectionID: "next"})
		r.pass(batchWait + time.Second)
		if s := r.expect("a", Ready).Sample; s != nil {
			t.Errorf("it shows %+v", s)
		}
	})
}
