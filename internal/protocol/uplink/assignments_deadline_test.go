package uplink

import (
	"testing"
	"time"
)

func TestAJobIsKeptFromProgramsPastItsDeadline(t *testing.T) {
	r := newRig(t)
	a, b := assigned("a", "1"), assigned("b", "2")
	a.Deadline = epoch.Add(time.Hour)
	r.assign(a, b)
	r.pass(time.Hour - time.Second)
	equal(t, "before", r.assign(), "ab")
	_, changed := r.Assignments()
	r.pass(time.Second)
	equal(t, "offline at the deadline", r.assign(), "b")
	<-changed
	r.reboot()
	equal(t, "after a reboot", r.assign(), "b")

	a.Deadline = epoch.Add(2 * time.Hour)
	equal(t, "put off", r.assign(a), "ab")
	r.connect().beat()
	r.clockError = 24 * time.Hour
	r.pass(time.Second)
	equal(t, "with a clock that is known to be ahead", r.assign(), "ab")
}
