package fleet

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

// sent spells what went to the device, as +NAME for a manifest, -NAME for a removal and ? for a question, and forgets it.
func (r *rig) sent() string {
	var words []string
	for _, m := range r.out {
		var a struct {
			topics.Assignment
			Assigned bool
		}
		switch err := json.Unmarshal(m.Payload, &a); {
		case err != nil || a.Index != nil:
			r.t.Errorf("sent %s", m.Payload)
		case a.Assigned:
			words = append(words, "?")
		case a.Removed:
			words = append(words, "-"+a.Object.Name)
		case a.Manifest != nil:
			words = append(words, "+"+a.Object.Name)
		}
	}
	r.out = nil
	return strings.Join(words, " ")
}

func (r *rig) list(held map[string]topics.Digest, refused ...topics.Digest) {
	list := topics.Assigned{Objects: map[topics.ObjectRef]topics.Digest{}, Refused: refused}
	for name, digest := range held {
		list.Objects[job(name)] = digest
	}
	r.say(topics.KindAssigned, encode(list))
}

func TestNoAssignmentIsSentBeforeAllAreKnown(t *testing.T) {
	r := newRig(t).join()
	digest := r.assign("a") ^ r.assign("b")
	r.beat(time.Minute)
	equal(t, "before", r.sent(), "")
	r.StartAssigning()
	equal(t, "to a device that holds nothing", r.sent(), "+a +b")
	r.digests.Assignments = digest
	r.assign("a")
	r.beat(time.Minute)
	equal(t, "once they agree", r.sent(), "")

	r.assign("c")
	r.sample()
	equal(t, "with a sample that crosses a change", r.sent(), "+c")
	r.beat(10 * time.Second)
	equal(t, "after a loss", r.sent(), "?")
}

// The next sample may be a quarter of an hour away.
func TestAChangeJustBeforeTheFirstSampleHidesNoneThatWasMissed(t *testing.T) {
	for _, parts := range []bool{false, true} {
		for _, returning := range []bool{false, true} {
			t.Run(fmt.Sprintf("parts=%t,returning=%t", parts, returning), func(t *testing.T) {
				r := newRig(t)
				r.StartAssigning()
				if returning {
					r.join().say(topics.KindPresence, r.presence(topics.Stopped, "one"))
					equal(t, "liveness", r.view().Liveness, Stopped)
					r.run = "second"
				}
				r.assign("missed")
				r.say(topics.KindPresence, r.presence(topics.Connected, "two"))
				r.digests.State = r.say(topics.KindState, encode(topics.State{HeartbeatSeconds: 900, Parts: parts}))
				crossing := r.assign("crossing")
				r.sample()
				equal(t, "at the first sample", r.sent(), "+crossing ?")
				r.list(map[string]topics.Digest{"crossing": crossing})
				equal(t, "for its list", r.sent(), "+missed")
			})
		}
	}
}

func TestOnlyTheDifferenceIsSentAndOnlyTheWithdrawnIsDeleted(t *testing.T) {
	r := newRig(t)
	same, changed, missing := r.assign("same"), r.assign("changed"), r.assign("missing")
	r.Keep(r.device, job("frozen"), "uid")
	r.Unassign(r.device, job("withdrawn"))
	r.Unassign(r.device, job("never-had"))
	r.StartAssigning()
	r.digests.Assignments = same ^ 1 ^ 2 ^ 4 ^ 8
	r.join()
	equal(t, "at first", r.sent(), "?")
	held := map[string]topics.Digest{"same": same, "changed": 1, "frozen": 2, "withdrawn": 4, "unknown": 8}
	r.list(held)
	equal(t, "for its list", r.sent(), "-withdrawn +changed +missing")
	r.list(held)
	equal(t, "for a list that nobody asked for", r.sent(), "")
	equal(t, "leftovers", fmt.Sprint(r.Leftovers(r.device)), "[job.batch/a/unknown] []")

	r.digests.Assignments = same ^ changed ^ missing ^ 2 ^ 8
	r.beat(30 * time.Second)
	equal(t, "deleted while a manifest may be on its way", r.Deleted(r.device, job("withdrawn")), false)
	r.beat(time.Hour)
	equal(t, "deleted", r.Deleted(r.device, job("withdrawn")), true)
	equal(t, "once it holds what it should, and more", r.sent(), "")

	r.Unassign(r.device, job("unknown"))
	equal(t, "on the operator's word", r.sent(), "-unknown")
	r.beat(time.Minute)
	equal(t, "deleted although the removal was lost", r.Deleted(r.device, job("unknown")), false)
}

func TestARefusedManifestIsSentOnceToEachRun(t *testing.T) {
	r := newRig(t)
	large := r.assign("large")
	r.StartAssigning()
	r.digests.Assignments = 1
	r.join().list(map[string]topics.Digest{"large": 1}, large)
	r.beat(time.Hour)
	equal(t, "sent", r.sent(), "?")
	equal(t, "leftovers", fmt.Sprint(r.Leftovers(r.device)), "[] [job.batch/a/large]")
	r.run = "second"
	r.join().list(map[string]topics.Digest{"large": 1})
	r.pass(liveness.WillGrace + TickPeriod) // a run that replaces a live one is held back at first
	equal(t, "after a restart", r.sent(), "? +large")
}

func TestADeviceThatGivesNoListIsSentEverythingEverMoreSeldom(t *testing.T) {
	r := newRig(t)
	digest := r.assign("a")
	r.Keep(r.device, job("frozen"), "uid")
	r.Unassign(r.device, job("b"))
	r.StartAssigning()
	r.digests.Assignments = 1
	r.join().beat(10 * time.Second)
	equal(t, "at first", r.sent(), "? ? -b +a")
	r.digests.Assignments = digest ^ 2 // it keeps something that the bridge does not know
	r.beat(time.Hour)
	r.sent()
	r.beat(3 * time.Hour)
	equal(t, "in the next three hours", strings.Count(r.sent(), "+a"), 1)
}
