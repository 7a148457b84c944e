package objects

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/topics"
)

// shared starts on first use, so that fuzzing starts nothing. It has no garbage collector.
var shared func() *cluster.Cluster

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	sandbox.Main(m, func(t sandbox.T) {
		shared = sync.OnceValue(func() *cluster.Cluster { return cluster.Start(t, cluster.Options{}) })
	})
}

// world is one test's share of the cluster: a fleet and a namespace of one name.
type world struct {
	*testing.T
	name string
}

var worlds atomic.Int64

func newWorld(t *testing.T) world {
	t.Parallel()
	w := world{t, fmt.Sprint("w", worlds.Add(1))}
	w.createIn("", `{apiVersion: v1, kind: Namespace, metadata: {name: $W}}`)
	return w
}

// expand puts the world's name for $W. Its devices are $W-a, $W-b and so on.
func (w world) expand(text string) string { return strings.ReplaceAll(text, "$W", w.name) }

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// object is a handle on one object in the cluster.
type object struct {
	world
	client dynamic.ResourceInterface
	ref    topics.ObjectRef
	uid    string
}

func (w world) create(manifest string) object {
	w.Helper()
	return w.createIn(w.name, manifest)
}

func (w world) createIn(namespace, manifest string) object {
	w.Helper()
	u := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal([]byte(w.expand(manifest)), u))
	kind := u.GroupVersionKind()
	client := shared().Dynamic.Resource(kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s")).Namespace(namespace)
	u, err := client.Create(w.Context(), u, metav1.CreateOptions{})
	w.must(err)
	return object{w, client, topics.ObjectRef{Kind: strings.ToLower(kind.GroupKind().String()), Namespace: namespace, Name: u.GetName()}, string(u.GetUID())}
}

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// install applies a CRD of one version, and waits until it is served. A kubectl for each would cost more than the tests.
func (w world) install(manifest string) {
	w.Helper()
	crd := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal([]byte(w.expand(manifest)), crd))
	_, err := shared().Dynamic.Resource(crds).Apply(w.Context(), crd.GetName(), crd, metav1.ApplyOptions{FieldManager: "test"})
	w.must(err)
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	resource := schema.ParseGroupResource(crd.GetName()).WithVersion(versions[0].(map[string]any)["name"].(string))
	sandbox.Eventually(w, crd.GetName()+" to be served", func() error {
		_, err := shared().Dynamic.Resource(resource).List(w.Context(), metav1.ListOptions{})
		return err
	})
}

func (w world) uninstall(name string) {
	w.Helper()
	client, name := shared().Dynamic.Resource(crds), w.expand(name)
	w.must(client.Delete(w.Context(), name, metav1.DeleteOptions{}))
	w.await(name+" to go", "true", func() string {
		_, err := client.Get(w.Context(), name, metav1.GetOptions{})
		return fmt.Sprint(apierrors.IsNotFound(err))
	})
}

// metadata opts an object in, for the devices named.
func metadata(name, devices string) string {
	return fmt.Sprintf(`metadata: {name: %s, labels: {outvane.dev/fleet: $W}, annotations: {outvane.dev/devices: %q}}`, name, devices)
}

func (w world) edgeService(name, devices string) object {
	w.Helper()
	return w.create(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, ` + metadata(name, devices) + `}`)
}

func (w world) loadBalancer(name, devices string) object {
	w.Helper()
	return w.create(`{apiVersion: v1, kind: Service, ` + metadata(name, devices) + `, spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
}

func (w world) job(name, devices string) object {
	w.Helper()
	return w.create(`{apiVersion: batch/v1, kind: Job, ` + metadata(name, devices) + `,
		spec: {managedBy: outvane.dev/bridge, template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}}`)
}

func (w world) edgeDevice(name, labels string) object {
	w.Helper()
	return w.createIn("", `{apiVersion: outvane.dev/v1alpha1, kind: EdgeDevice, metadata: {name: `+name+`, labels: {`+labels+`}}}`)
}

func (o object) patch(patch string, subresource ...string) {
	o.Helper()
	body, err := yaml.YAMLToJSON([]byte(o.expand(patch)))
	o.must(err)
	_, err = o.client.Patch(o.Context(), o.ref.Name, types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
	o.must(err)
}

func (o object) delete() {
	o.Helper()
	o.must(o.client.Delete(o.Context(), o.ref.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// field returns the JSON at a dotted path.
func (o object) field(path string) string {
	o.Helper()
	u, err := o.client.Get(o.Context(), o.ref.Name, metav1.GetOptions{})
	o.must(err)
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, strings.Split(path, ".")...)
	text, err := json.Marshal(value)
	o.must(err)
	return string(text)
}

// shows waits until the field at path equals want, which is YAML.
func (o object) shows(path, want string) {
	o.Helper()
	text, err := yaml.YAMLToJSON([]byte(o.expand(want)))
	o.must(err)
	o.await(o.ref.Name+" "+path, string(text), func() string { return o.field(path) })
}

func (w world) await(what, want string, get func() string) {
	w.Helper()
	sandbox.Eventually(w, what, func() error {
		if got := get(); got != w.expand(want) {
			return fmt.Errorf("got %s, want %s", got, w.expand(want))
		}
		return nil
	})
}

func (o object) list(resource schema.GroupVersionResource, options metav1.ListOptions) []unstructured.Unstructured {
	o.Helper()
	list, err := shared().Dynamic.Resource(resource).Namespace(reportNamespace(o.ref)).List(o.Context(), options)
	o.must(err)
	return list.Items
}

// warned waits for an Event on the object.
func (o object) warned(reason, fragment string) {
	o.Helper()
	sandbox.Eventually(o, "the Event "+reason, func() error {
		var seen []string
		for _, event := range o.list(schema.GroupVersionResource{Version: "v1", Resource: "events"}, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + o.uid}) {
			seen = append(seen, fmt.Sprint(event.Object["reason"], ": ", event.Object["message"]))
			if event.Object["reason"] == reason && strings.Contains(event.Object["message"].(string), o.expand(fragment)) {
				return nil
			}
		}
		return fmt.Errorf("saw only %q", seen)
	})
}

// hasEdgeReports waits until the object's EdgeReports are those of these devices. "own" is the one with none.
func (o object) hasEdgeReports(devices ...string) {
	o.Helper()
	o.await("the EdgeReports of "+o.ref.Name, strings.Join(devices, " "), func() string {
		var found []string
		for _, record := range o.list(v1alpha1.GroupVersion.WithResource("edgereports"), metav1.ListOptions{}) {
			if owners := record.GetOwnerReferences(); len(owners) == 1 && string(owners[0].UID) == o.uid {
				device, named, _ := unstructured.NestedString(record.Object, "spec", "device")
				if !named {
					device = "own"
				}
				found = append(found, device)
			}
		}
		slices.Sort(found)
		return strings.Join(found, " ")
	})
}
