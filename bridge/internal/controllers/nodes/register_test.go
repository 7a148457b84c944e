package nodes

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
)

const (
	healthy = "Ready=True/EdgeReady MemoryPressure=False/Enough ThermalPressure=False/Cool"
	// The API server adds this to every new Node, and only a controller manager removes it.
	notReadyTaint = " node.kubernetes.io/not-ready:NoSchedule"
	kubeletStatus = `{"status":{"nodeInfo":{"kubeletVersion":"v1.34.0"},"capacity":{"pods":"110"},"allocatable":{"pods":"110"},
		"conditions":[{"type":"Ready","status":"True","reason":"KubeletReady"}]}}`
)

func (w *world) lease() *coordinationv1.Lease {
	w.Helper()
	lease, err := w.admin.Leases(corev1.NamespaceNodeLease).Get(w.Context(), w.name, metav1.GetOptions{})
	w.must(err)
	return lease
}

func (w *world) addKubeletLease() *coordinationv1.Lease {
	w.Helper()
	lease, err := w.admin.Leases(corev1.NamespaceNodeLease).Create(w.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: w.name}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &w.name},
	}, metav1.CreateOptions{})
	w.must(err)
	return lease
}

func TestARegisteredNodeMirrorsItsDevice(t *testing.T) {
	w := newWorld(t, bare)
	ip, host := corev1.NodeAddress{Type: "InternalIP", Address: "192.0.2.7"}, corev1.NodeAddress{Type: "Hostname", Address: "other"}
	w.addDevice(w.name, judge("NetworkUnavailable", "True", "CheckPassed"), func(s *status) {
		s.Addresses = []corev1.NodeAddress{ip, host, ip}
		s.NodeInfo = v1alpha1.NodeInfo{KernelVersion: "6.1", OSImage: "Debian\x1b[2J", OperatingSystem: "linux", Architecture: "arm64"}
		s.Conditions = append(s.Conditions, metav1.Condition{Type: "NotTheBridges", Status: "True", Reason: "Set", LastTransitionTime: metav1.Now()})
	})
	w.start(Options{Mode: Register})
	w.awaitRenewals(w.name, 1)
	w.await(conditionWords, healthy)
	w.await(resourceWords, "cpu=4/4 memory=8Gi/8092Mi nvidia.com/gpu=1/1 pods=0/0")
	w.await(taintWords, DefaultTaint+":NoSchedule"+notReadyTaint)
	node := w.node()
	equal(t, "writes after the first", w.wrote("/nodes/"), 0)
	equal(t, "labels", node.Labels, map[string]string{
		"outvane.dev/registered": w.name, "node.kubernetes.io/exclude-from-external-load-balancers": "true",
		"node.kubernetes.io/exclude-disruption": "true", "failure-domain.beta.kubernetes.io/region": "outvane",
	})
	equal(t, "addresses", node.Status.Addresses, []corev1.NodeAddress{ip, host})
	equal(t, "nodeInfo", node.Status.NodeInfo, corev1.NodeSystemInfo{
		KubeletVersion: "outvane-v1.2.3", KernelVersion: "6.1", OSImage: "Debian [2J", OperatingSystem: "linux", Architecture: "arm64",
	})
	equal(t, "phase", node.Status.Phase, corev1.NodeRunning)
	equal(t, "port", node.Status.DaemonEndpoints.KubeletEndpoint.Port, 0)
	equal(t, "the Lease's owner", w.lease().OwnerReferences, []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: w.name, UID: node.UID}})

	w.patchNode(`{"status":{"conditions":[{"type":"Audited","status":"True","reason":"Other"}],"capacity":{"example.com/licence":"2"},"allocatable":{"example.com/licence":"2"}}}`, "status")
	w.editDevice(w.name, drop("ThermalPressure", "MemoryPressure", "nvidia.com/gpu"), announce("example.com/camera", 3), judge("Ready", "False", "EdgeNotReady"))
	w.await(conditionWords, "Ready=False/EdgeNotReady Audited=True/Other")
	w.await(resourceWords, "cpu=4/4 memory=8Gi/8092Mi pods=0/0 example.com/camera=3/3 example.com/licence=2/2")
	w.awaitRenewals(w.name, 2) // a device that is not Ready is still there

	health := func(node *corev1.Node) []string { return strings.Fields(node.Annotations[healthAnnotation]) }
	w.editDevice(w.name, func(s *status) { s.ResourceHealth = map[string]string{"example.com/camera": "Healthy"} })
	w.await(health, `{"example.com/camera":"Healthy"}`)
	w.editDevice(w.name, judge("Ready", "Unknown", v1alpha1.ReasonLinkLost))
	w.await(health, `{"example.com/camera":"Unknown"}`)
	w.editDevice(w.name, func(s *status) { s.ResourceHealth = nil })
	w.await(health, "")
}

