package inspect

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/show"
)

func isOutvaneKind(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().Group == v1alpha1.GroupVersion.Group
}

// fleetOf returns the fleet of an object of any kind, or nothing if it has not opted in.
func fleetOf(object *unstructured.Unstructured) string {
	if isOutvaneKind(object) {
		return placement.FleetOf(object)
	}
	return object.GetLabels()[v1alpha1.FleetLabel]
}

func conditionLine(c metav1.Condition) string {
	line := fmt.Sprintf("%s is %s%s", c.Type, c.Status, sinceWhen(c))
	if c.Reason != "" {
		line += " (" + c.Reason + ")"
	}
	return show.Join(": ", line, c.Message)
}

func sinceWhen(c metav1.Condition) string {
	if c.LastTransitionTime.IsZero() {
		return ""
	}
	return " for " + show.Age(time.Since(c.LastTransitionTime.Time))
}

func conditionsOf(object *unstructured.Unstructured) (conditions []metav1.Condition) {
	items, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, item := range items {
		var condition metav1.Condition
		if fields, ok := item.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &condition) == nil {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}
