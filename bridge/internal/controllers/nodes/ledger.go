package nodes

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const ledgerAnnotation = "outvane.dev/written"

// ledger is what a bridge last wrote to a Node. It is stored on the Node by the
// same request, so it outlives the bridge and cannot fall behind. An entry that
// no longer matches the Node has been taken by another writer.
//
// Managed fields would not do: giving up a resource there deletes whichever of
// its capacity and allocatable the new owner has not yet changed.
type ledger struct {
	Fleet string `json:"fleet"`
	// Registered says that the bridge made the Node.
	Registered bool   `json:"registered,omitempty"`
	Taint      string `json:"taint,omitempty"`
	// Conditions holds a fingerprint of each.
	Conditions map[corev1.NodeConditionType]string `json:"conditions,omitempty"`
	Resources  resourceSet                         `json:"resources,omitempty"`
}

// readLedger returns a ledger that claims nothing if the Node's is absent or damaged.
func readLedger(node *corev1.Node) ledger {
	var book ledger
	if node == nil || json.Unmarshal([]byte(node.Annotations[ledgerAnnotation]), &book) != nil {
		return ledger{}
	}
	return book
}

func (l ledger) writeTo(node *corev1.Node) {
	if !l.Registered && len(l.Conditions)+len(l.Resources) == 0 {
		delete(node.Annotations, ledgerAnnotation)
		return
	}
	text, _ := json.Marshal(l) // strings and integers cannot fail
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, ledgerAnnotation, string(text))
}
