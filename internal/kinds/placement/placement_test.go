package placement

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/input"
)

func annotated(annotations map[string]string) Placement {
	return Of(&metav1.ObjectMeta{Annotations: annotations}, []string{"fallback"})
}

func TestAnnotationsAsPeopleTypeThem(t *testing.T) {
	const list, selector = v1alpha1.DevicesAnnotation, v1alpha1.SelectorAnnotation
	for _, c := range []struct {
		annotations map[string]string
		want        string
	}{
		{nil, "fallback"},
		{map[string]string{"outvane.dev/selecter": "name=b"}, "fallback UnknownAnnotation"},
		{map[string]string{v1alpha1.SourcesAnnotation: "x", "example.com/selecter": ""}, "fallback"},
		{map[string]string{list: "a", "outvane.dev/later": ""}, "a"},
		{map[string]string{list: "\uFEFFa ,\r\n b,"}, "a b"},
		{map[string]string{list: "a,B"}, "a InvalidDeviceName"},
		{map[string]string{list: " "}, "NoDevices"},
		{map[string]string{list: "a", selector: "name=b,\n"}, "a b"},
		{map[string]string{selector: ""}, "a b fallback"},
		{map[string]string{list: "a", selector: " "}, "AmbiguousSelector"},
		{map[string]string{list: "", selector: ""}, "AmbiguousSelector"},
		{map[string]string{selector: ","}, "InvalidSelector"},
		{map[string]string{selector: "\x00name=b"}, "InvalidSelector"},
		{map[string]string{list: "a", selector: "a in b"}, "a InvalidSelector"},
		{map[string]string{list: "b\u00a0a"}, "a b"},
	} {
		p := annotated(c.annotations)
		var got []string
		for _, name := range []string{"a", "b", "fallback"} {
			if p.Wants(name, &v1alpha1.EdgeDevice{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"name": name}}}) {
				got = append(got, name)
			}
		}
		for _, problem := range p.Problems {
			got = append(got, problem.Reason)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q: got %v, want %s", c.annotations, got, c.want)
		}
	}
}

func FuzzOf(f *testing.F) {
	f.Add("a, b", "site in (x,y)")
	f.Add("a/#", "\x00")
	f.Fuzz(func(t *testing.T, list, selector string) {
		p := annotated(map[string]string{v1alpha1.DevicesAnnotation: list, v1alpha1.SelectorAnnotation: selector})
		for name := range p.Names {
			if err := input.CheckName(name); err != nil {
				t.Error(err)
			}
		}
		if p.Selector != nil && p.Selector.Empty() && strings.TrimFunc(selector, blank) != "" {
			t.Errorf("%q selects every device", selector)
		}
	})
}

func TestJointInferenceGoesToItsEdgeWorkersNode(t *testing.T) {
	for _, c := range []struct{ kind, worker, want string }{
		{"JointInferenceService", "edgeWorker", "[gate-1]"},
		{"JointInferenceService", "cloudWorker", "[]"},
		{"FeatureExtractionService", "edgeWorker", "[]"},
	} {
		var object unstructured.Unstructured
		const manifest = `{"apiVersion":"sedna.io/v1alpha1","kind":%q,"spec":{%q:{"template":{"spec":{"nodeName":"gate-1"}}}}}`
		if err := object.UnmarshalJSON(fmt.Appendf(nil, manifest, c.kind, c.worker)); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(DefaultDevices(&object)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
