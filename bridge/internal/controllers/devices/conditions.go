package devices

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// Stalled is the condition by which kstatus knows that only a person can help.
const Stalled = "Stalled"

// reserved are the condition types, Ready aside, that no device may set.
var reserved = []string{v1alpha1.ConditionDuplicateName, Stalled, "Reconciling"}

// livenessByReason maps the reason of a Ready condition back to a liveness. Any other reason is a live device's.
var livenessByReason = map[string]fleet.Liveness{
	v1alpha1.ReasonNeverSeen:         fleet.Pending,
	v1alpha1.ReasonAgentStopped:      fleet.Stopped,
	v1alpha1.ReasonLinkLost:          fleet.Lost,
	v1alpha1.ReasonBrokerUnreachable: fleet.Unreachable,
	v1alpha1.ReasonBridgeRestarted:   fleet.Unreachable,
}

// Liveness returns what a status says of its device. It is Pending if the device has never spoken.
func Liveness(status *v1alpha1.EdgeDeviceStatus) fleet.Liveness {
	ready := meta.FindStatusCondition(status.Conditions, topics.Ready)
	if ready == nil {
		return fleet.Pending
	}
	if liveness, listed := livenessByReason[ready.Reason]; listed {
		return liveness
	}
	return fleet.Online
}

// Ready returns a device's Ready condition, or the zero one if this bridge has yet to
// learn it. The reason is ours to choose, so that no device can pass itself off as stale.
func Ready(d fleet.Device) metav1.Condition {
	switch {
	case d.Liveness == fleet.Stopped:
		return ready(metav1.ConditionFalse, v1alpha1.ReasonAgentStopped, "The agent was stopped.")
	case d.Liveness == fleet.Lost:
		return ready(metav1.ConditionUnknown, v1alpha1.ReasonLinkLost, "The device's connection broke, or it fell silent.")
	case d.Liveness == fleet.Unreachable && d.Cause == "":
		return metav1.Condition{}
	case d.Liveness == fleet.Unreachable && d.Cause == fleet.Restarted:
		return ready(metav1.ConditionUnknown, v1alpha1.ReasonBridgeRestarted, string(d.Cause))
	case d.Liveness == fleet.Unreachable:
		return ready(metav1.ConditionUnknown, v1alpha1.ReasonBrokerUnreachable, string(d.Cause))
	case d.Duplicate:
		return ready(metav1.ConditionFalse, v1alpha1.ConditionDuplicateName, fleet.DuplicateMessage)
	case d.StateOutdated:
		return ready(metav1.ConditionUnknown, v1alpha1.ReasonStateUnknown, "The device is heard, but its state does not arrive, or is refused: see the bridge's log.")
	case d.State == nil:
		return metav1.Condition{}
	}
	switch i := slices.IndexFunc(d.State.Conditions, func(c topics.Condition) bool { return c.Type == topics.Ready }); {
	case i < 0 || d.State.Conditions[i].Unknown:
		return ready(metav1.ConditionUnknown, v1alpha1.ReasonStateUnknown, "The device's state does not say whether it is Ready.")
	case d.State.Conditions[i].Status:
		return ready(metav1.ConditionTrue, topics.EdgeReady, kube.Sanitize(d.State.Conditions[i].Message))
	default:
		return ready(metav1.ConditionFalse, topics.EdgeNotReady, kube.Sanitize(d.State.Conditions[i].Message))
	}
}

func ready(status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: topics.Ready, Status: status, Reason: reason, Message: message}
}

// readyOrPrevious is [Ready], but falls back on what an earlier bridge wrote.
func readyOrPrevious(old *v1alpha1.EdgeDeviceStatus, d fleet.Device) metav1.Condition {
	switch c, was := Ready(d), meta.FindStatusCondition(old.Conditions, topics.Ready); {
	case c.Type != "":
		return c
	case was == nil:
		return ready(metav1.ConditionUnknown, v1alpha1.ReasonNeverSeen, "No agent has connected with this name yet.")
	case was.Reason == v1alpha1.ConditionDuplicateName && d.Liveness == fleet.Online:
		return ready(metav1.ConditionUnknown, v1alpha1.ReasonStateUnknown, "One agent is left, and has been asked for its state.")
	default:
		return *was
	}
}

type deviceCondition struct {
	metav1.Condition
	problem bool
}

// deviceConditions returns the device's own conditions but Ready: from its state, or else as an earlier bridge wrote them.
func deviceConditions(old *v1alpha1.EdgeDeviceStatus, state *topics.State) map[string]deviceCondition {
	all := map[string]deviceCondition{}
	if state == nil {
		problems := old.ProblemTypes()
		for _, c := range old.Conditions {
			all[c.Type] = deviceCondition{c, slices.Contains(problems, c.Type)}
		}
	} else {
		for _, c := range state.Conditions {
			all[c.Type] = deviceCondition{metav1.Condition{Type: c.Type, Status: metav1.ConditionStatus(c.Value()), Reason: c.Reason, Message: kube.Sanitize(c.Message)}, !c.Healthy()}
		}
	}
	maps.DeleteFunc(all, func(name string, _ deviceCondition) bool {
		foreign := meta.FindStatusCondition(old.Conditions, name) != nil && !slices.Contains(old.ManagedConditions, name)
		return foreign || name == topics.Ready || slices.Contains(reserved, name)
	})
	return all
}

func setConditions(status *v1alpha1.EdgeDeviceStatus, d fleet.Device, now time.Time) {
	wanted := deviceConditions(status, d.State)
	// Health needs current evidence. A fault stands until there is evidence against it.
	if d.Liveness.Stale() || d.Duplicate || d.StateOutdated {
		for name, c := range wanted {
			if !c.problem {
				wanted[name] = deviceCondition{Condition: metav1.Condition{Type: name, Status: metav1.ConditionUnknown, Reason: "DeviceStale"}}
			}
		}
	}
	wanted[topics.Ready] = deviceCondition{Condition: readyOrPrevious(status, d)}
	if d.Duplicate {
		for _, name := range []string{v1alpha1.ConditionDuplicateName, Stalled} {
			wanted[name] = deviceCondition{metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: "TwoAgents", Message: fleet.DuplicateMessage}, name != Stalled}
		}
	}

	for _, name := range status.ManagedConditions {
		if _, kept := wanted[name]; !kept {
			meta.RemoveStatusCondition(&status.Conditions, name)
		}
	}
	status.ManagedConditions = slices.SortedFunc(maps.Keys(wanted), compareTypes)
	var problems []string
	for _, name := range status.ManagedConditions {
		c := wanted[name]
		c.LastTransitionTime = metav1.NewTime(now)
		meta.SetStatusCondition(&status.Conditions, c.Condition)
		if c.problem {
			problems = append(problems, name)
		}
	}
	status.Problems = strings.Join(problems, ",")
	slices.SortFunc(status.Conditions, func(a, b metav1.Condition) int { return compareTypes(a.Type, b.Type) })
}

// compareTypes puts Ready first.
func compareTypes(a, b string) int {
	key := func(name string) string {
		if name == topics.Ready {
			return ""
		}
		return name
	}
	return cmp.Compare(key(a), key(b))
}
