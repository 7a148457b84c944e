package bridge

import (
	"io"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestBadSettingsGetOneLineWithTheFieldAndTheCure(t *testing.T) {
	const rule = "- {apiVersion: example.com/v1, kind: Scan, fields: [{from: metrics.n, to: status.n, combine: sum}]}\n"
	for want, args := range map[string][]string{
		"--nodes: use one of off, register, augment":    {"--nodes", "all"},
		"nodes: needs a cluster":                        {"--nodes", "register", "--kubernetes=false"},
		"metrics-readings: needs an address":            {"--metrics-readings"},
		"--metrics-listen: use host:port":               {"--metrics-listen", "9464"},
		"remote-write: is not set":                      {"--remote-write-header", "X-Scope-OrgID=edge"},
		"remote-write":                                  {"--remote-write", "localhost:9090"},
		"rules[1]: Scan.example.com already has a rule": {"--config", sandbox.WriteFile(t, "b.yaml", "rules:\n"+rule+rule)},
	} {
		args = append([]string{"--check-config", "--broker", "mqtt://localhost"}, args...)
		if err := Run(t.Context(), args, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}
