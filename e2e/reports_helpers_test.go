package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

const (
	edgeServiceYAML = `{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, spec: {config: {fps: 30}}}`
	managedJobYAML  = `{apiVersion: batch/v1, kind: Job, spec: {managedBy: outvane.dev/bridge,
		template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}}`
	jobCompleteReport = `{"status": {"succeeded": %d, "conditions": [{"type": "Complete", "status": "True"}]}}`
)

// assignedObject is an object in the namespace default that has opted in to a test's fleet.
type assignedObject struct {
	*stack.Stack
	client     dynamic.ResourceInterface
	kind, name string
}

func startThreeAgents(s *stack.Stack) []*stack.Agent {
	return []*stack.Agent{s.StartAgent(named(s, "a")), s.StartAgent(named(s, "b")), s.StartAgent(named(s, "c"))}
}

// assignObject creates an object from a manifest that lacks its name, its fleet and its devices.
func assignObject(t *testing.T, s *stack.Stack, name, manifest string, agents ...*stack.Agent) assignedObject {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		t.Fatal(err)
	}
	annotations, devices := map[string]string{}, ""
	for _, agent := range agents {
		devices += agent.Name + ", "
		annotations["outvane.dev/devices"] = devices
	}
	for key, value := range object.GetAnnotations() {
		annotations[key] = value
	}
	object.SetName(named(s, name))
	object.SetLabels(map[string]string{"outvane.dev/fleet": s.Fleet})
	object.SetAnnotations(annotations)

	kind := object.GroupVersionKind()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	o := assignedObject{s, s.Cluster.Dynamic.Resource(resource).Namespace("default"), strings.ToLower(kind.GroupKind().String()), object.GetName()}
	if _, err := o.client.Create(t.Context(), object, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	return o
}

func (o assignedObject) path() string { return o.kind + "/default/" + o.name }

// arg names the object to kubectl.
func (o assignedObject) arg() string { return o.kind + "/" + o.name }

func (o assignedObject) report(agent *stack.Agent, format string, args ...any) {
	o.T.Helper()
	agent.Do("PUT", "/v1/reports/"+o.path(), fmt.Sprintf(format, args...))
}

// reaches waits until each agent serves the object, and it has what the YAML of want has.
func (o assignedObject) reaches(want string, agents ...*stack.Agent) {
	o.T.Helper()
	for _, agent := range agents {
		sandbox.Eventually(o.T, o.name+" reaches "+agent.Name, func() error {
			code, body, err := agent.Try("GET", "/v1/assignments/"+o.path(), "")
			if code != http.StatusOK {
				return cmp.Or(err, fmt.Errorf("%d %s", code, body))
			}
			return jsonHas([]byte(body), want)
		})
	}
}

func (o assignedObject) leaves(agent *stack.Agent) {
	o.T.Helper()
	sandbox.Eventually(o.T, o.name+" leaves "+agent.Name, func() error {
		if code, body, err := agent.Try("GET", "/v1/assignments/"+o.path(), ""); code != http.StatusNotFound {
			return cmp.Or(err, fmt.Errorf("%d %s", code, body))
		}
		return nil
	})
}

// shows waits until the object in the cluster has what the YAML of want has.
func (o assignedObject) shows(t *testing.T, want string) (object *unstructured.Unstructured) {
	t.Helper()
	sandbox.Eventually(t, o.name+" shows "+want, func() (err error) {
		if object, err = o.client.Get(t.Context(), o.name, metav1.GetOptions{}); err != nil {
			return err
		}
		object.SetManagedFields(nil)
		text, err := json.Marshal(object)
		return cmp.Or(err, jsonHas(text, want))
	})
	return object
}

// jsonHas says how a document lacks the fields that the YAML of want gives. Null
// stands for a field that is absent, and lists must be of the same length.
func jsonHas(document []byte, want string) error {
	var got, wanted any
	if err := cmp.Or(json.Unmarshal(document, &got), yaml.Unmarshal([]byte(want), &wanted)); err != nil {
		return err
	}
	if !valueHas(got, wanted) {
		return fmt.Errorf("got %s, want %s", document, want)
	}
	return nil
}

func valueHas(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if !valueHas(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		for i := range min(len(items), len(want)) {
			if !valueHas(items[i], want[i]) {
				return false
			}
		}
		return len(items) == len(want)
	}
	return reflect.DeepEqual(got, want)
}
