package nodes

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

func (w *world) addWorker(name string) {
	w.Helper()
	room := resources("cpu", "2", "memory", "1Gi", "pods", "10")
	_, err := w.admin.Nodes().Create(w.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.34.0"}, Capacity: room, Allocatable: room,
			Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True"}},
		},
	}, metav1.CreateOptions{})
	w.must(err)
}

// addOldNode adds a device, and its Node as the first release registered it.
func (w *world) addOldNode(name string) {
	w.Helper()
	w.addDevice(name)
	_, err := w.admin.Nodes().Create(w.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{"outvane.dev/registered": w.name, corev1.LabelHostname: name, corev1.LabelNodeExcludeBalancers: "true"},
			Annotations: map[string]string{"outvane.dev/written": fmt.Sprintf(`{"fleet":%q,"registered":true,"taint":"outvane.dev/no-kubelet"}`, w.name)},
		},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "outvane.dev/no-kubelet", Effect: "NoSchedule"}}},
		Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "outvane-v0.1"}, Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True"}},
		},
	}, metav1.CreateOptions{})
	w.must(err)
}

// awaitNodes waits until so many of the cluster's Nodes match.
func (w *world) awaitNodes(want int, what string, matches func(*corev1.Node) bool) {
	w.Helper()
	w.until(fmt.Sprint(want, " Nodes ", what), func() bool {
		list, err := w.admin.Nodes().List(w.Context(), metav1.ListOptions{})
		w.must(err)
		return len(slices.DeleteFunc(list.Items, func(node corev1.Node) bool { return !matches(&node) })) == want
	})
}

func TestRealNodesGetTheirPodCIDRs(t *testing.T) {
	w := newWorld(t, func() *cluster.Cluster {
		return startCluster(t, cluster.Options{ControllerManager: true, ControllerFlags: []string{
			"--controllers=node-ipam-controller", "--allocate-node-cidrs", "--cluster-cidr=10.42.0.0/22", // four of them
		}})
	})
	awaitReal := func(n int) {
		w.awaitNodes(n, "that are real to have a CIDR", func(node *corev1.Node) bool { return !registered(node) && node.Spec.PodCIDR != "" })
	}
	awaitHolders := func(n int) {
		w.awaitNodes(n, "of ours to have a CIDR", func(node *corev1.Node) bool { return registered(node) && node.Spec.PodCIDR != "" })
	}
	w.addWorker("real-1")
	awaitReal(1)

	w.addDevice(w.name)
	stop := w.start(Options{Mode: Register})
	w.awaitEvent("NodeHeldBack", "--node-pod-cidrs")
	equal(t, "Nodes made by default", w.wrote("POST /api/v1/nodes"), 0)
	stop()

	for _, name := range []string{"b", "c", "d"} {
		w.addDevice(name)
	}
	stop = w.start(Options{Mode: Register, PodCIDRs: 2})
	awaitHolders(2)
	renewals := w.wrote("PATCH /apis/coordination")
	w.until("some periods to pass", func() bool { return w.wrote("PATCH /apis/coordination") > renewals+8 })
	equal(t, "Nodes made with two to spare", w.wrote("POST /api/v1/nodes"), 2)
	stop()

	// The first release took the last CIDR, and has more Nodes waiting for one.
	for _, name := range []string{"old-1", "old-2", "old-3"} {
		w.addOldNode(name)
	}
	awaitHolders(3)
	w.start(Options{Mode: Register})
	w.awaitRenewals("old-3", 3)
	equal(t, "Nodes deleted while they harm none", w.wrote("DELETE /api/v1/nodes"), 0)
	w.addWorker("real-2")
	awaitReal(2)
	w.awaitNodes(2, "of ours to be left", registered)
}

func TestDevicesNeitherStopEvictionsNorSkewSpreading(t *testing.T) {
	w := newWorld(t, func() *cluster.Cluster {
		return startCluster(t, cluster.Options{ControllerManager: true, Scheduler: true, ControllerFlags: []string{
			"--controllers=node-lifecycle-controller", "--node-monitor-grace-period=1h", "--node-monitor-period=250ms",
			"--node-eviction-rate=0.001", // so that a real Node would wait in vain behind a device's
		}})
	})
	evicts := func(node *corev1.Node) bool {
		return slices.Contains(taintWords(node), corev1.TaintNodeNotReady+":NoExecute")
	}
	w.addWorker("real-1")
	w.addWorker("real-2")
	names := []string{"a", "b", "c", "d"}
	for _, name := range names {
		w.addOldNode(name)
	}
	w.start(Options{Mode: Register})
	for _, name := range names {
		w.awaitRenewals(name, 2)
	}

	t.Run("spreading", func(t *testing.T) {
		w := &world{T: t, cluster: w.cluster, admin: w.admin}
		for _, name := range names[:3] {
			w.cluster.Apply(t, `{apiVersion: v1, kind: Pod, metadata: {name: `+name+`, labels: {app: web}}, spec: {containers: [{name: a, image: none}],
  topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]}}`)
			w.until("the pod "+name+" to be bound", func() bool { return w.pod(name).Spec.NodeName != "" })
		}
	})

	for _, name := range names {
		w.editDevice(name, stopped)
	}
	w.awaitNodes(len(names), "to be not Ready", func(node *corev1.Node) bool {
		return slices.Contains(taintWords(node), corev1.TaintNodeNotReady+":NoSchedule")
	})
	_, err := w.admin.Nodes().Patch(t.Context(), "real-2", types.StrategicMergePatchType,
		[]byte(`{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`), metav1.PatchOptions{}, "status")
	w.must(err)
	w.awaitNodes(1, "that are real to evict their pods", func(node *corev1.Node) bool { return !registered(node) && evicts(node) })
}

// No cloud controller runs without its cloud, so the test deletes as one does.
func TestTheBridgeDoesNotFightWhoeverDeletesItsNodes(t *testing.T) {
	w := newWorld(t, bare)
	clock := w.name + "-clock"
	w.addDevice(w.name)
	w.addDevice(clock)
	w.start(Options{Mode: Register})
	deleteNode := func() { w.must(w.admin.Nodes().Delete(t.Context(), w.name, metav1.DeleteOptions{})) }
	w.await(conditionWords, healthy)
	w.editDevice(w.name, linkLost)
	w.await(conditionWords, "Ready=Unknown/LinkLost MemoryPressure=Unknown/DeviceStale ThermalPressure=Unknown/DeviceStale")
	deleteNode()
	w.awaitEvent("NodeHeldBack", "cloud controller")
	w.awaitRenewals(clock, 5)
	w.awaitGone(w.name)

	w.editDevice(w.name, heard)
	for range 3 {
		w.await(conditionWords, healthy)
		deleteNode()
	}
	w.awaitEvent("NodeHeldBack", "keeps deleting")
	w.await(conditionWords, healthy)
}
