package e2e

import (
	"fmt"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// awaitValue waits until a query gives one series with a value. With "none" it waits for no series.
func awaitValue(t *testing.T, query func(string) ([]sandbox.Series, error), promql, want string) {
	t.Helper()
	sandbox.Eventually(t, promql, func() error {
		found, err := query(promql)
		got := "none"
		if len(found) > 0 {
			got = fmt.Sprint(found[0].Points[0].Value)
		}
		if err == nil && (got != want || len(found) > 1) {
			err = fmt.Errorf("got %v, want %s", found, want)
		}
		return err
	})
}

func TestUpJoinsBySiteAndEndsWithTheEdgeDevice(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := s.StartAgent(named(s, "a"), "--labels", "site=oslo")
	s.Cluster.Apply(t, fmt.Sprintf(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeGroup, metadata: {name: %[1]s, labels: {outvane.dev/fleet: %[1]s}}}`, s.Fleet))
	bySite := `(outvane_device_up * on (fleet, device) group_left (label_site) outvane_device_info{label_site=%q})`
	awaitValue(t, bridge.Query, fmt.Sprintf(bySite, "oslo"), "1")

	s.Cluster.Kubectl(t, "label", "--overwrite", "edgedevice", agent.Name, "device.outvane.dev/site=rome")
	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	awaitValue(t, bridge.Query, fmt.Sprintf(bySite, "rome"), "0")
	awaitValue(t, bridge.Query, "outvane_device_info", "1")
	awaitValue(t, bridge.Query, `outvane_group_devices{state="stopped"}`, "1")

	s.AwaitReason(agent.Name, "AgentStopped")
	s.Cluster.Kubectl(t, "delete", "edgedevice", agent.Name)
	awaitValue(t, bridge.Query, `{__name__=~"outvane_device_(up|down|info)"}`, "none")
	awaitPrinted(t, viewer(s, "uptime", "--by", "site", "--query-url", bridge.ConsoleURL), `^SITE +DEVICES`, `^rome +1 +\d+\.\d+% `)
}
