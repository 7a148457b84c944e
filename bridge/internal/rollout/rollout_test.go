package rollout

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
)

const (
	complete = v1alpha1.RolloutComplete
	halted   = v1alpha1.RolloutHalted
)

var fails = Health{Failure: v1alpha1.FaultFailed, Message: "no"}

func TestTheDefaultWavesFollowEachOtherAfterTheSoak(t *testing.T) {
	r := newRig(t, 21, `{}`)
	r.edit("")
	r.run(time.Minute)
	var sizes []int32
	for _, w := range r.last.Status.Waves {
		sizes = append(sizes, w.Size)
	}
	if !slices.Equal(sizes, []int32{1, 2, 8, 10}) || r.last.Status.SoakedSeconds != 30 {
		t.Errorf("got %+v", r.last.Status)
	}
	for _, total := range []int{1, 3, 11, 21} {
		r.wantOn(2, total)
		r.wantOn(1, 21-total)
		r.run(5 * time.Minute)
	}
	r.want("Complete, 21 updated")
	if r.run(time.Minute); !r.last.Idle {
		t.Error("it goes on stepping")
	}
}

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

func TestAMendedSpecStartsAfreshOnTheDevicesThatFailed(t *testing.T) {
	r := newRig(t, 5, `{waves: [1], soak: 5s, first: {matchLabels: {"n": "3"}}}`)
	r.edit("")
	r.breaks(fails)
	r.until(halted)
	r.Policy = policy(`{waves: [1], soak: 5s}`)
	r.edit("")
	r.run(3 * time.Second)
	if got := r.on(3); !slices.Equal(got, []string{"d3"}) {
		t.Errorf("the first wave is %v", got)
	}
	r.until(complete)
	r.wantOn(3, 5)
	if h := r.last.Status.History; fmt.Sprint(h[0].Outcome, " ", h[1].Outcome, " ", h[2].Outcome) != "Complete Halted Complete" {
		t.Errorf("got %+v", h)
	}
}

func TestDevicesThatCannotTakeItAreCountedApart(t *testing.T) {
	r := newRig(t, 6, `{waves: [1], soak: 5s, first: {matchLabels: {site: "0"}}}`)
	r.boxes["d0"].link, r.boxes["d2"].link, r.boxes["d4"].silent = Offline, Unsupported, true
	r.edit("")
	r.run(30 * time.Second)
	r.wantOn(2, 0)
	r.boxes["d4"].link = Offline
	r.until(complete)
	r.want("Complete, 3 updated, 2 offline, 1 unsupported")
	r.boxes["d0"].link = Online
	r.run(5 * time.Second)
	r.wantOn(2, 4)
}

func TestNewAndReturningDevicesGetTheStableRevisionDuringAHalt(t *testing.T) {
	r := newRig(t, 3, `{soak: 5s}`)
	r.boxes["d0"].link = Offline
	r.edit("")
	r.breaks(fails)
	r.until(halted)
	r.restart()
	r.boxes["d0"].link, r.boxes["new"] = Online, &box{link: Online}
	r.run(time.Minute)
	r.wantOn(1, 3)
}

func TestANewObjectGoesNowhereButItsWave(t *testing.T) {
	r := newEmptyRig(t, 0, `{soak: 5s}`)
	r.edit("")
	r.run(time.Hour) // with no device to prove it on
	for _, name := range []string{"a", "b", "c"} {
		r.boxes[name] = &box{link: Online}
	}
	r.breaks(fails)
	r.until(halted)
	r.wantOn(0, 2)
	r.Undo = "1:0"
	r.step()
	r.wantOn(0, 3)
}

