package remote

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/kinds"
)

const (
	own    = 10 * time.Second
	slower = `{"interval": "20s"}`
)

func TestWithNoEdgeConfigNothingIsDone(t *testing.T) {
	r := newRig(t)
	r.pass(time.Hour)
	if r.next != (Next{}) || r.disk.writes != 0 || r.States() != nil || r.Settings() != r.local.Own() {
		t.Errorf("next %+v, %d writes, states %v", r.next, r.disk.writes, r.States())
	}
}

func TestAGoodChangeIsKeptAndItsDeletionUndoesIt(t *testing.T) {
	r := newRig(t)
	r.assign("a", 1, 0, slower)
	r.want("a", "Pending wanted 1 running 0 failed 0", own)
	r.pass(5 * time.Second)
	r.want("a", "Pending wanted 1 running 1 failed 0", 20*time.Second)
	r.pass(20 * time.Second)
	r.want("a", "Ready wanted 1 running 1 failed 0", 20*time.Second)

	r.offline = true
	r.restart()
	r.pass(24 * time.Hour)
	r.want("a", "Ready wanted 1 running 1 failed 0", 20*time.Second)
	if r.next != (Next{}) || r.disk.writes != 2 {
		t.Errorf("next %+v after %d writes", r.next, r.disk.writes)
	}
	r.assign("a", 2, 0, slower) // as after a change of the selector
	r.want("a", "Ready wanted 2 running 2 failed 0", 20*time.Second)

	r.offline = false
	r.unassign("a")
	r.pass(time.Minute)
	if r.restart(); r.States() != nil || r.Settings().Interval != own {
		t.Errorf("after the deletion: %v", r.States())
	}
}

func TestABadChangeIsGivenUpAndHoldsNoOtherBack(t *testing.T) {
	for units, bad := range map[string]string{"[cut]": cutsLink, "[crash]": crashes} {
		r := newRig(t)
		r.assign("a", 1, 9, slower)
		r.pass(time.Minute)
		r.assign("a", 2, 9, bad)
		r.assign("b", 1, 0, `{"logLevel": "warn"}`)
		r.pass(10 * time.Minute)
		r.restart()
		r.pass(48 * time.Hour)
		r.want("a", "Failed wanted 2 running 1 failed 2 reverted", 20*time.Second)
		r.want("b", "Ready wanted 1 running 1 failed 0", 20*time.Second)

		r.assign("a", 1, 9, slower) // an undo
		r.want("a", "Ready wanted 1 running 1 failed 2", 20*time.Second)
		r.assign("a", 3, 9, bad)
		r.pass(time.Hour)
		r.want("a", "Failed wanted 3 running 1 failed 3 reverted", 20*time.Second)
		r.wantTrials(units, maxStrikes)

		r.assign("a", 4, 9, `{"interval": "30s"}`)
		r.pass(time.Minute)
		r.want("a", "Ready wanted 4 running 4 failed 2", 30*time.Second)
	}
}

func TestOtherCausesDoNotCondemnAGoodChange(t *testing.T) {
	outage := func(length time.Duration) func(*rig) {
		return func(r *rig) {
			r.offline = true
			r.pass(length)
			r.offline = false
		}
	}
	for name, c := range map[string]struct {
		times int
		cause func(*rig)
	}{
		"long outages":    {8, outage(time.Hour)},
		"a short outage":  {1, outage(150 * time.Second)},
		"a power cut":     {1, (*rig).restart},
		"clean stops":     {8, func(r *rig) { r.Stop(); r.restart() }},
		"reloads":         {8, func(r *rig) { r.SetLocal(r.local); r.step() }},
		"a disk at fault": {8, func(r *rig) { r.disk.fail = func() error { return errDisk }; r.pass(time.Minute); r.disk.fail = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.assign("a", 1, 0, slower)
			for range c.times {
				for deadline := r.now + 24*time.Hour; !r.OnTrial(); r.pass(time.Second) {
					if r.now > deadline {
						t.Fatalf("it is not tried again: %+v", r.States())
					}
				}
				c.cause(r)
				r.want("a", "Pending wanted 1 running 0 failed 0", own)
			}
			r.pass(24 * time.Hour)
			r.want("a", "Ready wanted 1 running 1 failed 0", 20*time.Second)
		})
	}
}

