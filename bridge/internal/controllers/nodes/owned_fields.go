package nodes

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const ownedFieldsAnnotation = "outvane.dev/written"

// ownedFields is what a bridge last wrote to a Node. It is stored on the Node by the
// same request, so it outlives the bridge and cannot fall behind. An entry that
// no longer matches the Node has been taken by another writer.
//
// Server-side apply would not do: giving up a resource there deletes whichever of
// its capacity and allocatable the new owner has not yet changed.
type ownedFields struct {
	Fleet string `json:"fleet"`
	// Registered says that the bridge made the Node.
	Registered bool   `json:"registered,omitempty"`
	Taint      string `json:"taint,omitempty"`
	// Conditions holds the fingerprint of each condition as it was written.
	Conditions map[corev1.NodeConditionType]string `json:"conditions,omitempty"`
	Resources  resourceSet                         `json:"resources,omitempty"`
}

// readOwnedFields returns the zero value, which owns nothing, if the Node's annotation is absent or damaged.
func readOwnedFields(node *corev1.Node) ownedFields {
	var owned ownedFields
	if node == nil || json.Unmarshal([]byte(node.Annotations[ownedFieldsAnnotation]), &owned) != nil {
		return ownedFields{}
	}
	return owned
}

func (o ownedFields) writeTo(node *corev1.Node) {
	if !o.Registered && len(o.Conditions)+len(o.Resources) == 0 {
		delete(node.Annotations, ownedFieldsAnnotation)
		return
	}
	text, _ := json.Marshal(o) // strings and integers cannot fail
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, ownedFieldsAnnotation, string(text))
}
