package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/topics"
)

func TestMetricsAreThoseOfTheManual(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge("--metrics-readings")
	live, gone := s.StartAgent(named(s, "live")), s.StartAgent(named(s, "gone"))
	s.AwaitReason(gone.Name, "EdgeReady")
	s.Cluster.Kubectl(t, "label", "edev", gone.Name, "outvane.dev/maintenance=")
	gone.Kill()
	s.Tap().Publish(s.Topic(live.Name, topics.KindEvent), []byte("?"))

	awaitMetric(t, bridge, 1, "outvane_device_offline", gone.Name, "LinkLost")
	awaitMetric(t, bridge, 1, "outvane_device_maintenance", gone.Name)
	awaitMetric(t, bridge, 1, "outvane_bridge_devices", `state="ready"`)
	awaitMetric(t, bridge, 1, "outvane_bridge_refusals_total", `reason="malformed"`)
	awaitMetric(t, bridge, 1, "outvane_device_memory_available_bytes", live.Name)
	page, err := sandbox.Get(bridge.URL + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(page, `outvane_device_memory_available_bytes{device="`+gone.Name) {
		t.Error("a lost device still has readings")
	}

	manual, err := os.ReadFile(sandbox.Root(t) + "/docs/reference/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile("(?m)^\\| `(outvane_\\w+)`").FindAllStringSubmatch(string(manual), -1) {
		if !regexp.MustCompile(`(?m)^` + name[1] + `(_bucket)?\{.*fleet="` + s.Fleet + `"`).MatchString(page) {
			t.Errorf("the bridge does not serve %s for its fleet", name[1])
		}
	}
	for _, name := range regexp.MustCompile(`# TYPE (outvane_bridge_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			t.Errorf("the manual lacks %s", name[1])
		}
	}
	if _, err := (sandbox.Command{Path: sandbox.Tool(t, "promtool"), Args: []string{"check", "metrics"}, Stdin: page}).Output(t); err != nil {
		t.Errorf("promtool: %v", err)
	}
}
