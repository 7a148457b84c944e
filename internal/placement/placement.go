// Package placement reads which fleet and devices a Kubernetes object asks for.
package placement

import (
	"fmt"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/input"
)

const (
	byteOrderMark   = '\uFEFF'
	maxInvalidNames = 10
)

// FleetOf returns the fleet of an object of our own kinds.
func FleetOf(object metav1.Object) string {
	if fleet, labelled := object.GetLabels()[v1alpha1.FleetLabel]; labelled {
		return fleet
	}
	return v1alpha1.DefaultFleet
}

// Placement is where an object asks to go: to the named devices and to those selected.
type Placement struct {
	Names    sets.Set[string]
	Selector labels.Selector // nil selects none
	Problems []Problem
}

// Problem is a mistake in the annotations.
type Problem struct {
	Reason  string // CamelCase
	Message string
}

// Of reads an object's annotations. The defaults are its devices if it has neither.
func Of(object metav1.Object, defaults []string) Placement {
	p := Placement{Names: sets.New[string]()}
	annotations := object.GetAnnotations()
	list, hasList := annotations[v1alpha1.DevicesAnnotation]
	selector, hasSelector := annotations[v1alpha1.SelectorAnnotation]

	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || blank(r) })
	if !hasList && !hasSelector {
		names = defaults
	}
	for _, name := range names {
		if err := input.CheckName(name); err == nil {
			p.Names.Insert(name)
		} else if len(p.Problems) < maxInvalidNames {
			p.problem("InvalidDeviceName", "A device is left out: %v", err)
		}
	}
	switch {
	case hasSelector:
		p.parseSelector(selector)
	case len(names) == 0:
		p.problem("NoDevices", "No device is named: set the annotation %s or %s", v1alpha1.DevicesAnnotation, v1alpha1.SelectorAnnotation)
	}
	return p
}

// Wants reports whether the device is named or selected. Its object is nil until it first speaks.
func (p Placement) Wants(name string, device *v1alpha1.EdgeDevice) bool {
	return p.Names.Has(name) || device != nil && p.Selector != nil && p.Selector.Matches(labels.Set(device.Labels))
}

// EdgeWorkerNode returns the node of a Sedna object's edge worker, which is its default device.
func EdgeWorkerNode(object *unstructured.Unstructured) []string {
	if node, _, _ := unstructured.NestedString(object.Object, "spec", "edgeWorker", "template", "spec", "nodeName"); node != "" {
		return []string{node}
	}
	return nil
}

func (p *Placement) parseSelector(text string) {
	text = strings.TrimFunc(text, blank)
	// A comma alone is a mistake, and must not become the empty selector, which selects all.
	if trimmed := strings.TrimSuffix(text, ","); trimmed != "" {
		text = trimmed
	}
	selector, err := labels.Parse(text)
	// The parser takes a NUL for the end of the text.
	if err == nil && strings.ContainsRune(text, 0) {
		err = fmt.Errorf("%.80q has a NUL character", text)
	}
	if err != nil {
		p.problem("InvalidSelector", "%s selects no device; write it as for kubectl -l, as in site=berlin,tier!=test: %v", v1alpha1.SelectorAnnotation, err)
		return
	}
	p.Selector = selector
}

func blank(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark }

func (p *Placement) problem(reason, format string, args ...any) {
	p.Problems = append(p.Problems, Problem{Reason: reason, Message: fmt.Sprintf(format, args...)})
}
