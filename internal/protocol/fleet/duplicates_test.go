package fleet

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

// connect is join by an agent that can be told apart, and that has a report.
func (r *rig) connect(run string) {
	r.run = run
	r.say(topics.KindPresence, r.presence(topics.Connected, run))
	r.digests.State = r.say(topics.KindState, encode(topics.State{HeartbeatSeconds: 10, AgentVersion: run}))
	r.say(topics.KindReport, report(run, topics.ReportBody{}))
	r.sample()
}

// acked counts the records that acks list as stored and as to retry, and forgets all that was sent.
func (r *rig) acked() (acked [2]int) {
	for _, m := range r.out {
		var ack topics.Ack
		if m.Topic == r.topic(topics.KindAck) && json.Unmarshal(m.Payload, &ack) == nil {
			acked[0], acked[1] = acked[0]+len(ack.Stored), acked[1]+len(ack.Retry)
		}
	}
	r.out = nil
	return acked
}

func TestTwoAgentsWithOneNameAreNeverMixed(t *testing.T) {
	r := newRig(t)
	r.connect("a")
	equal(t, "stored and to retry", r.acked(), [2]int{1, 0})
	for _, run := range []string{"b", "a", "b", "a", "b"} {
		r.connect(run)
		r.pass(time.Second)
		if d := r.view(); d.State.AgentVersion != "a" || d.Sample != nil && d.Sample.RunID != "a" || len(r.holding("b").Reports) > 0 {
			t.Fatalf("the second agent shows in %+v", d)
		}
	}
	equal(t, "duplicate", r.view().Duplicate, true)
	equal(t, "sample", r.view().Sample, nil)
	equal(t, "reports are complete", r.holding("a").Complete, false)
	equal(t, "reports are settled", r.holding("a").Settled, true)
	equal(t, "stored and to retry", r.acked(), [2]int{0, 4})
	r.say(topics.KindBacklog, []byte("x"))
	equal(t, "answers to a batch", r.take(topics.KindAck), 1)

	r.beat(80 * time.Second)
	equal(t, "duplicate", r.view().Duplicate, true)
	r.beat(10 * time.Second)
	equal(t, "duplicate once one has gone", r.view().Duplicate, false)
	equal(t, "the state of the one that has gone", r.view().State, nil)
	equal(t, "asked for the state", r.take(topics.KindResync) > 0, true)
}

func TestARestartAfterACrashIsNoDuplicate(t *testing.T) {
	r := newRig(t)
	r.pass(time.Second)
	for _, run := range []string{"a", "b", "c"} {
		r.connect(run)
	}
	r.say(topics.KindPresence, r.presence(topics.LinkLost, "c"))
	r.pass(liveness.WillGrace)
	equal(t, "duplicate", r.view().Duplicate, false)
	equal(t, "state", r.view().State.AgentVersion, "c")
	equal(t, "stored and to retry", r.acked(), [2]int{3, 0})
	r.turns(Lost, 0)
}

func TestANewBridgeRemembersADuplicate(t *testing.T) {
	r := newRig(t)
	r.Expect(r.device, 10*time.Second, Pending)
	r.Restore(map[string]SavedStatus{r.device: {Duplicate: true}})
	r.connect("b")
	equal(t, "state", r.view().State, nil)
	equal(t, "stored and to retry", r.acked(), [2]int{0, 1})
}