// mostlyMissed returns a fleet whose stable generation, 2, fails on all but the two devices that were online for its waves.
func mostlyMissed(t *testing.T) *rig {
	r := newRig(t, 20, `{soak: 5s}`)
	r.edit("")
	r.breaks(fails)
	for name, b := range r.boxes {
		if b.link = Offline; name == "d0" || name == "d1" {
			b.link, b.react = Online, nil
		}
	}
	r.until(complete)
	r.restart()
	for _, b := range r.boxes {
		b.link = Online
	}
	r.run(time.Minute)
	return r
}

func TestAFleetThatWasMostlyOfflineCatchesUpByDegrees(t *testing.T) {
	r := mostlyMissed(t)
	r.want("Complete, 2 updated, 16 waiting, 2 failed, Failed, Failed")
	r.Resume = "once"
	r.run(time.Minute)
	r.wantOn(2, 6)
}

func TestNoEditSendsTheStableRevisionToAllThatLagAtOnce(t *testing.T) {
	for name, edit := range map[string]func(*rig){
		"a new selector": func(r *rig) { r.reselect("site") },
		"an undo": func(r *rig) {
			r.edit("")
			r.step()
			r.Undo = "3:2"
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := mostlyMissed(t)
			edit(r)
			r.step()
			r.restart()
			r.run(time.Minute)
			r.wantOn(1, 15)

			r.edit("")
			r.until(complete)
			r.wantOn(r.Generation, 20)
		})
	}
}

