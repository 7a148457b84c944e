package objects

import (
	"bytes"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// sameValue compares JSON as the API server keeps it: 2 is 2.0, and a field that
// holds null or an empty object is as good as absent.
func sameValue(a, b any) bool { return equal(a, b, func(x, y float64) bool { return x == y }) }

// sameText is sameValue for JSON text, whose keys the API server reorders.
func sameText(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && sameValue(x, y)
}

// onlyRefreshes reports whether next differs from old, and only in what may wait for the budget:
// status.metrics, the lists of faults and pinned settings, a rollout's counts, and the values of existing numbers.
func onlyRefreshes(old, next *unstructured.Unstructured) bool {
	before, _ := old.Object["status"].(map[string]any)
	after, _ := next.Object["status"].(map[string]any)
	return !sameValue(before, after) && sameValue(old.Object["spec"], next.Object["spec"]) &&
		everyField(before, after, func(field string, a, b any) bool {
			switch field {
			case "metrics", "devicesAtFault", "moreAtFault", "pinned":
				return true
			case "rollout":
				return sameStage(a, b)
			case "conditions", "observedGeneration", "loadBalancer":
				return sameValue(a, b)
			}
			return equal(a, b, func(_, _ float64) bool { return true })
		})
}

// sameStage reports whether two values of status.rollout differ in no more than their counts and their lists of devices.
func sameStage(a, b any) bool {
	before, _ := a.(map[string]any)
	after, _ := b.(map[string]any)
	return !slices.ContainsFunc([]string{"phase", "revision", "specRevision", "wave", "observedResume", "observedUndo"},
		func(field string) bool { return !sameValue(before[field], after[field]) })
}

func equal(a, b any, numbers func(x, y float64) bool) bool {
	if x, ok := number(a); ok {
		y, ok := number(b)
		return ok && numbers(x, y)
	}
	if x, ok := a.([]any); ok {
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, func(a, b any) bool { return equal(a, b, numbers) })
	}
	x, aIsObject := a.(map[string]any)
	y, bIsObject := b.(map[string]any)
	if (aIsObject || a == nil) && (bIsObject || b == nil) {
		return everyField(x, y, func(_ string, a, b any) bool { return equal(a, b, numbers) })
	}
	return !aIsObject && a == b
}

func number(value any) (float64, bool) {
	if n, ok := value.(int64); ok {
		return float64(n), true
	}
	n, ok := value.(float64)
	return n, ok
}

// everyField reports whether ok holds for each field that either object has.
func everyField(a, b map[string]any, ok func(field string, a, b any) bool) bool {
	for field, value := range a {
		if !ok(field, value, b[field]) {
			return false
		}
	}
	for field, value := range b {
		if _, seen := a[field]; !seen && !ok(field, nil, value) {
			return false
		}
	}
	return true
}
