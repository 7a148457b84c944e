package rollout

import (
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
)

func TestEachKindOfFailureHaltsTheFirstWave(t *testing.T) {
	for reason, spoil := range map[string]func(*rig, *box){
		"Failed":   func(r *rig, _ *box) { r.breaks(fails) },
		"Reverted": func(r *rig, _ *box) { r.breaks(Health{Failure: v1alpha1.FaultReverted}) },
		"TimedOut": func(r *rig, _ *box) { r.breaks(Health{}) },
		"WentDark": func(r *rig, b *box) {
			b.silent = true // for longer than the soak
			r.run(time.Minute)
			b.link = Offline
		},
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t, 4, `{waves: [1], soak: 10s, maxFailures: 2}`)
			r.edit("")
			r.run(5 * time.Second)
			spoil(r, r.boxes[r.on(2)[0]])
			r.until(halted)
			r.restart()
			r.run(time.Minute)
			r.want("Halted, 3 waiting, 1 failed, " + reason)
			r.wantOn(2, 1)
		})
	}
}

func TestADeviceThatFlapsDoesNotHoldItsWaveForEver(t *testing.T) {
	r := newRig(t, 2, `{soak: 1m}`)
	r.edit("")
	for range maxRelapses {
		r.run(30 * time.Second)
		b := r.boxes[r.on(2)[0]]
		b.link = Offline
		r.step()
		b.link = Online
	}
	r.want("Halted, 1 waiting, 1 failed, TimedOut")
}

func TestFailuresWithinTheLimitHoldNothingUp(t *testing.T) {
	r := newRig(t, 6, `{waves: [3], soak: 5s, maxFailures: 1, first: {matchLabels: {site: "0"}}}`)
	r.edit("")
	for _, name := range []string{"d0", "d1"} {
		r.boxes[name].react = func(int64) Health { return fails }
	}
	r.until(halted)
	r.want("Halted, 4 updated, 2 failed, Failed, Failed")
	r.Policy = policy(`{waves: [3], soak: 5s, maxFailures: 34%}`)
	r.until(complete)
	if s := r.last.Status; s.Revision != 2 || s.MaxFailures != 2 {
		t.Errorf("got %+v", s)
	}
}

func TestTheTimeoutCoversALongHeartbeat(t *testing.T) {
	r := newRig(t, 1, `{timeout: 1m}`)
	r.boxes["d0"].heartbeat = time.Minute
	r.edit("")
	r.breaks(Health{})
	if took := r.until(halted); took.Truncate(time.Minute) != 3*time.Minute {
		t.Errorf("it halted after %v", took)
	}
}

func TestABridgeThatIsCutOffJudgesNobodyAndCountsNoSoak(t *testing.T) {
	r := newRig(t, 3, `{waves: [1, 2], soak: 1m}`)
	r.edit("")
	r.run(30 * time.Second)
	r.BrokerUnreachable = true
	for _, b := range r.boxes {
		b.link = Unreachable
	}
	r.run(time.Hour)
	r.BrokerUnreachable, r.boxes[r.on(2)[0]].link = false, Online
	r.run(20 * time.Second)
	if s := r.last.Status; s.Failed > 0 || s.Waves[0].CompletionTime != nil {
		t.Fatalf("got %+v", s)
	}
	r.run(time.Minute) // and those that it has yet to hear again are not taken for offline
	r.want("Progressing, 1 updated, 2 offline")
}

func TestRestartsRepeatLittleOfALongSoak(t *testing.T) {
	r := newRig(t, 2, `{waves: [1], soak: 1h}`)
	r.edit("")
	for minute := range 65 {
		if minute == 59 {
			r.wantOn(2, 1)
		}
		if r.run(time.Minute); minute%10 == 0 {
			r.restart()
		}
	}
	r.wantOn(2, 2)
}
