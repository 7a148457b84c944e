package uplink

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/outvane/outvane/topics"
)

func allocatedBytes(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// It leaves the disk out, whose copy in memory grows with what it holds.
func TestOneMoreAllocatesNoMoreAmongTenTimesAsMany(t *testing.T) {
	costs := func(held int) map[string]uint64 {
		r := newRig(t, func(o *Options) { o.MaxReports = held })
		var all []topics.Assignment
		for i := range held {
			all = append(all, assigned(fmt.Sprint("j", i), "uid"))
			payload, err := topics.Encode(all[i])
			r.must(err)
			r.must(r.receiveAssignment(payload))
		}
		r.Commit()
		for _, a := range all {
			r.must(r.editReport(r.newReport(a.Object, "s"), func(topics.ReportBody) topics.ReportBody { return counting(1) }, nil))
		}
		for i := range fetchesPerReport * held {
			r.noteFetch(fmt.Sprint("old", i), fetch{UID: "uid"})
		}
		r.Commit()
		least := map[string]uint64{} // of several, since now and then a map grows
		for i := range 5 {
			for what, work := range map[string]func(){
				"an assignment": func() {
					r.must(r.receiveAssignment(fmt.Appendf(nil, `{"object":"job.batch/a/new","manifest":{"metadata":{"uid":"%d"}}}`, i)))
					r.assignments.takeChanges()
					r.applyCommittedAssignments()
				},
				"a fetch, at the limit of notes": func() { r.noteFetch(fmt.Sprint("new", i), fetch{UID: "uid"}) },
			} {
				if bytes := allocatedBytes(work); i == 0 || bytes < least[what] {
					least[what] = bytes
				}
			}
		}
		return least
	}
	few, many := costs(20), costs(200)
	for what := range few {
		if many[what] > 2*few[what] {
			t.Errorf("%s allocates %d bytes among 20, and %d among 200", what, few[what], many[what])
		}
	}
}
