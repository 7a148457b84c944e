package objects

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

const devicesKey, selectorKey = v1alpha1.DevicesAnnotation, v1alpha1.SelectorAnnotation

func placed(rule rules.Rule, annotations map[string]string) placement {
	object := &unstructured.Unstructured{}
	object.SetAnnotations(annotations)
	return placementOf(object, rule)
}

func TestPlacement(t *testing.T) {
	withDefault := rules.Rule{DefaultDevices: func(*unstructured.Unstructured) []string { return []string{"node"} }}
	for _, test := range []struct {
		rule        rules.Rule
		annotations map[string]string
		want        string
	}{
		{annotations: map[string]string{devicesKey: "\uFEFF b, a,,a\r\nc d,\u00a0"}, want: "[a b c d]"},
		{annotations: map[string]string{devicesKey: "a,B,c/d"}, want: "[a] InvalidDeviceName InvalidDeviceName"},
		{annotations: map[string]string{devicesKey: "a", selectorKey: " site = x,\r\n"}, want: "[a] {site=x}"},
		{annotations: map[string]string{selectorKey: "\uFEFF "}, want: "[] {}"},
		{annotations: map[string]string{selectorKey: ","}, want: "[] InvalidSelector"},
		{annotations: map[string]string{selectorKey: "\x00a=b"}, want: "[] InvalidSelector"},
		{annotations: map[string]string{devicesKey: "a", selectorKey: "a in b"}, want: "[a] InvalidSelector"},
		{want: "[] NoDevices"},
		{rule: withDefault, want: "[node]"},
		{rule: withDefault, annotations: map[string]string{devicesKey: ""}, want: "[] NoDevices"},
		{rule: withDefault, annotations: map[string]string{selectorKey: "a"}, want: "[] {a}"},
	} {
		p := placed(test.rule, test.annotations)
		got := fmt.Sprint(sets.List(p.names))
		if p.selector != nil {
			got += " {" + p.selector.String() + "}"
		}
		for _, problem := range p.problems {
			got += " " + problem.Reason
		}
		if got != test.want {
			t.Errorf("%q: got %s, want %s", test.annotations, got, test.want)
		}
	}
}

func FuzzPlacement(f *testing.F) {
	f.Add("a, b,", "site in (a,b),!test")
	f.Add("\uFEFFA/+\r\n", " ,")
	f.Fuzz(func(t *testing.T, devices, selector string) {
		p := placed(rules.Rule{}, map[string]string{devicesKey: devices, selectorKey: selector})
		for name := range p.names {
			if topics.CheckName(name) != nil || !strings.Contains(devices, name) {
				t.Errorf("%q names the device %q", devices, name)
			}
		}
		if p.selector != nil && p.selector.Empty() && strings.TrimFunc(selector, blank) != "" {
			t.Errorf("%q selects every device", selector)
		}
		if p.selector == nil && len(p.problems) == 0 {
			t.Errorf("%q is ignored in silence", selector)
		}
	})
}
