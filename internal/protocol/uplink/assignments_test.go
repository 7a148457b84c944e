package uplink

import (
	"strings"
	"testing"

	"github.com/outvane/outvane/topics"
)

func digestOf(r *rig, assignments ...topics.Assignment) (digest topics.Digest) {
	for _, a := range assignments {
		payload, err := topics.Encode(a)
		r.must(err)
		digest ^= topics.DigestOf(payload)
	}
	return digest
}

func index(r *rig, assignments ...topics.Assignment) topics.Assignment {
	index := topics.Index{Digest: digestOf(r, assignments...)}
	for _, a := range assignments {
		index.Keys = append(index.Keys, a.Object.String())
	}
	return topics.Assignment{Index: &index}
}

func (r *rig) assign(messages ...topics.Assignment) (held string) {
	for _, a := range messages {
		tell(r, topics.KindAssignment, a)
	}
	all, _ := r.Assignments()
	for _, a := range all {
		held += a.Object.Name
	}
	return held
}

func TestAResendOfWhatIsHeldWritesNothingAndWakesNobody(t *testing.T) {
	r := newRig(t)
	a, b := assigned("a", "1"), assigned("b", "2")
	r.assign(a, b)
	r.restart()
	_, changed := r.Assignments()
	writes := r.disk.Writes()
	equal(t, "held meanwhile", r.assign(index(r, a, b)), "ab")
	equal(t, "held", r.assign(a, b), "ab")
	equal(t, "writes", r.disk.Writes()-writes, 0)
	select {
	case <-changed:
		t.Error("a waiting program was woken")
	default:
	}
	equal(t, "held after a shorter list", r.assign(index(r, b), b), "b")
	<-changed
}

func TestARefusedAssignmentLeavesTheLastGoodOne(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxMessageBytes = 500 }).connect()
	a, small, large := assigned("a", "1"), assigned("b", "small"), assigned("b", strings.Repeat("x", 500))
	equal(t, "held", r.assign(a, small, large), "ab")
	equal(t, "held after a resend", r.assign(index(r, a, large), a, large), "ab")
	equal(t, "digest", r.sample().Digests.Assignments, digestOf(r, a, small))
	equal(t, "warnings", r.logged("--max-message-bytes"), 1)

	tell(r, topics.KindResync, topics.Resync{Assigned: true})
	want, err := topics.Encode(topics.Assigned{
		Objects: map[topics.ObjectRef]topics.Digest{a.Object: digestOf(r, a), small.Object: digestOf(r, small)},
		Refused: []topics.Digest{digestOf(r, large)},
	})
	r.must(err)
	equal(t, "the list", string(r.take(topics.KindAssigned)[0]), string(want))
}

func TestRetainedMessagesAreIgnored(t *testing.T) {
	r := newRig(t)
	payload, err := topics.Encode(assigned("a", "1"))
	r.must(err)
	m := r.message(topics.KindAssignment, payload)
	m.Retained = true
	r.Received(m)
	equal(t, "held", r.assign(), "")
}
