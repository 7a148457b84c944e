package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// The old leader still reaches the broker, so only its evictions can tell it of its successor.
func TestALeaderCutOffFromTheAPIServerYieldsToItsSuccessor(t *testing.T) {
	s := newStack(t)
	kubeconfig, err := os.ReadFile(s.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	path := sandbox.StartProxy(t, s.Cluster.Addr)
	first := s.StartBridge("--kubeconfig", sandbox.WriteFile(t, "kubeconfig", strings.ReplaceAll(string(kubeconfig), s.Cluster.Addr, path.Addr)))
	second := s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	s.AwaitReason(agent.Name, "EdgeReady")

	path.Cut()
	first.AwaitLog("standing down")
	awaitMetric(t, second, 1, "outvane_bridge_broker_connected")
	if buffer := agent.AwaitDrained().Buffer; buffer.Dropped > 0 {
		t.Errorf("the counts are %+v", buffer)
	}

	path.Restore()
	first.AwaitLog("standing by")
	if err := second.Stop(); err != nil {
		t.Errorf("a clean stop ended with %v", err)
	}
	awaitMetric(t, first, 1, "outvane_bridge_devices", `state="ready"`)
}
