package conditions

import (
	"testing"

	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/topics"
)

func TestUnitFailed(t *testing.T) {
	units := func(h workloads.Health) Input {
		h.Watched = true
		return Input{Workloads: workloads.Result{Units: h}}
	}
	failed := topics.WorkloadFault{Name: "a.service", State: topics.StateFailed}
	looping := topics.WorkloadFault{Name: "b.service", State: topics.StateCrashLooping, Restarts: 3}
	const zero, first = "0001-01-01 00:00:00 UTC", "a.service: failed at 0001-01-01 00:00:00 UTC"
	well, down := units(workloads.Health{Answered: true}), units(workloads.Health{Failure: "no bus"})

	play(t, fresh(), topics.UnitFailed, step{down, "! NoAnswer systemd cannot be asked: no bus"}, step{well, "! healthy"})
	last := play(t, fresh(), topics.UnitFailed,
		step{well, "healthy"},
		step{units(workloads.Health{Answered: true, Faults: []topics.WorkloadFault{failed, looping}}), "! Failed " + first + "; also at fault: b.service"},
		step{units(workloads.Health{Answered: true, Faults: []topics.WorkloadFault{looping}}), "CrashLooping b.service: crash-looped, with 3 restarts from " + zero + " to " + zero},
		step{units(workloads.Health{Answered: true, Faults: []topics.WorkloadFault{failed}}), "Failed " + first})
	play(t, restarted(last), topics.UnitFailed,
		step{units(workloads.Health{}), "Failed " + first},
		step{down, "! ReadingMissing a.service: no reading; before that, failed at " + zero},
		step{well, "! healthy"})
}
