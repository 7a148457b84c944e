package nodes

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/metrics"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

// bare starts on first use, so that fuzzing starts nothing. It has no controller manager, and so no garbage collector.
var bare func() *cluster.Cluster

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	sandbox.Main(m, func(t sandbox.T) {
		bare = sync.OnceValue(func() *cluster.Cluster { return startCluster(t, cluster.Options{}) })
	})
}

// startCluster makes a user for each mode, with only the rights that docs/reference/nodes.md lists.
func startCluster(t sandbox.T, options cluster.Options) *cluster.Cluster {
	const grant = `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]s, metadata: {name: %[2]s, namespace: kube-node-lease}, rules: [%[3]s]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sBinding, metadata: {name: %[2]s, namespace: kube-node-lease},
  roleRef: {kind: %[1]s, name: %[2]s}, subjects: [{kind: User, name: %[2]s}]}
`
	const both = `{apiGroups: [outvane.dev], resources: [edgedevices], verbs: [list, watch]},
  {apiGroups: [""], resources: [events], verbs: [create]},
  {apiGroups: [""], resources: [nodes], verbs: [list, watch]},
  {apiGroups: [""], resources: [nodes/status], verbs: [patch]}`
	c := cluster.Start(t, options)
	c.Apply(t, fmt.Sprintf(grant, "ClusterRole", Augment, both)+
		fmt.Sprintf(grant, "ClusterRole", Register, both+`, {apiGroups: [""], resources: [nodes], verbs: [create, patch, delete]}`)+
		fmt.Sprintf(grant, "Role", Register, `{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, patch, update, delete]}`))
	return c
}

// world is one test's fleet. Its first device and Node have the fleet's name.
type world struct {
	*testing.T
	cluster *cluster.Cluster
	admin   *kube.Client
	name    string
	user    string // of a controller, if not its mode's
	// before, if set before a controller starts, sees each of its writes first.
	before func(*http.Request)

	mu     sync.Mutex
	writes []string // method and path
}

var worlds atomic.Int64

func newWorld(t *testing.T, start func() *cluster.Cluster) *world {
	t.Parallel()
	w := &world{T: t, cluster: start(), name: fmt.Sprintf("box-%04d", worlds.Add(1))}
	w.admin = w.client(w.cluster.Config)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) client(config *rest.Config) *kube.Client {
	log := zerolog.New(zerolog.NewTestWriter(w.T))
	client, err := kube.NewClient(config, kube.Options{Fleet: w.name, Metrics: metrics.New(nil, log), Log: log})
	w.must(err)
	return client
}

type recorder struct {
	*world
	next http.RoundTripper
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return r.next.RoundTrip(request)
	}
	if r.before != nil {
		r.before(request)
	}
	response, err := r.next.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusMultipleChoices {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.writes = append(r.writes, request.Method+" "+request.URL.Path)
	}
	return response, err
}

// wrote counts the accepted writes whose method and path contain part.
func (w *world) wrote(part string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(w.writes), func(write string) bool { return !strings.Contains(write, part) }))
}

// start runs a controller as the bridge does.
func (w *world) start(o Options) (stop func()) {
	user := string(o.Mode)
	if w.user != "" {
		user = w.user
	}
	config := w.cluster.ConfigFor(w.T, user)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{w, next} })
	o.Client = w.client(config)
	o.Devices = devices.NewCache(o.Client)
	o.Events = kube.NewEvents(o.Client)
	if o.LeasePeriod == 0 {
		o.LeasePeriod = 200 * time.Millisecond
	}
	controller := New(o)
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { o.Devices.Run(ctx) })
	running.Go(func() { o.Events.Run(ctx) })
	running.Go(func() {
		if o.Devices.WaitSynced(ctx) {
			controller.Run(ctx)
		}
	})
	stop = func() { cancel(); running.Wait() }
	w.Cleanup(stop)
	return stop
}

type status = v1alpha1.EdgeDeviceStatus

func resources(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range slices.Chunk(pairs, 2) {
		list[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return list
}

func judge(kind string, value metav1.ConditionStatus, reason string) func(*status) {
	return func(s *status) {
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{Type: kind, Status: value, Reason: reason})
		if !slices.Contains(s.ManagedConditions, kind) {
			s.ManagedConditions = append(s.ManagedConditions, kind)
		}
	}
}

func announce(name corev1.ResourceName, n int64) func(*status) {
	return func(s *status) { s.Capacity[name], s.Allocatable[name] = quantityOf(n), quantityOf(n) }
}

// drop removes conditions and resources.
func drop(names ...string) func(*status) {
	return func(s *status) {
		for _, name := range names {
			meta.RemoveStatusCondition(&s.Conditions, name)
			delete(s.Capacity, corev1.ResourceName(name))
			delete(s.Allocatable, corev1.ResourceName(name))
		}
	}
}

var (
	heard    = judge("Ready", "True", "EdgeReady")
	linkLost = judge("Ready", "Unknown", v1alpha1.ReasonLinkLost)
	stopped  = judge("Ready", "False", v1alpha1.ReasonAgentStopped)
)

func (w *world) addDevice(name string, edits ...func(*status)) {
	w.Helper()
	_, err := w.admin.Devices().Create(w.Context(), &v1alpha1.EdgeDevice{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.FleetLabel: w.name}},
	}, metav1.CreateOptions{})
	w.must(err)
	w.editDevice(name, append([]func(*status){func(s *status) {
		s.AgentVersion = "v1.2.3"
		s.Capacity = resources("cpu", "4", "memory", "8Gi", "nvidia.com/gpu", "1")
		s.Allocatable = resources("cpu", "4", "memory", "8092Mi", "nvidia.com/gpu", "1")
	}, heard, judge("MemoryPressure", "False", "Enough"), judge("ThermalPressure", "False", "Cool")}, edits...)...)
}

