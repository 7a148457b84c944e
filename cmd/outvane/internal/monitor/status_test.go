package monitor

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

// rig is a fleet with a link, on a fake clock. Its devices have a heartbeat of two seconds.
type rig struct {
	*Fleet
	t            *testing.T
	seq          uint64
	pingAnswered time.Time
}

const timeout = 6 * time.Second

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Fleet: NewFleet(nil), t: t}
		r.LinkUp()
		test(r)
	})
}

func send[P topics.Payload](r *rig, device string, kind topics.Kind, retained bool, payload P) {
	encoded, err := topics.Encode(payload)
	if err != nil {
		r.t.Fatal(err)
	}
	r.raw(device, kind, retained, string(encoded))
}

func (r *rig) raw(device string, kind topics.Kind, retained bool, payload string) {
	r.Received(mqtt.Message{Topic: topics.Topic{Fleet: "f", Device: device, Kind: kind}.String(), Payload: []byte(payload), Retained: retained})
}

func presence(reason topics.PresenceReason, connection string) topics.Presence {
	return topics.Presence{Online: reason == topics.Connected, Reason: reason, ConnectionID: connection, RunID: "run"}
}

func state(conditions ...topics.Condition) topics.State {
	if len(conditions) == 0 {
		conditions = []topics.Condition{{Type: topics.Ready, Status: true, Reason: topics.EdgeReady}}
	}
	return topics.State{AgentVersion: "1", HeartbeatSeconds: 2, Conditions: conditions}
}

// retain is what a new subscriber is told of a device.
func (r *rig) retain(device string, reason topics.PresenceReason) {
	send(r, device, topics.KindState, true, state())
	send(r, device, topics.KindPresence, true, presence(reason, "c1"))
}

func (r *rig) sample(device string, pending uint64) {
	r.seq++
	send(r, device, topics.KindSample, false, topics.Sample{
		Stamp: topics.Stamp{RunID: "run", Seq: r.seq}, Buffer: topics.BufferCounts{Produced: pending, Pending: pending},
	})
}

func (r *rig) join(devices ...string) {
	for _, device := range devices {
		r.retain(device, topics.Connected)
		r.sample(device, 0)
	}
}

// pass lets time go by, while the given devices keep speaking.
func (r *rig) pass(d time.Duration, speaking ...string) {
	for range d / tickPeriod {
		time.Sleep(tickPeriod)
		for _, device := range speaking {
			r.sample(device, 0)
		}
		r.Tick(r.pingAnswered)
	}
}

func (r *rig) expect(device string, want Status) Detail {
	r.t.Helper()
	d, _ := r.Detail(device)
	if d.Status != want {
		r.t.Fatalf("%s is %q (%s), want %q", device, d.Status, d.Reason, want)
	}
	return d
}

func TestRetainedOnlineIsOnlyAHint(t *testing.T) {
	withRig(t, func(r *rig) {
		r.retain("ghost", topics.Connected)
		r.retain("real", topics.Connected)
		r.retain("broke", topics.LinkLost)
		r.retain("stopped", topics.Stopped)
		r.expect("real", Waiting)
		r.expect("broke", Lost)
		r.expect("stopped", Stopped)
		r.pass(timeout, "real")
		r.expect("ghost", Waiting)
		if r.settled() {
			t.Error("settled with a device still awaited")
		}
		r.pass(time.Second, "real", "broke")
		r.expect("ghost", Lost)
		r.expect("broke", Ready)
		if d := r.expect("real", Ready); !d.Since.IsZero() || !r.settled() {
			t.Errorf("since %v, settled %t: want no time that was not seen, and settled", d.Since, r.settled())
		}

		r.LinkDown(errors.New("cut"))
		r.LinkUp()
		r.retain("ghost", topics.Connected)
		r.expect("ghost", Lost)
	})
}

func TestSilenceCountsOnlyOnceTheLinkIsVerified(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("alone")
		r.pass(timeout + time.Second)
		r.expect("alone", Unknown)
		r.pass(time.Minute)
		r.expect("alone", Unknown)
		r.pingAnswered = time.Now()
		r.pass(2 * tickPeriod)
		r.expect("alone", Lost)
	})
}

func TestMessagesHeldUpTogetherAllCount(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("a", "b")
		r.pass(2 * timeout)
		r.pass(tickPeriod, "a")
		r.expect("b", Unknown)
		r.pass(tickPeriod, "a", "b")
		if d := r.expect("b", Ready); !d.Since.IsZero() {
			t.Error("Unknown counted as a change")
		}
	})
}

