package nodes

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const kubeletReady = "Ready=True/KubeletReady "

func augmented(t *testing.T) (w *world, stop func()) {
	w = newWorld(t, bare)
	w.addRealNode(w.name)
	w.addDevice(w.name)
	stop = w.start(Options{Mode: Augment})
	w.await(conditionWords, kubeletReady+"ThermalPressure=False/Cool")
	w.await(resourceWords, "cpu=2/2 nvidia.com/gpu=1/1")
	return w, stop
}

func (w *world) kubeletCountsGPUs(capacity, allocatable int) {
	w.Helper()
	w.patchNode(fmt.Sprintf(`{"status":{"capacity":{"nvidia.com/gpu":"%d"},"allocatable":{"nvidia.com/gpu":"%d"}}}`, capacity, allocatable), "status")
}

func TestAnAugmentedNodeKeepsBothWritersFields(t *testing.T) {
	w, _ := augmented(t)
	w.patchNode(`{"status":{"conditions":[{"type":"DiskPressure","status":"True","reason":"Full"}],"capacity":{"cpu":"3"},"allocatable":{"cpu":"3"}}}`, "status")
	before := w.node()
	w.editDevice(w.name, judge("Ready", "False", "EdgeNotReady"), judge("DiskPressure", "False", "Room"), judge("PIDPressure", "True", "Many"),
		judge("NetworkUnavailable", "True", "CheckPassed"), judge("CameraOnline", "True", "CheckPassed"), announce("nvidia.com/gpu", 2))
	const kubelets = kubeletReady + "DiskPressure=True/Full "
	w.await(conditionWords, kubelets+"ThermalPressure=False/Cool CameraOnline=True/CheckPassed")
	w.await(resourceWords, "cpu=3/3 nvidia.com/gpu=2/2")
	w.until("one write for each change", func() bool { return w.wrote("/nodes") == 2 })

	w.editDevice(w.name, linkLost)
	w.await(conditionWords, kubelets+"ThermalPressure=Unknown/DeviceStale CameraOnline=Unknown/DeviceStale")
	w.editDevice(w.name, heard, drop("CameraOnline", "nvidia.com/gpu"))
	w.await(conditionWords, kubelets+"ThermalPressure=False/Cool")
	w.await(resourceWords, "cpu=3/3")

	after := w.node()
	equal(t, "addresses", after.Status.Addresses, before.Status.Addresses)
	equal(t, "nodeInfo", after.Status.NodeInfo, before.Status.NodeInfo)
	equal(t, "spec", after.Spec, before.Spec)
	equal(t, "labels", after.Labels, before.Labels)

	// A writer that replaces the whole status knows nothing of ours.
	after.Status.Conditions = after.Status.Conditions[:0]
	_, err := w.admin.Nodes().UpdateStatus(t.Context(), after, metav1.UpdateOptions{})
	w.must(err)
	w.await(conditionWords, "ThermalPressure=False/Cool")
}

func TestAugmentsAreWithdrawn(t *testing.T) {
	for cause, act := range map[string]func(*world){
		"label removed":  func(w *world) { w.patchNode(`{"metadata":{"labels":null}}`) },
		"label changed":  func(w *world) { w.patchNode(`{"metadata":{"labels":{"outvane.dev/fleet":"elsewhere"}}}`) },
		"device deleted": func(w *world) { w.deleteDevice(w.name) },
	} {
		for _, down := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, bridge down %t", cause, down), func(t *testing.T) {
				w, stop := augmented(t)
				if down {
					stop()
				}
				act(w)
				if down {
					w.start(Options{Mode: Augment})
				}
				w.await(conditionWords, kubeletReady)
				w.await(resourceWords, "cpu=2/2")
				equal(t, "annotations", len(w.node().Annotations), 0)
			})
		}
	}
}

func TestOnlyALabelledNodeIsAugmented(t *testing.T) {
	for _, fleet := range []string{"", "elsewhere"} {
		t.Run("fleet="+fleet, func(t *testing.T) {
			w := newWorld(t, bare)
			w.addRealNode(fleet)
			node := w.node()
			w.addDevice(w.name)
			w.start(Options{Mode: Augment})
			w.awaitEvent(reasonNotLabelled, "outvane.dev/fleet="+w.name)
			equal(t, "the Node", w.node(), node)
			w.patchNode(fmt.Sprintf(`{"metadata":{"labels":{"outvane.dev/fleet":%q}}}`, w.name))
			w.await(conditionWords, kubeletReady+"ThermalPressure=False/Cool")
		})
	}
}

func TestWhatAnotherWriterHasIsLeftAlone(t *testing.T) {
	const theirs = `{"status":{"conditions":[{"type":"ThermalPressure","status":"False","reason":"Cool","lastHeartbeatTime":"2020-01-01T00:00:00Z"}]}}`
	check := func(w *world, gpus string) {
		w.awaitEvent(reasonFieldTaken, "ThermalPressure")
		w.awaitEvent(reasonFieldTaken, "nvidia.com/gpu")
		w.editDevice(w.name, judge("ThermalPressure", "True", "Hot"), announce("nvidia.com/gpu", 7), announce("example.com/camera", 1))
		w.await(resourceWords, "cpu=2/2 example.com/camera=1/1 nvidia.com/gpu="+gpus)
		w.deleteDevice(w.name)
		w.await(resourceWords, "cpu=2/2 nvidia.com/gpu="+gpus)
		w.await(conditionWords, kubeletReady+"ThermalPressure=False/Cool")
	}
	t.Run("from the start", func(t *testing.T) {
		w := newWorld(t, bare)
		w.addRealNode(w.name)
		w.patchNode(theirs, "status")
		w.kubeletCountsGPUs(1, 1)
		w.addDevice(w.name)
		w.start(Options{Mode: Augment})
		check(w, "1/1")
	})
	for _, gpus := range [][2]int{{4, 4}, {1, 0}} {
		t.Run(fmt.Sprint("later ", gpus), func(t *testing.T) {
			w, _ := augmented(t)
			w.patchNode(theirs, "status")
			w.kubeletCountsGPUs(gpus[0], gpus[1])
			check(w, fmt.Sprintf("%d/%d", gpus[0], gpus[1]))
		})
	}
}

func TestAResourceComesBackAfterAKubeletRestart(t *testing.T) {
	w, _ := augmented(t)
	w.kubeletCountsGPUs(0, 0)
	w.await(resourceWords, "cpu=2/2 nvidia.com/gpu=1/1")
}

func TestAugmentLeavesARegisteredNode(t *testing.T) {
	w := newWorld(t, bare)
	w.addDevice(w.name)
	stop := w.start(Options{Mode: Register})
	w.awaitRenewals(w.name, 1)
	stop()
	node := w.node()
	w.start(Options{Mode: Augment})
	w.awaitEvent(reasonNameTaken, "--nodes register")
	equal(t, "the Node", w.node(), node)
}
