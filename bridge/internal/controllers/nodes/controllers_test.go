package nodes

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

func TestWithTheControllerManagerAndScheduler(t *testing.T) {
	w := newWorld(t, func() *cluster.Cluster {
		return startCluster(t, cluster.Options{ControllerManager: true, Scheduler: true, ControllerFlags: []string{
			"--controllers=node-lifecycle-controller", "--node-monitor-grace-period=3s", "--node-monitor-period=250ms",
		}})
	})
	const ours = DefaultTaint + ":NoSchedule"
	ready := func(node *corev1.Node) []string {
		return slices.DeleteFunc(conditionWords(node), func(word string) bool { return !strings.HasPrefix(word, "Ready=") })
	}
	clock := "clock" // a device that stays alive
	w.addDevice(w.name)
	w.addDevice(clock)
	stop := w.start(Options{Mode: Register})
	w.await(taintWords, ours)

	w.cluster.Apply(t, `
{apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: {containers: [{name: a, image: none}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: tolerant}, spec: {tolerations: [{operator: Exists}], containers: [{name: a, image: none}]}}`)
	for pod, why := range map[string]string{"plain": "untolerated taint", "tolerant": "Too many pods"} {
		w.until(pod+" to fit no Node", func() bool {
			return slices.ContainsFunc(w.pod(pod).Status.Conditions, func(c corev1.PodCondition) bool { return strings.Contains(c.Message, why) })
		})
	}

	// With the bridge away the Lease lapses, and renewing it would not bring Ready back.
	stop()
	w.await(ready, "Ready=Unknown/NodeStatusUnknown")
	w.start(Options{Mode: Register})
	w.await(conditionWords, healthy)
	w.await(taintWords, ours)

	w.editDevice(w.name, stopped)
	w.await(ready, "Ready=Unknown/NodeStatusUnknown")
	w.until("a grace period with no write to the stale device's Node or Lease", func() bool {
		writes := w.wrote("/" + w.name)
		w.awaitRenewals(clock, 16)
		return w.wrote("/"+w.name) == writes
	})
	equal(t, "Ready", ready(w.node()), []string{"Ready=Unknown/NodeStatusUnknown"})
	equal(t, "our own condition", findCondition(w.node(), "ThermalPressure").Status, corev1.ConditionUnknown)

	w.editDevice(w.name, heard)
	w.await(conditionWords, healthy)
	w.await(taintWords, ours)
	w.editDevice(w.name, linkLost)
	w.until("the taint of an unreachable Node", func() bool {
		return slices.Contains(taintWords(w.node()), corev1.TaintNodeUnreachable+":NoSchedule")
	})
	equal(t, "bound pods", w.pod("plain").Spec.NodeName+w.pod("tolerant").Spec.NodeName, "")
}

func (w *world) pod(name string) (pod corev1.Pod) {
	w.Helper()
	w.must(w.admin.REST().Get().Namespace("default").Resource("pods").Name(name).Do(w.Context()).Into(&pod))
	return pod
}
