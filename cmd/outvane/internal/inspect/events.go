package inspect

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/internal/show"
)

const shownEvents = 8

// addEvents adds the newest Events about an object. Those of a cluster-scoped one are in the default namespace.
func (c *Cluster) addEvents(ctx context.Context, sheet *show.Sheet, label string, object metav1.Object) {
	namespace := object.GetNamespace()
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	found, err := list[corev1.Event](ctx, c, eventResource, namespace, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(object.GetUID())})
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
