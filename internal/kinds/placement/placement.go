// Package placement reads which fleet and devices a Kubernetes object asks for.
package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/kinds"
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
	// SelectorText is the selector in its standard spelling.
	SelectorText string
	// Skipped are the devices that a Job is to go on without.
	Skipped  sets.Set[string]
	Problems []Problem
	// Unreadable is the first of the problems that hides which devices were meant.
	// Ambiguous is the problem, if there is one, for which the whole placement is refused.
	Unreadable, Ambiguous *Problem
}

// Problem is a mistake in the annotations.
type Problem struct {
	Reason  string // CamelCase
	Message string
}

// Of reads an object's annotations, or an EdgeConfig's spec. The defaults are its devices if it has neither annotation.
func Of(object metav1.Object, defaults []string) Placement {
	if u, ok := object.(*unstructured.Unstructured); ok && BySpec(u) {
		return ofSpec(u)
	}
	annotations := object.GetAnnotations()
	p := Placement{Names: sets.New[string](), Skipped: sets.New(Split(annotations[v1alpha1.SkipAnnotation])...)}
	list, hasList := annotations[v1alpha1.DevicesAnnotation]
	selector, hasSelector := annotations[v1alpha1.SelectorAnnotation]

	names := Split(list)
	if !hasList && !hasSelector {
		names = defaults
		p.checkSpelling(annotations)
	}
	for _, name := range names {
		if err := input.CheckName(name); err == nil {
			p.Names.Insert(name)
		} else if len(p.Problems) < maxInvalidNames {
			p.Unreadable = cmp.Or(p.Unreadable, p.problem("InvalidDeviceName", "A device is left out: %v", err))
		}
	}
	switch {
	case hasSelector:
		p.parseSelector(selector)
	case len(names) == 0 && p.Unreadable == nil:
		p.problem("NoDevices", "No device is named: set the annotation %s or %s", v1alpha1.DevicesAnnotation, v1alpha1.SelectorAnnotation)
	}
	if hasList && p.Selector != nil && p.Selector.Empty() {
		p.Ambiguous = p.problem("AmbiguousSelector", "Nothing is sent, because an empty %s means every device, and %s only some: remove one of the two",
			v1alpha1.SelectorAnnotation, v1alpha1.DevicesAnnotation)
	}
	return p
}

// Split returns the names in an annotation, which has commas or blanks between them.
func Split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || blank(r) })
}

// Wants reports whether the device is named or selected. Its object is nil until it first connects.
func (p Placement) Wants(name string, device *v1alpha1.EdgeDevice) bool {
	return p.Ambiguous == nil && (p.Names.Has(name) || device != nil && p.Selects(device))
}

// Selects reports whether the selector matches the device.
func (p Placement) Selects(device *v1alpha1.EdgeDevice) bool {
	return p.Selector != nil && p.Selector.Matches(labels.Set(device.Labels))
}

// DefaultDevices returns the device that an object's spec names, if its kind has a [kinds.Kind.DeviceField].
func DefaultDevices(object *unstructured.Unstructured) []string {
	kind, _ := kinds.Find(strings.ToLower(object.GroupVersionKind().GroupKind().String()))
	if name, _, _ := unstructured.NestedString(object.Object, strings.Split(kind.DeviceField, ".")...); name != "" {
		return []string{name}
	}
	return nil
}

// otherAnnotations are Outvane's valid annotations on an object, besides the two that choose its devices.
var otherAnnotations = []string{
	v1alpha1.SkipAnnotation, v1alpha1.SourcesAnnotation, v1alpha1.AllowVIPAnnotation,
	v1alpha1.CombineAnnotation, v1alpha1.DeviceHostnamesAnnotation, v1alpha1.WriteIndicatorsAnnotation,
	v1alpha1.PausedAnnotation, v1alpha1.ResumeAnnotation, v1alpha1.UndoAnnotation,
}

// checkSpelling treats an unknown annotation of Outvane's as a misspelling of the missing devices or selector annotation.
func (p *Placement) checkSpelling(annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if strings.HasPrefix(strings.ToLower(key), v1alpha1.GroupVersion.Group+"/") && !slices.Contains(otherAnnotations, key) {
			p.Unreadable = p.problem("UnknownAnnotation", "The annotation %s is unknown, so the devices that have the object keep it: use %s or %s",
				key, v1alpha1.DevicesAnnotation, v1alpha1.SelectorAnnotation)
			return
		}
	}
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
		p.Unreadable = cmp.Or(p.Unreadable, p.problem("InvalidSelector",
			"%s cannot be read; write it as for kubectl -l, as in site=berlin,tier!=test: %v", v1alpha1.SelectorAnnotation, err))
		return
	}
	p.Selector, p.SelectorText = selector, selector.String()
}

func blank(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark }

func (p *Placement) problem(reason, format string, args ...any) *Problem {
	problem := Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
	p.Problems = append(p.Problems, problem)
	return &problem
}
