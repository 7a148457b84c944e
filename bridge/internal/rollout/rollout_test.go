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
