package rules

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

const noneAssigned = "No device is assigned: check the annotation " + v1alpha1.DevicesAnnotation + " or " + v1alpha1.SelectorAnnotation

// condition is what the conditions of all kinds have in common.
type condition struct {
	kind, reason, message string
	status                bool
	// unknown makes the status Unknown, whatever status says.
	unknown bool
	// generation is left out when zero: most kinds have no place for it.
	generation int64
	// updateField names the condition's second timestamp, such as lastUpdateTime, if the API server would show it as null when unset.
	updateField string
	// verified, if set, goes into updateField.
	verified time.Time
}

// withEvidence adds the time of the evidence, and makes the condition Unknown if the bridge is cut off.
func (c condition) withEvidence(in Input) condition {
	if c.verified = in.Verified; in.CutOff {
		c.status, c.unknown, c.reason = false, true, v1alpha1.ReasonBrokerUnreachable
		c.message = strings.TrimSpace("The bridge cannot tell how the devices are. " + in.CutOffCause)
	}
	return c
}

// readiness returns the condition that says whether all devices are ready.
func readiness(kind, headline string, faults []fault, in Input) condition {
	failed, waiting := splitFailed(faults)
	c := condition{kind: kind, message: headline + faultClause("failed", failed) + faultClause("waiting for", waiting)}
	switch {
	case in.NotSent != nil:
		c.reason, c.message = in.NotSent.Reason, in.NotSent.Message
	case len(in.Devices) == 0:
		c.reason, c.message = "NoDevices", noneAssigned
	case len(failed) > 0:
		c.reason = v1alpha1.ReasonDevicesFailed
	case len(waiting) > 0:
		c.reason = v1alpha1.ReasonDevicesNotReady
	default:
		c.reason, c.status = "DevicesReady", true
	}
	return c.withEvidence(in)
}

func findCondition(object *unstructured.Unstructured, kind string) (conditions []any, index int) {
	conditions = get[[]any](object, "status", "conditions")
	return conditions, slices.IndexFunc(conditions, func(c any) bool { return stringField(c, "type") == kind })
}

// trueCondition reports whether the condition is True, and if so returns its message.
func trueCondition(object *unstructured.Unstructured, kind string) (message string, ok bool) {
	conditions, i := findCondition(object, kind)
	if i < 0 || stringField(conditions[i], "status") != "True" {
		return "", false
	}
	return stringField(conditions[i], "message"), true
}

// setCondition replaces the condition of c's type in place, or appends c. Apart from c.verified, its timestamps move only when it changes.
func setCondition(object *unstructured.Unstructured, c condition, now time.Time) {
	conditions, i := findCondition(object, c.kind)
	if i < 0 {
		conditions, i = append(conditions, nil), len(conditions)
	}
	old := conditions[i]
	next := map[string]any{"type": c.kind, "status": "False", "reason": c.reason, "message": kinds.Clip(c.message, maxMessageBytes)}
	if c.unknown {
		next["status"] = "Unknown"
	} else if c.status {
		next["status"] = "True"
	}
	if c.generation != 0 {
		next["observedGeneration"] = c.generation
	}
	stamp := func(field string, follows ...string) {
		next[field] = stringField(old, field)
		if next[field] == "" || slices.ContainsFunc(follows, func(f string) bool { return next[f] != stringField(old, f) }) {
			next[field] = timestamp(now)
		}
	}
	stamp("lastTransitionTime", "status")
	if c.updateField != "" {
		stamp(c.updateField, "status", "reason", "message")
		if !c.verified.IsZero() {
			next[c.updateField] = timestamp(c.verified)
		}
	}
	conditions[i] = next
	set(object, conditions, "status", "conditions")
}

func removeCondition(object *unstructured.Unstructured, kind string) {
	if conditions, i := findCondition(object, kind); i >= 0 {
		setList(object, slices.Delete(conditions, i, i+1), "status", "conditions")
	}
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
