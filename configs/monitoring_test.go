package configs_test

import (
	"os/exec"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func runPromtool(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), sandbox.Tool(t, "promtool"), args...).CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}

func TestPrometheusConfig(t *testing.T) {
	runPromtool(t, "check", "config", "prometheus/prometheus.yml")
}

func TestPrometheusAlerts(t *testing.T) {
	for _, file := range []string{"alerts", "outages", "backlog"} {
		runPromtool(t, "test", "rules", "prometheus/testdata/"+file+"_test.yml")
	}
}
