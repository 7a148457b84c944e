package placement

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
)

// BySpec reports whether the object's devices are those of its spec.selector, and not of annotations.
func BySpec(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind() == v1alpha1.GroupVersion.WithKind("EdgeConfig")
}

func ofSpec(object *unstructured.Unstructured) Placement {
	p := Placement{Names: sets.New[string]()}
	for _, key := range []string{v1alpha1.DevicesAnnotation, v1alpha1.SelectorAnnotation} {
		// Ignoring the annotation is unsafe: its author meant a few devices, and an absent spec.selector means all.
		if _, found := object.GetAnnotations()[key]; found {
			p.Ambiguous = p.problem("AmbiguousSelector", "Nothing is sent, because an EdgeConfig takes its devices from spec.selector alone: remove the annotation %s", key)
			return p
		}
	}
	var typed metav1.LabelSelector
	fields, _, err := unstructured.NestedMap(object.Object, "spec", "selector")
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed)
	}
	if err == nil {
		p.Selector, err = metav1.LabelSelectorAsSelector(&typed)
	}
	if err != nil {
		p.Selector, p.Unreadable = nil, p.problem("InvalidSelector", "spec.selector cannot be read: %v", err)
		return p
	}
	p.SelectorText = p.Selector.String()
	return p
}
