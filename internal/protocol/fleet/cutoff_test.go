package fleet

import (
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

func (r *rig) cutOff() bool {
	_, cutOff := r.Verified()
	return cutOff
}

// flap breaks the path for ten seconds, and mends it for the given time.
func (r *rig) flap(up time.Duration) {
	r.Disconnected(nil)
	r.pass(10 * time.Second)
	r.Connected(r)
	r.pass(up)
}

func TestTwoMinutesUnableToJudgeForAnyCause(t *testing.T) {
	for cause, tenSeconds := range map[Cause]func(*rig){
		NoConnection: func(r *rig) { r.Disconnected(nil); r.pass(10 * time.Second) },
		ProbesLost:   func(r *rig) { r.probesLost = true; r.beat(10 * time.Second) },
		ProbesLate:   func(r *rig) { r.lag = 14; r.beat(10 * time.Second) },
		PathFlaps: func(r *rig) {
			r.Connected(r)
			r.pass(2 * time.Second)
			r.sample()
			r.Disconnected(nil)
			r.pass(8 * time.Second)
		},
	} {
		t.Run(string(cause), func(t *testing.T) {
			r := newRig(t).join()
			r.beat(time.Minute)
			for range 12 {
				tenSeconds(r)
			}
			equal(t, "cut off within two minutes", r.cutOff(), false)
			equal(t, "liveness within two minutes", r.view().Liveness, Online)
			tenSeconds(r)
			sights := r.sights
			for range 30 {
				if d := r.view(); !r.cutOff() || !r.CanAggregate() || d.Liveness != Unreachable || d.Cause != cause || d.Sample != nil {
					t.Fatalf("at %v: cut off is %t, and the device %+v", r.now, r.cutOff(), d)
				}
				tenSeconds(r)
			}
			equal(t, "cause", r.CutOffCause(), string(cause))

			r.probesLost, r.lag = false, 0
			r.Connected(r)
			r.beat(10 * time.Second)
			equal(t, "cut off once the path is steady", r.cutOff(), false)
			equal(t, "liveness once the path is steady", r.view().Liveness, Online)
			equal(t, "watchers were told", r.sights > sights, true)
		})
	}
}

func TestADeviceThatStaysAwayAfterACutOffIsLost(t *testing.T) {
	r := newRig(t).join()
	r.beat(10 * time.Second)
	r.Disconnected(nil)
	r.turns(Unreachable, CutOffAfter)
	r.Connected(r)
	r.pass(TickPeriod)
	r.turns(Lost, 30*time.Second+liveness.ReconnectGrace)
}

func TestAPathThatFlapsKeepsNoDeadDeviceAlive(t *testing.T) {
	r := newRig(t).join()
	r.beat(time.Minute)
	died := r.now
	for r.now.Sub(died) <= 30*time.Second+CutOffAfter {
		r.flap(20 * time.Second)
		if asOf, _ := r.Verified(); r.view().Liveness == Online && (asOf.Sub(died) > 30*time.Second || r.view().Verified.After(died)) {
			t.Fatalf("it died at %v, and is verified at %v, and the fleet at %v", died, r.view().Verified, asOf)
		}
	}
	equal(t, "liveness", r.view().Liveness, Unreachable)
	equal(t, "cause", r.view().Cause, PathFlaps)
}

func TestARestartDoesNotStartTheWaitAnew(t *testing.T) {
	restarted := func(evidenceAge time.Duration) *rig {
		r := newUnconnectedRig(t)
		r.Expect(r.device, 10*time.Second, Pending)
		r.Restore(map[string]SavedStatus{r.device: {Verified: r.now.Add(-evidenceAge)}})
		if asOf, _ := r.Verified(); !asOf.IsZero() || !r.view().Verified.IsZero() {
			t.Errorf("a bridge that has heard nothing has verified %v", asOf)
		}
		return r
	}
	restarted(90*time.Second).turns(Unreachable, 30*time.Second)
	restarted(time.Hour).turns(Unreachable, maxProbeGap)
	restarted(-time.Hour).turns(Unreachable, CutOffAfter) // the earlier bridge's clock was ahead

	// With a broker, only a device that misses its heartbeat is doubted.
	r := restarted(time.Hour)
	r.Connected(r)
	r.pass(TickPeriod)
	r.turns(Unreachable, 10*time.Second+liveness.ReconnectGrace)
	equal(t, "cause", r.view().Cause, Restarted)
	equal(t, "cut off", r.cutOff(), false)

	r = restarted(time.Minute)
	r.Connected(r)
	r.pass(TickPeriod)
	r.turns(Lost, 30*time.Second+liveness.ReconnectGrace)
}

func TestAStateThatNeverArrivesIsNoEvidence(t *testing.T) {
	r := newRig(t).join()
	r.beat(time.Minute)
	r.pass(time.Second)
	confirmed := r.view().Verified
	r.digests.State = r.say(topics.KindState, []byte(`{"heartbeatSeconds": -1}`))
	r.beat(CutOffAfter)
	equal(t, "verified", r.view().Verified, confirmed)
	equal(t, "outdated", r.view().StateOutdated, false)
	r.beat(20 * time.Second)
	equal(t, "outdated after two minutes", r.view().StateOutdated, true)
	r.join()
	equal(t, "outdated after a good state", r.view().StateOutdated, false)
}
