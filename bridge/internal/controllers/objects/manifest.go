package objects

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

// manifestOf returns what devices receive. No status write changes it.
func manifestOf(object *unstructured.Unstructured) ([]byte, error) {
	metadata := map[string]any{}
	for _, field := range []string{"name", "namespace", "uid", "generation", "creationTimestamp", "labels"} {
		if value, found, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field); found {
			metadata[field] = value
		}
	}
	annotations := object.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	// With these annotations, each device would be sent the names of all, and the object again whenever a device is added.
	delete(annotations, v1alpha1.DevicesAnnotation)
	delete(annotations, v1alpha1.SelectorAnnotation)
	delete(annotations, v1alpha1.SkipAnnotation)
	if len(annotations) > 0 {
		metadata["annotations"] = annotations
	}

	var data, binaryData any
	if object.GetAPIVersion() == kinds.ConfigMap.Version && object.GetKind() == kinds.ConfigMap.Kind {
		data, binaryData = object.Object["data"], object.Object["binaryData"]
	}

	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(struct {
		APIVersion string         `json:"apiVersion"`
		Kind       string         `json:"kind"`
		Metadata   map[string]any `json:"metadata"`
		Spec       any            `json:"spec,omitempty"`
		Data       any            `json:"data,omitempty"`
		BinaryData any            `json:"binaryData,omitempty"`
	}{object.GetAPIVersion(), object.GetKind(), metadata, object.Object["spec"], data, binaryData})
	return []byte(text.String()), err
}
