package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

const nodeReady = `.status.conditions[?(@.type=="Ready")]`

// awaitNode waits until a JSONPath template gives want for the Node.
func awaitNode(s *stack.Stack, name, template, want string) {
	s.T.Helper()
	sandbox.Eventually(s.T, "the Node's "+template, func() error {
		got, err := s.Cluster.TryKubectl(s.T, "get", "node", name, "--ignore-not-found", "-o", "jsonpath="+template)
		if err == nil && got != want {
			err = fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}

func TestARegisteredNodeStaysReadyGetsNoPodAndFollowsItsDevice(t *testing.T) {
	const grace = 15 * time.Second // longer than the bridge's time between renewals
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	joinCluster(s, cluster.Start(t, cluster.Options{ControllerManager: true, Scheduler: true, ControllerFlags: []string{
		"--controllers=node-lifecycle-controller", "--node-monitor-grace-period=" + grace.String(), "--node-monitor-period=500ms",
	}}))
	s.Cluster.Apply(t, "{apiVersion: v1, kind: Node, metadata: {name: real}, spec: {podCIDR: 10.42.0.0/24}}")
	s.StartBridge("--nodes", "register", "--node-pod-cidrs", "1")
	agent := s.StartAgent(named(s, "a"), "--internal-ip", "192.0.2.7")
	const state = "{" + nodeReady + ".status} {.spec.taints[*].key}"
	awaitNode(s, agent.Name, state, "True outvane.dev/no-kubelet")
	cores, _ := thisMachine(t)
	awaitNode(s, agent.Name, `{.status.phase} {.status.capacity.cpu} {.status.capacity.pods} {.status.addresses[?(@.type=="InternalIP")].address}`,
		fmt.Sprintf("Running %d 0 192.0.2.7", cores))

	s.Cluster.Apply(t, "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {tolerations: [{operator: Exists}], containers: [{name: a, image: none}]}}")
	sandbox.Eventually(t, "the scheduler to find no room", func() error {
		if why := s.Cluster.Kubectl(t, "get", "pod", "p", "-o", "jsonpath={.status.conditions[*].message}"); !strings.Contains(why, "Too many pods") {
			return fmt.Errorf("it says %q", why)
		}
		return nil
	})
	sandbox.Eventually(t, "Ready to outlast the grace period", func() error {
		text := s.Cluster.Kubectl(t, "get", "node", agent.Name, "-o", "jsonpath={"+nodeReady+".status} {"+nodeReady+".lastTransitionTime}")
		since, err := time.Parse("True "+time.RFC3339, text)
		if err == nil && time.Since(since) < grace+5*time.Second {
			err = fmt.Errorf("it is only %s", text)
		}
		return err
	})

	agent.Kill()
	awaitNode(s, agent.Name, "{"+nodeReady+".status}", "Unknown")
	agent.Restart()
	awaitNode(s, agent.Name, state, "True outvane.dev/no-kubelet")
	if node := s.Cluster.Kubectl(t, "get", "pod", "p", "-o", "jsonpath={.spec.nodeName}"); node != "" {
		t.Errorf("the pod is bound to %s", node)
	}

	agent.Kill()
	s.AwaitReason(agent.Name, "LinkLost")
	s.Cluster.Kubectl(t, "delete", "edgedevice", agent.Name)
	awaitNode(s, agent.Name, "{.metadata.name}", "")
}

func TestAnAugmentedNodeKeepsItsKubeletsFields(t *testing.T) {
	s := newStack(t)
	name := named(s, "a")
	kubeletSays := func(ready string) {
		s.Cluster.Kubectl(t, "patch", "node", name, "--subresource=status", "-p",
			fmt.Sprintf(`{"status":{"capacity":{"cpu":"96"},"conditions":[{"type":"Ready","status":%q,"reason":"Kubelet"}]}}`, ready))
	}
	s.Cluster.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {outvane.dev/fleet: %s}}}", name, s.Fleet))
	kubeletSays("False")
	s.StartBridge("--nodes", "augment")
	agent := s.StartAgent(name)
	agent.Do(http.MethodPut, "/v1/resources/example.com/camera", `{"quantity":2}`)

	const state = "{" + nodeReady + `.status} {.status.capacity.cpu} {.status.allocatable.example\.com/camera} ` +
		`{.status.conditions[?(@.type=="BufferPressure")].status}`
	awaitNode(s, name, state, "False 96 2 False")
	kubeletSays("True")
	awaitNode(s, name, state, "True 96 2 False")
	agent.Do(http.MethodDelete, "/v1/resources/example.com/camera", "")
	awaitNode(s, name, state, "True 96  False")
	agent.Kill()
	awaitNode(s, name, state, "True 96  Unknown")
}