func TestAnUnknownConditionOfALiveDeviceIsUnknownOnItsNode(t *testing.T) {
	w := newWorld(t, bare)
	w.addDevice(w.name)
	w.start(Options{Mode: Register})
	w.await(conditionWords, healthy)
	w.editDevice(w.name, judge("ThermalPressure", "Unknown", "ReadingMissing"), judge("MemoryPressure", "Unknown", "ReadingMissing"))
	w.await(conditionWords, "Ready=True/EdgeReady MemoryPressure=Unknown/ReadingMissing ThermalPressure=Unknown/ReadingMissing")
}

func TestOnlyDifferencesAreWritten(t *testing.T) {
	w := newWorld(t, bare)
	w.addDevice(w.name, announce("example.com/bytes", 1<<53))
	stop := w.start(Options{Mode: Register})
	w.awaitRenewals(w.name, 1)
	stop()
	w.start(Options{Mode: Register})
	w.editDevice(w.name, func(s *status) { s.Usage = resources("cpu", "1") })
	w.awaitRenewals(w.name, 6)
	equal(t, "writes to the Node", w.wrote("/nodes"), 1)
}

func TestNewSettingsReachExistingNodes(t *testing.T) {
	w := newWorld(t, bare)
	w.addDevice(w.name)
	stop := w.start(Options{Mode: Register})
	w.awaitRenewals(w.name, 1)
	w.patchNode(`{"spec":{"taints":[{"key":"theirs","effect":"NoExecute"}]}}`)
	w.await(taintWords, DefaultTaint+":NoSchedule theirs:NoExecute")
	stop()

	stop = w.start(Options{Mode: Register, Taint: "example.com/edge=yes", Pods: 5, KubeletPort: 10350})
	w.await(taintWords, "example.com/edge=yes:NoSchedule theirs:NoExecute")
	w.await(resourceWords, "cpu=4/4 memory=8Gi/8092Mi nvidia.com/gpu=1/1 pods=5/5")
	equal(t, "port", w.node().Status.DaemonEndpoints.KubeletEndpoint.Port, 10350)
	equal(t, "hostname", w.node().Labels[corev1.LabelHostname], w.name)
	stop()

	w.start(Options{Mode: Register, Taint: "none"})
	w.await(taintWords, "theirs:NoExecute")
	equal(t, "port", w.node().Status.DaemonEndpoints.KubeletEndpoint.Port, 0)
}

func TestANodeAndItsLeaseGoWithTheDevice(t *testing.T) {
	w := newWorld(t, bare)
	now, moved, later, both := w.name+"-now", w.name+"-moved", w.name+"-later", w.name+"-both"
	stop := w.start(Options{Mode: Register})
	for _, name := range []string{now, moved, later, both} {
		w.addDevice(name)
		w.awaitRenewals(name, 1)
	}
	w.deleteDevice(now)
	w.awaitGone(now)
	w.cluster.Kubectl(t, "label", "--overwrite", "edev", moved, v1alpha1.FleetLabel+"=elsewhere")
	w.awaitGone(moved)

	stop()
	w.deleteDevice(later)
	w.deleteDevice(both)
	w.must(w.admin.Nodes().Delete(t.Context(), both, metav1.DeleteOptions{}))
	w.start(Options{Mode: Register})
	w.awaitGone(later)
	w.awaitGone(both)
}