func TestACorrectionIsTriedAlthoughTheKeptSettingsGetNoAcks(t *testing.T) {
	r := newRig(t)
	r.assign("a", 1, 0, `{"units": ["turns-bad"]}`)
	r.pass(time.Minute)
	r.getsNoAcks, r.offline = "[turns-bad]", true
	r.assign("a", 2, 0, slower)
	r.pass(48 * time.Hour)
	if r.record.Failures != nil || r.disk.writes != 2 {
		t.Errorf("an outage left %+v, after %d writes", r.record.Failures, r.disk.writes)
	}
	r.offline = false
	r.pass(longestPause + 2*maxWait)
	r.want("a", "Ready wanted 2 running 2 failed 0", 20*time.Second)
}

func TestAKeepAliveMustKeepTheConnection(t *testing.T) {
	r := newRig(t)
	r.hangsUp = func(c *settings.Settings) bool { return c.KeepAlive > time.Minute }
	r.assign("a", 1, 0, `{"sendInterval": "15m", "keepalive": "10m"}`)
	r.pass(6 * time.Hour)
	r.want("a", "Failed wanted 1 running 0 failed 1 reverted", own)
	r.assign("a", 2, 0, `{"sendInterval": "15m", "keepalive": "30s"}`)
	r.pass(16 * time.Minute)
	r.want("a", "Ready wanted 2 running 2 failed 1", own)
}

func TestAllowingAKeyLetsARefusedChangeThroughAndBack(t *testing.T) {
	r := newRig(t)
	r.assign("a", 1, 0, `{"interval": "20s", "publishUnitLogs": true}`)
	r.want("a", "Failed wanted 1 running 0 failed 1", own)
	r.SetLocal(local(t, "--allow-remote", "publishUnitLogs"))
	r.step()
	r.pass(time.Minute)
	r.want("a", "Ready wanted 1 running 1 failed 0", 20*time.Second)

	r.offline = true
	r.restart() // with the first settings
	r.want("a", "Failed wanted 1 running 0 failed 1", own)
}

func TestAValueThatStaysHiddenNeverRuns(t *testing.T) {
	r := newRig(t)
	r.assign("strong", 1, 9, `{"units": ["good"]}`)
	r.assign("weak", 1, 0, cutsLink)
	r.pass(time.Minute)
	r.want("weak", "Ready wanted 1 running 1 failed 0", own)
	r.wantTrials("[cut]", 0)

	r.unassign("strong")
	r.pass(time.Hour)
	r.want("strong", "Failed wanted 0 running 1 failed 0 reverted", own)
	r.unassign("weak")
	if r.pass(time.Minute); r.States() != nil {
		t.Errorf("the deletion is not tried again: %+v", r.States())
	}
}

func TestAMissingAssignmentIsNoDeletionUntilTheBridgeHasHadItsChance(t *testing.T) {
	r := newRig(t)
	r.assign("a", 1, 0, slower)
	r.pass(time.Minute)
	r.assigned, r.offline = nil, true
	r.restart()
	r.pass(24 * time.Hour)
	r.offline = false
	r.pass(missingFor - time.Minute)
	r.want("a", "Pending wanted 0 running 1 failed 0", 20*time.Second)
	if r.pass(3 * time.Minute); r.States() != nil {
		t.Errorf("it is never removed: %+v", r.States())
	}
}

func TestSettingsWithWhichTheAgentCannotStart(t *testing.T) {
	r := newRig(t, "--allow-remote", "caFile")
	r.assign("a", 1, 0, `{"caFile": "/a"}`)
	r.assign("b", 1, 0, slower)
	r.pass(time.Minute)
	r.assign("a", 2, 0, `{"caFile": "/b"}`)
	r.pass(2 * time.Second)
	if !r.CannotStart(errDisk) {
		t.Fatal("a candidate stops the agent")
	}
	r.step()
	r.want("a", "Failed wanted 2 running 1 failed 2 reverted", 20*time.Second)

	if !r.CannotStart(errDisk) || r.Settings().Broker.TLS.CAFile != "" || r.Settings().Interval == own || r.CannotStart(errDisk) {
		t.Errorf("just the kept one that needs a restart should go: %+v", r.States())
	}
	if r.restart(); r.Settings().Broker.TLS.CAFile != "/a" {
		t.Errorf("the next start lacks it too: %+v", r.States())
	}
}

