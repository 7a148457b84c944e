package objects

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

const (
	byteOrderMark = '\uFEFF'
	// maxWarnings bounds the Events of one sort on one object, in one pass.
	maxWarnings = 10
)

// placement is where an object asks to go: to the named devices and to those selected.
type placement struct {
	names    sets.Set[string]
	selector labels.Selector // nil selects none
	problems []rules.Warning
}

func placementOf(object *unstructured.Unstructured, rule rules.Rule) placement {
	p := placement{names: sets.New[string]()}
	annotations := object.GetAnnotations()
	list, hasList := annotations[v1alpha1.DevicesAnnotation]
	selector, hasSelector := annotations[v1alpha1.SelectorAnnotation]

	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || blank(r) })
	if !hasList && !hasSelector && rule.DefaultDevices != nil {
		names = rule.DefaultDevices(object)
	}
	for _, name := range names {
		if err := topics.CheckName(name); err == nil {
			p.names.Insert(name)
		} else if len(p.problems) < maxWarnings {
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

func (p *placement) parseSelector(text string) {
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
	p.selector = selector
}

func blank(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark }

func (p *placement) problem(reason, format string, args ...any) {
	p.problems = append(p.problems, rules.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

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
	// Or each device would be sent the names of all, and again whenever one is added.
	delete(annotations, v1alpha1.DevicesAnnotation)
	delete(annotations, v1alpha1.SelectorAnnotation)
	if len(annotations) > 0 {
		metadata["annotations"] = annotations
	}

	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(struct {
		APIVersion string         `json:"apiVersion"`
		Kind       string         `json:"kind"`
		Metadata   map[string]any `json:"metadata"`
		Spec       any            `json:"spec,omitempty"`
	}{object.GetAPIVersion(), object.GetKind(), metadata, object.Object["spec"]})
	return []byte(text.String()), err
}
