//go:build slow

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

func TestSlowAWaveHoldsAcrossAKilledBridgeAndARestoredCluster(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	joinCluster(s, cluster.Start(t, cluster.Options{}))
	bridge := s.StartBridge("--leader-elect=false")
	agents := []*stack.Agent{s.StartAgent(named(s, "a")), s.StartAgent(named(s, "b")), s.StartAgent(named(s, "c"))}
	for _, agent := range agents {
		s.AwaitReason(agent.Name, "EdgeReady")
	}
	o := assignObject(t, s, "waves", `{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, spec: {config: {model: first}, rollout: {waves: [1], soak: 2s}}}`, agents...)
	holders := func(model string) []*stack.Agent {
		return slices.DeleteFunc(slices.Clone(agents), func(agent *stack.Agent) bool {
			code, body, _ := agent.Try("GET", "/v1/assignments/"+o.path(), "")
			return code != http.StatusOK || !strings.Contains(body, `"`+model+`"`)
		})
	}
	reaches := func(model string, count int, phase string) (found []*stack.Agent) {
		t.Helper()
		sandbox.Eventually(t, fmt.Sprint(model, " is on ", count, " devices"), func() error {
			if found = holders(model); len(found) != count {
				return fmt.Errorf("it is on %d", len(found))
			}
			return nil
		})
		for _, agent := range found {
			o.report(agent, `{"status": {"phase": %q, "message": %q}}`, phase, model)
		}
		return found
	}
	reaches("first", 1, "Ready")
	reaches("first", 3, "Ready")
	o.showsCondition(t, `{type: Ready, status: "True"}`, "Revision 1 is rolled out")

	o.edit(t, `{spec: {config: {model: broken}}}`)
	canary := reaches("broken", 1, "Pending")[0]
	backup := s.Cluster.Backup(t)
	bridge.Kill()
	bridge.Restart()
	reaches("broken", 1, "Failed")
	o.showsCondition(t, `{type: Stalled, reason: RolloutHalted}`, canary.Name+" (Failed: broken)")
	awaitPrinted(t, viewer(s, "explain", o.arg(), "--kubeconfig", s.Cluster.Kubeconfig),
		`^Rollout: +Halted: 0 updated, 0 updating, 2 waiting, 1 failed`, `^Devices: +1 Failed, 2 Waiting$`, canary.Name+` +Failed +.*broken$`)

	// The backup has the wave, and not the halt.
	s.Cluster.Restore(t, backup)
	bridge.AwaitLog("restored from a backup")
	o.showsCondition(t, `{type: Stalled, reason: RolloutHalted}`, canary.Name)
	o.shows(t, `status: {rollout: {failed: 1, waiting: 2}}`)
	if got := holders("broken"); len(got) != 1 || got[0] != canary || len(holders("first")) != 2 {
		t.Errorf("the broken model is on %d devices", len(got))
	}

	o.edit(t, `{spec: {config: {model: mended}}}`)
	if reaches("mended", 1, "Ready")[0] != canary {
		t.Error("the device that failed was not the first to be mended")
	}
	reaches("mended", 3, "Ready")
	awaitPrinted(t, viewer(s, "wait", o.arg(), "--kubeconfig", s.Cluster.Kubeconfig), "Revision 3 is rolled out")
}