func TestASuspendedViewerCallsNobodyLost(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("a", "b")
		time.Sleep(time.Hour)
		r.pass(time.Second, "a")
		r.expect("b", Unknown)
		r.pass(timeout, "a")
		r.expect("b", Lost)
	})
}

func TestABrokerRestartCallsNobodyLost(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("back", "gone", "other")
		send(r, "back", topics.KindPresence, false, presence(topics.LinkLost, "c1"))
		r.LinkDown(errors.New("closed"))
		r.pass(time.Hour)
		r.expect("back", Unknown)

		r.LinkUp()
		r.retain("back", topics.LinkLost)
		r.retain("gone", topics.LinkLost)
		r.pass(liveness.ReconnectGrace+timeout, "other")
		r.expect("back", Unknown)
		r.pass(time.Second, "other", "back")
		r.expect("back", Ready)
		r.expect("gone", Lost)
	})
}

func TestWillsAndGoodbyes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("broke", "blinked", "replaced", "stopped")
		send(r, "broke", topics.KindPresence, false, presence(topics.LinkLost, "c1"))
		send(r, "blinked", topics.KindPresence, false, presence(topics.LinkLost, "c1"))
		send(r, "blinked", topics.KindPresence, false, presence(topics.Connected, "c2"))
		send(r, "replaced", topics.KindPresence, false, presence(topics.LinkLost, "c0"))
		send(r, "stopped", topics.KindPresence, false, presence(topics.Stopped, "c1"))
		r.sample("stopped", 0)
		r.pass(liveness.WillGrace + tickPeriod)
		r.expect("broke", Lost)
		r.expect("blinked", Ready)
		r.expect("replaced", Ready)
		r.expect("stopped", Stopped)

		send(r, "stopped", topics.KindPresence, false, presence(topics.Connected, "c2"))
		r.expect("stopped", Waiting)
		r.sample("stopped", 0)
		r.expect("stopped", Ready)
		r.raw("stopped", topics.KindPresence, false, "")
		r.raw("stopped", topics.KindState, false, "")
		r.expect("stopped", "")
	})
}

func TestReadyComesFromTheDevice(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("a")
		send(r, "a", topics.KindState, false, state(
			topics.Condition{Type: topics.Ready, Reason: topics.EdgeNotReady, Message: "camera: no answer"},
			topics.Condition{Type: "Camera", Reason: "Failed", Check: true},
			topics.Condition{Type: topics.DiskPressure, Reason: "Fine"}))
		if d := r.expect("a", NotReady); d.Reason != "camera: no answer" || len(d.Problems) != 1 || d.Problems[0] != "Camera" || d.Since.IsZero() {
			t.Errorf("got %+v", d.Device)
		}
	})
}

func TestDrainFollowsTheSamples(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("a")
		for _, step := range []struct {
			pending, peak uint64
			remaining     time.Duration
		}{{inFlight, 0, 0}, {90, 90, 0}, {100, 100, 0}, {75, 100, 3 * time.Second}, {1, 100, 0}, {0, 100, 0}, {10, 10, 0}} {
			time.Sleep(time.Second)
			r.sample("a", step.pending)
			if d := r.expect("a", Ready).Drain; d.Peak != step.peak || d.Remaining() != step.remaining || d.Active() != (step.pending > inFlight) {
				t.Errorf("at %d pending: %+v, with %v remaining", step.pending, d, d.Remaining())
			}
		}
		r.seq += 5
		r.sample("a", 5)
		if r.expect("a", Ready).Drain.Active() {
			t.Error("records that wait for the send interval count as a backlog")
		}
	})
}

func TestOnlyAStateThatSaysSoIsReady(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("a")
		send(r, "a", topics.KindState, false, state(topics.Condition{Type: topics.ThermalPressure, Status: true, Unknown: true, Reason: topics.ReadingMissing}))
		if d := r.expect("a", NotReady); len(d.Problems) != 1 || d.Problems[0] != "ThermalPressure?" {
			t.Errorf("problems = %v", d.Problems)
		}
	})
}

func TestTwoAgentsWithOneNameShowNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.join("a")
		send(r, "a", topics.KindSample, false, topics.Sample{Stamp: topics.Stamp{RunID: "twin", Seq: 1}})
		r.pass(time.Minute, "a")
		if d := r.expect("a", NotReady); d.Sample != nil || d.State != nil || len(d.History) > 0 || !r.settled() {
			t.Errorf("got %+v", d)
		}
		r.pass(time.Second, "a")
		if d := r.expect("a", Ready); d.Sample == nil || len(d.Problems) > 0 {
			t.Errorf("once one is left: %+v", d)
		}
	})
}
