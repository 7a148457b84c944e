package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/show"
	"github.com/outvane/outvane/internal/kinds/placement"
)

func isOurs(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().Group == v1alpha1.GroupVersion.Group
}

// optIn returns the fleet of an object of any kind, or nothing if it has not opted in.
func optIn(object *unstructured.Unstructured) string {
	if isOurs(object) {
		return placement.FleetOf(object)
	}
	return object.GetLabels()[v1alpha1.FleetLabel]
}

func conditionLine(c metav1.Condition) string {
	line := fmt.Sprintf("%s is %s%s", c.Type, c.Status, lasting(c))
	if c.Reason != "" {
		line += " (" + c.Reason + ")"
	}
	return show.Join(": ", line, c.Message)
}

func lasting(c metav1.Condition) string {
	if c.LastTransitionTime.IsZero() {
		return ""
	}
	return " for " + show.Age(time.Since(c.LastTransitionTime.Time))
}

const shownEvents = 8

// addEvents adds the newest Events about an object. Those of a cluster-scoped one are in the default namespace.
func (c *Cluster) addEvents(ctx context.Context, sheet *show.Sheet, label string, object metav1.Object) {
	namespace := object.GetNamespace()
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	found, err := list[corev1.Event](ctx, c, events, namespace, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(object.GetUID())})
	if err != nil {
		sheet.Add(label, "not shown: %v", err)
	}
	when := func(e corev1.Event) time.Time {
		if e.LastTimestamp.IsZero() {
			return e.CreationTimestamp.Time
		}
		return e.LastTimestamp.Time
	}
	slices.SortStableFunc(found, func(a, b corev1.Event) int { return when(b).Compare(when(a)) })
	for _, e := range found[:min(len(found), shownEvents)] {
		sheet.Add(label, "%s ago, %s: %s", show.Age(time.Since(when(e))), e.Reason, e.Message)
	}
}
