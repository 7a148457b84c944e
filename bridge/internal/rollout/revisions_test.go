package rollout

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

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
	if got := r.last.RevisionByDevice[r.on(1)[0]]; got != Keep {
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
