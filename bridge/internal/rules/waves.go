package rules

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
)

// applyRollout writes status.rollout, the devices at fault, Ready and Stalled. noDevices is Ready's message for an object with no devices.
func applyRollout(object *unstructured.Unstructured, in Input, noDevices string) {
	c := condition{kind: "Ready", reason: "NoDevices", message: noDevices, generation: object.GetGeneration()}
	var faults v1alpha1.DeviceFaults
	var isStalled bool
	if in.Rollout == nil {
		remove(object, "status", "rollout")
	} else {
		status := in.Rollout.Status
		set(object, status, "status", "rollout")
		faults = in.Rollout.Faults
		if status.Devices > 0 || status.Revision != status.SpecRevision || status.Phase == v1alpha1.RolloutHalted {
			c.reason, c.message, isStalled = rolloutReadiness(status, in.Rollout.Blocked)
			c.status = c.reason == v1alpha1.ReasonRolloutComplete
		}
	}
	if in.NotSent != nil {
		c.status, c.reason, c.message, isStalled = false, in.NotSent.Reason, in.NotSent.Message, true
	}
	if in.CutOff {
		faults.DevicesAtFault = slices.Clone(faults.DevicesAtFault)
		for i, f := range faults.DevicesAtFault {
			if f.Reason == v1alpha1.FaultStale {
				faults.DevicesAtFault[i] = newFault(f.Name, v1alpha1.ReasonBrokerUnreachable, "")
			}
		}
	}
	setList(object, faults.DevicesAtFault, "status", "devicesAtFault")
	setCount(object, int64(faults.MoreAtFault), "status", "moreAtFault")
	setCondition(object, c.withEvidence(in), in.Now)

	switch {
	case isStalled:
		c.kind, c.status = stalled, true
		setCondition(object, c, in.Now)
	case !in.CutOff: // a bridge that is cut off has no evidence that the stall has ended
		removeCondition(object, stalled)
	}
}

// rolloutReadiness keeps counts that change often out of its messages, since each change of a condition is written at once, outside the budget.
func rolloutReadiness(s v1alpha1.RolloutStatus, blocked bool) (reason, message string, isStalled bool) {
	failed := int(s.Failed - s.Excused)
	var names []string
	for _, f := range s.Failures[:min(len(s.Failures), failed)] {
		names = append(names, withDetail(f.Name, f.Reason+prefixed(": ", f.Message)))
	}
	message = s.Message + prefixed("; failed: ", enumerateOf(names, failed))
	undone := s.Revision != s.SpecRevision
	switch {
	case s.Phase == v1alpha1.RolloutHalted:
		return v1alpha1.ReasonRolloutHalted, message, true
	case s.Phase == v1alpha1.RolloutPaused:
		return v1alpha1.ReasonRolloutPaused, message, false
	case undone:
		return v1alpha1.ReasonRolloutUndone, fmt.Sprintf("Revision %d, which the spec still is, was undone. %s", s.SpecRevision, message), s.Phase == v1alpha1.RolloutComplete
	case s.Phase == v1alpha1.RolloutProgressing:
		return v1alpha1.ReasonRolloutProgressing, message, false
	case failed > int(s.MaxFailures) || failed > 0 && s.Updated+s.Updating == 0:
		return v1alpha1.ReasonDevicesFailed, message, true
	case blocked:
		return v1alpha1.ReasonDevicesFailed, message + "; under perSite, other devices of their sites wait until they are healthy or the rollout is resumed", true
	case s.Updating+s.Waiting > 0:
		return v1alpha1.ReasonDevicesNotReady, message + "; some devices that are online are not healthy on it yet", false
	case s.Updated == 0:
		return v1alpha1.ReasonDevicesNotReady, message + "; no device that has it is online and healthy", false
	case s.Offline+s.Unsupported+s.Excused > 0:
		message += "; status.rollout counts the devices that are offline, unsupported or excused"
	}
	return v1alpha1.ReasonRolloutComplete, message, false
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