func (w *world) editDevice(name string, edits ...func(*status)) {
	w.Helper()
	device, err := w.admin.Devices().Get(w.Context(), name, metav1.GetOptions{})
	w.must(err)
	for _, edit := range edits {
		edit(&device.Status)
	}
	_, err = w.admin.Devices().UpdateStatus(w.Context(), device, metav1.UpdateOptions{})
	w.must(err)
}

func (w *world) deleteDevice(name string) {
	w.Helper()
	w.must(w.admin.Devices().Delete(w.Context(), name, metav1.DeleteOptions{}))
}

// addRealNode makes a Node as a kubelet does, in the fleet given, if any.
func (w *world) addRealNode(fleet string) {
	w.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.name}, Status: corev1.NodeStatus{
		NodeInfo:  corev1.NodeSystemInfo{KubeletVersion: "v1.34.0"},
		Addresses: []corev1.NodeAddress{{Type: "InternalIP", Address: "192.0.2.7"}, {Type: "InternalIP", Address: "2001:db8::7"}},
		Capacity:  resources("cpu", "2"), Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True", Reason: "KubeletReady"}},
	}}
	if fleet != "" {
		node.Labels = map[string]string{v1alpha1.FleetLabel: fleet}
	}
	_, err := w.admin.Nodes().Create(w.Context(), node, metav1.CreateOptions{})
	w.must(err)
}

// patchNode sends a strategic merge patch, as a kubelet and kubectl do.
func (w *world) patchNode(patch string, subresource ...string) {
	w.Helper()
	_, err := w.admin.Nodes().Patch(w.Context(), w.name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	w.must(err)
}

func (w *world) node() *corev1.Node {
	w.Helper()
	node, err := w.admin.Nodes().Get(w.Context(), w.name, metav1.GetOptions{})
	w.must(err)
	return node
}

func conditionWords(node *corev1.Node) (words []string) {
	for _, c := range node.Status.Conditions {
		words = append(words, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
	}
	return words
}

// resourceWords gives capacity/allocatable.
func resourceWords(node *corev1.Node) (words []string) {
	for name, capacity := range node.Status.Capacity {
		words = append(words, fmt.Sprintf("%s=%s/%s", name, &capacity, new(node.Status.Allocatable[name])))
	}
	for name := range node.Status.Allocatable {
		if _, listed := node.Status.Capacity[name]; !listed {
			words = append(words, fmt.Sprintf("%s=/stray", name))
		}
	}
	return words
}

func taintWords(node *corev1.Node) (words []string) {
	for _, taint := range node.Spec.Taints {
		words = append(words, taint.ToString())
	}
	return words
}

// await waits until the view of the Node is exactly the words given, in any order.
func (w *world) await(view func(*corev1.Node) []string, want string) {
	w.Helper()
	sandbox.Eventually(w.T, "the Node", func() error {
		node, err := w.admin.Nodes().Get(w.Context(), w.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if got := slices.Sorted(slices.Values(view(node))); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
			return fmt.Errorf("got %v, want %s", got, want)
		}
		return nil
	})
}

func (w *world) until(what string, holds func() bool) {
	w.Helper()
	sandbox.Eventually(w.T, what, func() error {
		if !holds() {
			return fmt.Errorf("it is not so")
		}
		return nil
	})
}

func (w *world) awaitGone(name string) {
	w.Helper()
	w.until("the Node and its Lease to go", func() bool {
		_, nodeErr := w.admin.Nodes().Get(w.Context(), name, metav1.GetOptions{})
		_, leaseErr := w.admin.Leases(corev1.NamespaceNodeLease).Get(w.Context(), name, metav1.GetOptions{})
		return apierrors.IsNotFound(nodeErr) && apierrors.IsNotFound(leaseErr)
	})
}

func (w *world) awaitEvent(reason, part string) {
	w.Helper()
	w.until("the Event "+reason+" about "+part, func() bool {
		var events corev1.EventList
		w.must(w.admin.REST().Get().Resource("events").
			Param("fieldSelector", "involvedObject.kind=EdgeDevice,involvedObject.name="+w.name+",reason="+reason).Do(w.Context()).Into(&events))
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, part) })
	})
}

// awaitRenewals lets a running controller go through some periods.
func (w *world) awaitRenewals(name string, n int) {
	w.Helper()
	renewal := "PATCH /apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/" + name
	want := w.wrote(renewal) + n
	w.until("renewals of "+name, func() bool { return w.wrote(renewal) >= want })
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
