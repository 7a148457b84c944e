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

func TestARefusedAssignmentCountsInTheDigest(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxMessageBytes = 500 }).connect()
	a, large := assigned("a", "1"), assigned("b", strings.Repeat("x", 500))
	r.assign(a, assigned("b", "small"))
	equal(t, "held", r.assign(index(r, a, large), a, large), "a")
	equal(t, "digest", r.sample().Digests.Assignments, digestOf(r, a, large))
	r.assign(large)
	equal(t, "warnings", r.logged("--max-message-bytes"), 1)
}

func TestAnAssignmentCannotOutliveALostResendAndALostRemoval(t *testing.T) {
	r := newRig(t).connect()
	a := assigned("a", "1")
	r.assign(a, index(r, a))
	if r.sample().Digests.Assignments == 0 {
		t.Error("the device holds an object, and its digest is that of none")
	}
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
