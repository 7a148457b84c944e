package uplink

import (
	"fmt"
	"testing"

	"github.com/outvane/outvane/topics"
)

func (r *rig) giveAndRemove(object topics.ObjectRef, uid string) {
	r.give(object, uid, 1)
	tell(r, topics.KindAssignment, topics.Assignment{Object: object, Removed: true})
}

func TestALateResultIsForTheJobThatWasRemovedLast(t *testing.T) {
	r, j := newRig(t), job("j")
	r.giveAndRemove(j, "first")
	r.restart()
	r.put(j, "late", ended)
	equal(t, "with no other report on the device", r.heard(j, "late").UID, "first")

	r.give(j, "second", 1)
	equal(t, "it does not end a namesake", r.heard(j, "late").Source, "")
	tell(r, topics.KindAssignment, topics.Assignment{Index: &topics.Index{}})
	r.put(j, "late", ended)
	equal(t, "once the namesake has gone too", r.heard(j, "late").UID, "second")
}

func TestNotesOnRemovedJobsAreBounded(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxReports = 1 })
	for i := range 3 * fetchesPerReport {
		r.giveAndRemove(job(fmt.Sprint("j", i)), fmt.Sprint("uid", i))
	}
	r.restart()
	equal(t, "notes", len(r.reports.fetched), fetchesPerReport)
	r.put(job("j40"), "late", ended)
	equal(t, "a recent one", r.heard(job("j40"), "late").UID, "uid40")
}