func TestADeletedNodeComesBackWithItsLease(t *testing.T) {
	w := newWorld(t, bare)
	w.addDevice(w.name)
	stop := w.start(Options{Mode: Register})
	w.awaitRenewals(w.name, 1)
	stop()
	w.must(w.admin.Nodes().Delete(t.Context(), w.name, metav1.DeleteOptions{}))
	w.start(Options{Mode: Register})
	w.await(conditionWords, healthy)
	w.awaitRenewals(w.name, 1)
	equal(t, "the Lease's owner", w.lease().OwnerReferences[0].UID, w.node().UID)
}

func TestARefusedNodeIsTriedUntilItIsMade(t *testing.T) {
	w := newWorld(t, bare)
	w.user = w.name
	w.cluster.Kubectl(t, "create", "clusterrolebinding", w.name+"-few", "--clusterrole=augment", "--user="+w.user)
	w.cluster.Kubectl(t, "create", "rolebinding", w.name, "-n", corev1.NamespaceNodeLease, "--role=register", "--user="+w.user)
	w.addDevice(w.name)
	w.start(Options{Mode: Register})
	w.awaitEvent(reasonNotCreated, "forbidden")
	w.cluster.Kubectl(t, "create", "clusterrolebinding", w.name+"-all", "--clusterrole=register", "--user="+w.user)
	w.await(conditionWords, healthy)
}

func TestADeviceCannotTakeARealNodeByName(t *testing.T) {
	w := newWorld(t, bare)
	w.addRealNode(w.name)
	node, lease := w.node(), w.addKubeletLease()
	clock := w.name + "-clock"
	w.addDevice(w.name)
	w.addDevice(clock)
	w.start(Options{Mode: Register})
	w.awaitEvent(reasonNameTaken, "the Node of this name")
	w.deleteDevice(w.name)
	w.awaitRenewals(clock, 4)
	equal(t, "the Node", w.node(), node)

	// The kubelet is still there, though its Node is not.
	w.must(w.admin.Nodes().Delete(t.Context(), w.name, metav1.DeleteOptions{}))
	w.addDevice(w.name)
	w.awaitEvent(reasonNameTaken, "the Lease of this name")
	equal(t, "the Lease", w.lease(), lease)
	equal(t, "Nodes made", w.wrote("POST /api/v1/nodes"), 1)

	w.must(w.admin.Leases(lease.Namespace).Delete(t.Context(), w.name, metav1.DeleteOptions{}))
	w.await(conditionWords, healthy)
}

func TestALeaseThatChangesHandsIsNotRenewed(t *testing.T) {
	w := newWorld(t, bare)
	w.addDevice(w.name)
	stop := w.start(Options{Mode: Register})
	w.awaitRenewals(w.name, 1)
	stop()
	w.cluster.Kubectl(t, "patch", "lease", w.name, "-n", corev1.NamespaceNodeLease, "-p", `{"spec":{"holderIdentity":"another"}}`)
	lease := w.lease()
	w.start(Options{Mode: Register})
	w.awaitEvent(reasonNameTaken, "the Lease of this name")
	equal(t, "the Lease", w.lease(), lease)
}

