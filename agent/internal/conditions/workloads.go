package conditions

import (
	"strings"
	"time"

	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/topics"
)

var unitFailed = rule{
	conditionType: "UnitFailed",
	healthyReason: "NoUnitFailed",
	reasons: []reason{
		{"Failed", "a unit that `units` names has failed", "it runs, or is reset"},
		{"CrashLooping", "one has restarted after a crash 3 times, each within 10 minutes of the last", "it is stopped, or has run for twice its longest pause: from 1 to 10 minutes"},
	},
	needs:    []string{"units"},
	find:     func(_ *Evaluator, in Input) []finding { return findWorkloads("systemd", in.Workloads.Units) },
	excluded: func(_ string, in Input) bool { return allFaultsKnown(in.Workloads.Units) },
	off:      func(in Input) bool { return !in.Workloads.Units.Watched },
}

var containerFailed = rule{
	conditionType: "ContainerFailed",
	healthyReason: "NoContainerFailed",
	reasons: []reason{
		{"Failed", "a container that `containers` names has ended with an error, or for lack of memory", "it runs, or is removed"},
		{"CrashLooping", "as for a unit", "it is removed, or has not restarted for that long"},
	},
	needs: []string{"containers"},
	find: func(_ *Evaluator, in Input) []finding {
		return findWorkloads("the container runtime", in.Workloads.Containers)
	},
	excluded: func(_ string, in Input) bool { return allFaultsKnown(in.Workloads.Containers) },
	off:      func(in Input) bool { return !in.Workloads.Containers.Watched },
}

// allFaultsKnown reports whether a workload with no finding is sure not to be at fault.
func allFaultsKnown(h workloads.Health) bool { return h.Answered || !h.Watched }

func findWorkloads(source string, h workloads.Health) (findings []finding) {
	switch {
	case h.Failure != "":
		return []finding{{subject: source, level: unanswered, detail: h.Failure}}
	case !h.Answered:
		return nil
	case len(h.Faults) == 0:
		return []finding{{subject: source}}
	}
	// A condition shows one finding, so the oldest fault names the others.
	oldest := h.Faults[0]
	f := finding{subject: oldest.Name, reason: "Failed", level: bad, detail: oldest.Detail(time.UTC), updatesDetail: true}
	if oldest.State == topics.StateCrashLooping {
		f.reason = "CrashLooping"
	}
	var others []string
	for _, other := range h.Faults[1:] {
		others = append(others, other.Name)
	}
	if len(others) > 0 {
		f.detail += "; also at fault: " + strings.Join(others, ", ")
	}
	return []finding{f}
}