func TestLosingTheObjectProvesNothingOfANewSpec(t *testing.T) {
	const losersFirst = `{waves: [1], soak: 5s, first: {matchLabels: {site: "1"}}}`
	r := newRig(t, 8, losersFirst)
	r.edit("site=0")
	r.breaks(fails)
	r.until(halted)
	r.wantOn(2, 1)
	r.wantOn(1, 7)

	// Nor does a first device that is relabelled in its soak.
	r.edit("site=0")
	r.run(3 * time.Second)
	r.boxes[r.on(3)[0]].labels["site"] = "1"
	r.breaks(fails)
	r.until(halted)
	r.wantOn(3, 1)

	r.edit("site=0")
	r.until(complete)
	r.wantOn(4, 3)
	r.wantOn(0, 5)

	r.edit("site=none")
	r.until(complete)
	r.wantOn(0, 8)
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
	r.Blind = true
	for _, b := range r.boxes {
		b.link = Unreachable
	}
	r.run(time.Hour)
	r.Blind, r.boxes[r.on(2)[0]].link = false, Online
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

func TestASiteChangesOnlySoManyAtOnce(t *testing.T) {
	r := newRig(t, 8, `{waves: [100%], soak: 10s, maxFailures: 1, perSite: {label: site, max: 1}}`)
	r.edit("")
	r.run(8 * time.Second)
	first := r.on(2)
	if len(first) != 2 || r.boxes[first[0]].labels["site"] == r.boxes[first[1]].labels["site"] {
		t.Fatalf("it is on %v", first)
	}
	r.boxes[first[0]].link = Offline
	r.until(complete)
	if r.want("Complete, 4 updated, 3 waiting, 1 failed, WentDark"); !r.last.Blocked {
		t.Error("nothing says that those wait for a failure")
	}

	r.restart()
	r.boxes[first[0]].link = Online
	for _, total := range []int{5, 6, 7, 8} {
		r.run(7 * time.Second)
		r.wantOn(2, total)
		r.run(6 * time.Second)
	}
}

func TestAChangeOfSelectorGoesInWaves(t *testing.T) {
	r := newEmptyRig(t, 8, `{waves: [1], soak: 10s}`)
	r.edit("site=0")
	r.until(complete)
	for selector, totals := range [][]int{{5, 8}, {7, 4}} {
		r.reselect([]string{"", "site=1"}[selector])
		r.run(5 * time.Second)
		r.wantOn(1, totals[0])
		r.until(complete)
		r.wantOn(1, totals[1])
	}
	r.want("Complete, 4 updated")
}

func TestAChangeOfSelectorGivesABadSpecNoSecondWave(t *testing.T) {
	r := newRig(t, 4, `{waves: [1], soak: 10s, first: {matchLabels: {"n": "0"}}}`)
	r.edit("")
	r.run(5 * time.Second)
	r.boxes["d0"].link = Offline
	r.until(halted)
	r.reselect("site")
	r.run(time.Minute)
	r.want("Halted, 3 waiting, 1 failed, WentDark")
	r.reselect("n!=0")
	r.until(complete)
	r.wantOn(2, 4)
}

func TestPauseAndResume(t *testing.T) {
	r := newRig(t, 3, `{waves: [1], soak: 10s}`)
	r.edit("")
	r.run(5 * time.Second)
	r.Paused = true
	r.run(5 * time.Second)
	r.want("Paused, 1 updated, 2 waiting")
	r.boxes[r.on(2)[0]].link = Offline
	r.until(halted)

	r.Paused, r.Resume = false, "once"
	r.run(5 * time.Second)
	r.want("Progressing, 1 updated, 1 waiting, 1 failed, 1 excused, WentDark")
	r.breaks(fails)
	r.until(halted)
	r.restart()
	r.run(time.Minute)
	r.wantOn(2, 2)
}

func TestUndo(t *testing.T) {
	r := newRig(t, 4, `{waves: [1], soak: 10s}`)
	good := r.Content
	r.edit("")
	r.breaks(fails)
	r.until(halted)
	for _, r.Undo = range []string{"back", "2:7"} {
		if r.step(); r.last.BadUndo == nil {
			t.Errorf("%q is taken", r.Undo)
		}
	}
	r.Undo, r.Paused = "2:1", true
	r.step()
	r.wantOn(1, 4)

	// A revert of the spec ends the undo, and changes no device.
	r.Content, r.Generation, r.Paused = good, 3, false
	r.step()
	if s := r.last.Status; s.Phase != complete || s.Revision != 3 || r.last.Generation != 1 {
		t.Errorf("got %+v", r.last.Summary)
	}

	r.edit("")
	r.until(complete)
	r.Undo = "4:3"
	r.run(5 * time.Second)
	r.wantOn(1, 1)
	r.until(complete)
	r.wantOn(1, 4)
}

func TestDevicesKeepWhatTheyHaveIfItsRevisionIsLost(t *testing.T) {
	r := newRig(t, 3, `{waves: [1], soak: 10s}`)
	r.edit("")
	r.step()
	r.revisions[0].Spec.Raw = []byte(`{"edit": "by hand"}`)
	r.restart()
	r.run(5 * time.Second)
	r.wantOn(1, 2)
	if got := r.last.Gives[r.on(1)[0]]; got != Keep {
		t.Errorf("it is given revision %d", got)
	}
	r.until(complete)
	r.wantOn(2, 3)
}

func TestOnlyRevisionsInUseOutlastTheLastTen(t *testing.T) {
	r := newRig(t, 2, `{}`)
	r.Paused = true
	for range 30 {
		r.edit("")
		r.step()
	}
	if len(r.revisions) != keptRevisions+1 || r.revisions[0].Revision != 1 {
		t.Errorf("got %+v", r.last.Status.History)
	}
}

func TestALargeFleetTakesFewWritesAndElevenBytesForEachDevice(t *testing.T) {
	const devices = 1000
	r := newEmptyRig(t, 0, `{waves: [1, 50%], soak: 0s}`)
	for i := range devices {
		r.boxes[fmt.Sprintf("%s%05d", strings.Repeat("x", 58), i)] = &box{link: Online}
	}
	r.edit("")
	r.until(complete)
	record, _ := json.Marshal(r.saved)
	status, _ := json.Marshal(r.last.Summary)
	t.Logf("%d writes, a record of %d bytes and a status of %d", r.saves, len(record), len(status))
	if r.saves > 10 || len(record) > 11*devices+1000 || len(status) > 10_000 {
		t.Error("that is too much")
	}
}
