//go:build slow

package e2e

import (
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

func TestSlowTheAPIServerRefusesBadSettings(t *testing.T) {
	s := newStack(t)
	for settings, want := range map[string]string{
		"{intervall: 10s}":                  `unknown field "spec.settings.intervall"`,
		"{thresholds: {degrees: 80}}":       "unknown field",
		"{allowRemote: [checks]}":           "unknown field",
		"{dataDir: /a}":                     "unknown field",
		"{interval: 10ms}":                  "use a duration from 50ms",
		"{interval: 2d}":                    "use a duration from 50ms",
		"{interval: soon}":                  "use a duration from 50ms",
		"{interval: 10}":                    "must be of type string",
		"{bufferBytes: 1Gi}":                "use a size from 64Ki to 512Mi",
		"{bufferBytes: 5}":                  "use a size from 64Ki to 512Mi",
		"{bufferBytes: lots}":               "use a size from 64Ki to 512Mi",
		"{logLevel: loud}":                  "Unsupported value",
		"{maxReports: 0}":                   "greater than or equal to 1",
		"{thresholds: {celsius: 900}}":      "less than or equal to 200",
		"{checks: [{name: A}]}":             "exactly one of",
		"{scrape: [{name: a, url: 9100x}]}": "should match",
	} {
		if err := s.Cluster.TryApply(t, "---\n"+settingsManifest(s.Fleet, settings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
	s.Cluster.Apply(t, "---\n"+settingsManifest(s.Fleet, "{interval: 1m30s, sendInterval: 1d, keepalive: 0s, bufferBytes: 64MiB, dailyBytes: 2000000, "+
		"reservedMemory: 1.5G, resources: {example.com/camera: 2}, thresholds: {celsius: 80.5, certificateLeft: 30d}, checks: [{name: A, socket: /a, period: 1m}]}"))
	sandbox.Eventually(t, "kubectl explain", func() error {
		out, err := s.Cluster.TryKubectl(t, "explain", "edgeconfig.spec.settings.interval")
		if err != nil {
			return err
		}
		return showsAll(out, "The duration between samples")
	})
}

func TestSlowKeptSettingsOutliveACrashAndCandidatesDoNot(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	a := startConfigured(t, s, "interval: 1s")
	a.apply("{interval: 2s}")
	a.awaitStatus(`"phase":"Complete"`)

	a.apply("{interval: 10m}") // its trial takes as long
	a.awaitState(`"heartbeatSeconds":600`, `"message":"it is on trial"`)
	if err := bridge.Stop(); err != nil {
		t.Fatal(err)
	}
	a.Kill()
	a.Restart()
	made := a.AwaitPending(0).Buffer.Produced
	a.Await("samples at the kept interval", func(s uplink.Status) bool { return s.Buffer.Produced > made+3 })
	a.awaitState(`"heartbeatSeconds":2,`)

	bridge.Restart()
	a.awaitState(`"heartbeatSeconds":600`, `"message":"it is on trial"`)
	a.Kill()
	a.Restart()
	a.awaitState(`"heartbeatSeconds":2,`, `"phase":"Failed","message":"the agent crashed or lost power`, `"failed":2,"reverted":true`)
}

func TestSlowAKeyThatNeedsARestartIsTriedToo(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	a := startConfigured(t, s, "{interval: 1s, allowRemote: [username, apiTokenFile]}")
	run := a.AwaitDrained().RunID
	a.apply("{username: secret-name}")
	a.awaitStatus(`"phase":"Complete"`)
	a.awaitState(`"username":"\(hidden\)"`)

	a.apply("{apiTokenFile: /nowhere}")
	a.awaitStatus(`"phase":"Halted"`, "the agent cannot start with it: api-token-file")
	if status := a.AwaitDrained(); status.RunID == run || status.Buffer.Dropped != 0 || !a.Running() {
		t.Errorf("%+v", status)
	}
}
