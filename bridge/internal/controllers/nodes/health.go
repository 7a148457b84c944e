package nodes

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
)

// healthAnnotation holds the health of a registered Node's extended resources, for which its status has no field.
const healthAnnotation = "outvane.dev/resource-health"

func setResourceHealth(node *corev1.Node, device *v1alpha1.EdgeDevice) {
	health := map[string]string{}
	for name, reported := range device.Status.ResourceHealth {
		if health[name] = reported; stale(device) {
			health[name] = string(corev1.ConditionUnknown)
		}
	}
	if len(health) == 0 {
		delete(node.Annotations, healthAnnotation)
		return
	}
	text, _ := json.Marshal(health) // strings cannot fail
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, healthAnnotation, string(text))
}