func TestADamagedFileCostsOnlyATrial(t *testing.T) {
	r := newRig(t)
	r.assign("a", 1, 0, slower)
	r.pass(time.Minute)
	r.disk.names[File].synced = []byte(`{"kept": [{"na`)
	r.restart()
	r.pass(time.Minute)
	r.want("a", "Ready wanted 1 running 1 failed 0", 20*time.Second)
}

func TestANewerFormatIsRefusedAndLeft(t *testing.T) {
	r := newRig(t)
	r.assign("a", 1, 0, slower)
	r.pass(time.Minute)
	if text := string(r.disk.names[File].synced); !strings.HasPrefix(text, `{"format":1,`) {
		t.Errorf("the file names no format: %s", text)
	}
	const newer = `{"kept": {"a": "in another shape"}, "format": 2}`
	r.disk.names[File].synced = []byte(newer)
	r.restart()
	r.pass(time.Hour)
	r.want("a", "Pending wanted 1 running 0 failed 0", 10*time.Second)
	if why, text := r.state("a").Message, string(r.disk.names[File].content); !strings.Contains(why, "upgrade the agent") || text != newer {
		t.Errorf("the cloud is told %q, and the file is %s", why, text)
	}
}

func TestCrashesOutagesAndChangesInAnyOrder(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { playSeed(t, seed) })
	}
}

type powerCut struct{}

func playSeed(t *testing.T, seed uint64) {
	r := newRig(t)
	r.random = rand.New(rand.NewPCG(seed, 18))
	var generation int64
	act := func() {
		name := string(rune('a' + r.random.IntN(2)))
		switch generation++; r.random.IntN(10) {
		case 0:
			r.assign(name, generation, 0, []string{cutsLink, crashes, `{"broker": "mqtt://a"}`}[r.random.IntN(3)])
		case 1, 2:
			r.assign(name, generation, 0, fmt.Sprintf(`{"interval": "%ds"}`, 10+generation))
		case 3:
			r.unassign(name)
		case 4:
			r.offline = r.random.IntN(3) == 0
		case 5:
			panic(powerCut{})
		default:
			r.pass(time.Duration(r.random.Int64N(int64(time.Second) << r.random.IntN(10))))
		}
	}
	r.disk.fail = func() error {
		switch r.random.IntN(40) {
		case 0:
			panic(powerCut{})
		case 1:
			return errDisk
		}
		return nil
	}
	for range 60 {
		for survived := survives(act); !survived; {
			survived = survives(r.restart)
		}
		// Whatever a start would run has been acked twice.
		start := New(r.Options)
		if c := start.Settings(); c.Digest() != r.local.Own().Digest() && r.acked[c.Digest()] < 2 || c.Broker.URL != "" || len(c.Units) > 0 {
			t.Fatalf("a start would run %v, with %d acks", c.Sources(), r.acked[c.Digest()])
		}
		for _, s := range r.States() {
			if kept, _ := start.base.named(s.Name); s.Phase == kinds.PhaseReady && (kept.Generation != s.Wanted || s.Running != s.Wanted) && r.disk.failed == 0 {
				t.Fatalf("%+v, and the disk has generation %d", s, kept.Generation)
			}
		}
	}

	r.disk.fail, r.offline = nil, false
	r.pass(2 * longestPause)
	for _, s := range r.States() {
		wanted, _ := r.assigned.named(s.Name)
		good := !strings.Contains(string(wanted.Settings), "units") && !strings.Contains(string(wanted.Settings), "broker")
		if s.Phase == kinds.PhasePending || good && s.Phase == kinds.PhaseFailed && !s.Reverted || !good && s.Phase == kinds.PhaseReady && len(r.Settings().Units) > 0 {
			t.Errorf("in the end: %+v for %s", s, wanted.Settings)
		}
	}
	if r.next != (Next{}) {
		t.Errorf("it never rests: %+v", r.next)
	}
}

func survives(act func()) (survived bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (powerCut{}) {
			panic(cause)
		}
	}()
	act()
	return true
}
