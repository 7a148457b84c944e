package groups

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

const worstShown = 5

type rankedFault struct {
	v1alpha1.DeviceFault
	rank int
}

// setFaults lists the members at fault, worst first.
func setFaults(status *v1alpha1.EdgeGroupStatus, members []member, cutOff bool) {
	var ranked []rankedFault
	for _, m := range members {
		if f := faultOf(m.EdgeDevice, cutOff); f.rank > 0 {
			ranked = append(ranked, f)
		}
	}
	slices.SortStableFunc(ranked, func(a, b rankedFault) int { return cmp.Compare(b.rank, a.rank) })
	all := make([]v1alpha1.DeviceFault, len(ranked))
	for i, f := range ranked {
		all[i] = f.DeviceFault
	}
	status.DeviceFaults = v1alpha1.ListFaults(all)
	for _, f := range all[:min(len(all), worstShown)] {
		status.Worst = append(status.Worst, v1alpha1.WorstDevice{Name: f.Name, Reason: cmp.Or(f.Message, f.Reason)})
	}
}

// faultOf ranks a device that is not Ready worst, and Ready devices by their number of problems. Rank 0 is no fault.
func faultOf(d *v1alpha1.EdgeDevice, cutOff bool) rankedFault {
	f := rankedFault{v1alpha1.DeviceFault{Name: d.Name}, math.MaxInt}
	switch ready := meta.FindStatusCondition(d.Status.Conditions, topics.Ready); {
	case ready == nil:
		f.Reason = v1alpha1.ReasonNeverSeen
	case cutOff && devices.Liveness(&d.Status) == fleet.Online:
		f.Reason = v1alpha1.ReasonBrokerUnreachable
	case ready.Status != metav1.ConditionTrue:
		f.Reason = ready.Reason
	default:
		f.Reason, f.Message, f.rank = v1alpha1.FaultUnhealthy, d.Status.Problems, len(d.Status.ProblemTypes())
	}
	return f
}
