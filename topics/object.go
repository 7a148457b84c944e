package topics

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/input"
)

// ObjectRef names a Kubernetes object. As text it is kind/namespace/name, with
// "_" for no namespace.
type ObjectRef struct {
	// Kind is the lower-case kind and group, as in "deployment.apps" or "service".
	Kind      string
	Namespace string
	Name      string
}

// ParseObjectRef is the inverse of [ObjectRef.String].
func ParseObjectRef(text string) (ObjectRef, error) {
	parts := strings.SplitN(text, "/", 3)
	if len(parts) != 3 {
		return ObjectRef{}, fmt.Errorf("object: %.80q is not kind/namespace/name", text)
	}
	ref := ObjectRef{Kind: parts[0], Namespace: parts[1], Name: parts[2]}
	if ref.Namespace == "_" {
		ref.Namespace = ""
	} else if !input.IsDNS(ref.Namespace, 63) {
		return ObjectRef{}, fmt.Errorf("namespace: %.80q is not a valid namespace: use a lower-case DNS name, or _ for none", ref.Namespace)
	}
	if !input.IsDNS(ref.Kind, 317) {
		return ObjectRef{}, fmt.Errorf("kind: %.80q is not a valid kind: use the lower-case kind and group, as in deployment.apps", ref.Kind)
	}
	if !input.IsDNS(ref.Name, 253) {
		return ObjectRef{}, fmt.Errorf("name: %.80q is not a valid object name: use a lower-case DNS name", ref.Name)
	}
	return ref, nil
}

// String returns kind/namespace/name.
func (r ObjectRef) String() string {
	if r.Namespace == "" {
		return r.Kind + "/_/" + r.Name
	}
	return r.Kind + "/" + r.Namespace + "/" + r.Name
}

// MarshalText implements [encoding.TextMarshaler].
func (r ObjectRef) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *ObjectRef) UnmarshalText(text []byte) (err error) {
	*r, err = ParseObjectRef(string(text))
	return err
}

// Assignment gives a device an object, takes one away, or starts a resend of all the device's assignments.
type Assignment struct {
	Object ObjectRef `json:"object,omitzero"`
	// Manifest is the object's type, metadata and spec or data, as Kubernetes JSON.
	Manifest json.RawMessage `json:"manifest,omitempty"`
	// Inputs are what the custom rule of the object's kind reads from a report.
	Inputs []RuleInput `json:"inputs,omitempty"`
	// Deadline is when a Job fails. It is not in the manifest, since programs treat any change of the manifest as new work.
	Deadline time.Time `json:"deadline,omitzero"`
	Removed  bool      `json:"removed,omitempty"`
	// Index is sent with no other field, and only by a bridge of the first release. Its keys are object references.
	Index *Index `json:"index,omitempty"`
	// Part is also sent with no other field.
	Part *Part `json:"part,omitempty"`
}

// Assigned lists the objects that a device holds. It answers a [Resync].
type Assigned struct {
	// Objects has, for each object, the digest of the [Assignment] that delivered it.
	Objects map[ObjectRef]Digest `json:"objects"`
	// Refused are the digests of the latest assignments that the device could not accept.
	Refused []Digest `json:"refused,omitempty"`
}
