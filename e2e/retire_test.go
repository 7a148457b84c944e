package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestWithNoClusterOnlyARetiredDeviceIsForgotten(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "running", "stopped", "silent")
	f.startBroker()
	bridge := f.StartBridge("--bundle", f.bundle("bridge"))
	for _, name := range []string{"running", "stopped", "silent"} {
		agent := f.StartAgent(name, "--bundle", f.bundle("devices/"+name))
		agent.AwaitDrained()
		switch name {
		case "silent":
			agent.Kill()
		case "stopped":
			if err := agent.Stop(); err != nil {
				t.Fatal(err)
			}
		}
	}
	awaitMetric(t, bridge, 1, "outvane_device_offline", `device="stopped"`)
	awaitMetric(t, bridge, 1, "outvane_device_offline", `device="silent"`)

	f.run("retire", "running", "stopped", "--kubernetes=false", "--reload", f.reloadCommand())
	sandbox.Eventually(t, "the retired devices leave the metrics", func() error {
		page, err := sandbox.Get(bridge.URL + "/metrics")
		if strings.Contains(page, `device="running"`) || strings.Contains(page, `device="stopped"`) {
			return fmt.Errorf("they are in:\n%s", page)
		}
		return err
	})
	awaitMetric(t, bridge, 1, "outvane_device_offline", `device="silent"`)
	if n, err := bridge.Metric("outvane_bridge_devices"); n != 1 || err != nil {
		t.Errorf("the bridge counts %v devices, want the silent one alone: %v", n, err)
	}
}