func TestANodeThatAKubeletTakesOverIsLetGo(t *testing.T) {
	for name, takeOver := range map[string]func(*world){
		"while the bridge runs": func(w *world) {
			w.start(Options{Mode: Register})
			w.awaitRenewals(w.name, 1)
			w.patchNode(kubeletStatus, "status")
			w.awaitEvent(reasonLetGo, "a kubelet")
			w.deleteDevice(w.name)
		},
		"while it is down": func(w *world) {
			stop := w.start(Options{Mode: Register})
			w.awaitRenewals(w.name, 1)
			stop()
			w.patchNode(kubeletStatus, "status")
			w.deleteDevice(w.name)
			equal(w, "owners for a garbage collector to follow", len(w.node().OwnerReferences), 0)
			w.start(Options{Mode: Register})
		},
		"just before the deletion": func(w *world) {
			deleting, takenOver := make(chan struct{}), make(chan struct{})
			hold := sync.OnceFunc(func() { close(deleting); <-takenOver })
			w.before = func(r *http.Request) {
				if r.Method == http.MethodDelete {
					hold()
				}
			}
			w.start(Options{Mode: Register})
			defer close(takenOver)
			w.awaitRenewals(w.name, 1)
			w.deleteDevice(w.name)
			<-deleting
			w.patchNode(kubeletStatus, "status")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, bare)
			w.addDevice(w.name)
			takeOver(w)
			w.await(conditionWords, "Ready=True/KubeletReady MemoryPressure=False/Enough")
			w.await(resourceWords, "cpu=4/4 memory=8Gi/8092Mi pods=110/110")
			w.await(taintWords, notReadyTaint)
			w.until("the Lease to be the kubelet's", func() bool { return *w.lease().Spec.HolderIdentity == w.name })
			equal(t, "labels", len(w.node().Labels), 0)
			equal(t, "annotations", len(w.node().Annotations), 0)
		})
	}
}

func TestStuckRenewalsDelayNoCondition(t *testing.T) {
	w := newWorld(t, bare)
	const devices = leaseWorkers + 8
	var stuck atomic.Int32
	release := make(chan struct{})
	w.before = func(r *http.Request) {
		if strings.Contains(r.URL.Path, "/leases") {
			stuck.Add(1)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
	}
	w.addDevice(w.name)
	for i := range devices {
		w.addDevice(fmt.Sprintf("%s-%02d", w.name, i))
	}
	w.start(Options{Mode: Register, LeasePeriod: defaultLeasePeriod / 5})
	w.until("every worker to be stuck", func() bool { return stuck.Load() >= leaseWorkers })
	w.editDevice(w.name, judge("ThermalPressure", "True", "Hot"))
	w.await(conditionWords, "Ready=True/EdgeReady MemoryPressure=False/Enough ThermalPressure=True/Hot")

	close(release)
	for i := range devices {
		w.until("each Lease's renewal", func() bool { return w.wrote(fmt.Sprintf("/leases/%s-%02d", w.name, i)) > 0 })
	}
}

func TestANodeFollowsItsDeviceFromAFleetWhoseBridgeIsDown(t *testing.T) {
	w := newWorld(t, bare)
	stop := w.start(Options{Mode: Register, Taint: "example.com/old"})
	w.addDevice(w.name)
	w.awaitRenewals(w.name, 1)
	stop()
	w.patchNode(`{"metadata": {"labels": {"site": "oslo"}}}`)
	before := w.node()

	other := &world{T: t, cluster: w.cluster, admin: w.admin, name: w.name + "-b"}
	other.start(Options{Mode: Register, Taint: "example.com/new"})
	w.cluster.Kubectl(t, "label", "--overwrite", "edev", w.name, v1alpha1.FleetLabel+"="+other.name)
	w.until("the Node to be the other fleet's", func() bool { return w.node().Labels[registeredLabel] == other.name })
	after := w.node()
	equal(t, "the Node and its label", []string{string(after.UID), after.Labels["site"]}, []string{string(before.UID), "oslo"})
	equal(t, "its conditions", conditionWords(after), conditionWords(before))
	w.await(taintWords, "example.com/new:NoSchedule node.kubernetes.io/not-ready:NoSchedule")
}
