package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// State is how a device is doing with an object. Lower values are worse.
type State int

const (
	failed     State = iota // it reports a failure
	neverSeen               // no agent has connected under its name
	stale                   // the bridge has lost contact with it
	otherFleet              // it is named, but in another fleet
	notReady                // it is online, and not Ready
	waiting                 // it is online, and the status waits for its report
	online                  // its report is not shown in the cluster
	ready                   // it reports that all is well
	complete                // its Job is done, whatever has become of the device
)

func (s State) String() string {
	return [...]string{"Failed", "NeverSeen", "Stale", "OtherFleet", "NotReady", "Waiting", "Online", "Ready", "Complete"}[s]
}

// DeviceState is one line of explain's table. Detail may hold the device's own text.
type DeviceState struct {
	Device string
	State  State
	Detail string
}

// objectFacts is what the cluster has on one object, from which its devices' states follow.
type objectFacts struct {
	fleet       string
	job         bool
	sources     []string // that a Job waits for on each device
	checkpoints map[string][]v1alpha1.SourceCheckpoint
	faults      faultList
}

// deviceStates has every device that the object names or selects, worst first.
func (o objectFacts) deviceStates(place placement.Placement, all []v1alpha1.EdgeDevice) (states []DeviceState) {
	wanted := map[string]*v1alpha1.EdgeDevice{}
	for name := range place.Names {
		wanted[name] = nil
	}
	for i, d := range all {
		if place.Names.Has(d.Name) || placement.FleetOf(&d) == o.fleet && place.Wants(d.Name, &d) {
			wanted[d.Name] = &all[i]
		}
	}
	assigned := 0
	for _, d := range wanted {
		if d == nil || placement.FleetOf(d) == o.fleet {
			assigned++
		}
	}
	// The fault list says nothing about a device that was assigned after it was written.
	o.faults.othersReady = o.faults.othersReady && o.faults.assigned == assigned
	for name, d := range wanted {
		states = append(states, o.deviceState(name, d))
	}
	slices.SortFunc(states, func(a, b DeviceState) int {
		return cmp.Or(cmp.Compare(a.State, b.State), strings.Compare(a.Device, b.Device))
	})
	return states
}

// deviceState returns one device's state. The device is nil if no EdgeDevice has the name.
func (o objectFacts) deviceState(name string, device *v1alpha1.EdgeDevice) DeviceState {
	state, detail := o.liveness(device)
	fault, atFault := o.faults.find(name)
	saved := o.checkpoints[name]
	switch {
	case state == otherFleet:
		return DeviceState{name, state, detail}
	case o.job:
		end, result := jobResult(saved, o.sources)
		if end != failed && fault.Reason == v1alpha1.FaultFailed {
			return DeviceState{name, failed, fault.Message} // it has withdrawn its report since
		} else if end != waiting {
			return DeviceState{name, end, result}
		}
		return DeviceState{name, min(state, waiting), show.Join("; ", detail, result)}
	case atFault && state >= notReady:
		state, detail = min(state, waiting), show.Join("; ", detail, cmp.Or(fault.Message, fault.Reason))
		if isFailure(fault) {
			state = failed
		}
	case atFault && isFailure(fault) && fault.Reason != v1alpha1.FaultFailed: // a rollout counts this failure even while the device is offline
		state, detail = failed, show.Join("; ", cmp.Or(fault.Message, fault.Reason), detail)
	case o.faults.othersReady && state == online:
		state = ready
	}
	return DeviceState{name, state, show.Join("; ", detail, counters(saved))}
}

func isFailure(fault v1alpha1.DeviceFault) bool {
	return slices.Contains([]string{v1alpha1.FaultFailed, v1alpha1.FaultReverted, v1alpha1.FaultWentDark, v1alpha1.FaultTimedOut}, fault.Reason)
}

func (o objectFacts) liveness(device *v1alpha1.EdgeDevice) (State, string) {
	if device == nil {
		return neverSeen, "no EdgeDevice has this name"
	}
	if fleet := placement.FleetOf(device); fleet != o.fleet {
		return otherFleet, "left out, because it is in the fleet " + fleet
	}
	switch c := meta.FindStatusCondition(device.Status.Conditions, topics.Ready); {
	case c == nil:
		return neverSeen, "its EdgeDevice has no status yet"
	case c.Reason == v1alpha1.ReasonNeverSeen:
		return neverSeen, "no agent has connected under this name yet"
	case c.Status == metav1.ConditionUnknown || c.Reason == v1alpha1.ReasonAgentStopped:
		return stale, c.Reason + sinceWhen(*c)
	case c.Status == metav1.ConditionFalse:
		return notReady, cmp.Or(c.Message, c.Reason)
	}
	return online, device.Status.Problems
}

func countStates(states []DeviceState) string {
	var counts [complete + 1]int
	for _, v := range states {
		counts[v.State]++
	}
	var words []string
	for state, n := range counts {
		if n > 0 {
			words = append(words, fmt.Sprintf("%d %s", n, State(state)))
		}
	}
	return cmp.Or(strings.Join(words, ", "), "none")
}
