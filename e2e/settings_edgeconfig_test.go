package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// configured is an agent with a config file, and one EdgeConfig that selects it.
type configured struct {
	*stack.Agent
	t    *testing.T
	s    *stack.Stack
	tap  *stack.Tap
	file string
}

func startConfigured(t *testing.T, s *stack.Stack, file string, args ...string) *configured {
	t.Helper()
	c := &configured{t: t, s: s, tap: s.Tap("#"), file: sandbox.WriteFile(t, "agent.yaml", file)}
	c.Agent = s.StartAgentWithConfig(named(s, "a"), "", append([]string{"--config", c.file, "--broker", s.Broker.URL, "--labels", "test=" + s.Fleet}, args...)...)
	return c
}

func settingsManifest(name, settings string) string {
	return fmt.Sprintf("{apiVersion: outvane.dev/v1alpha1, kind: EdgeConfig, metadata: {name: %s, labels: {outvane.dev/fleet: %[1]s}}, spec: "+
		"{selector: {matchLabels: {device.outvane.dev/test: %[1]s}}, rollout: {soak: 1s}, settings: %s}}", name, settings)
}

func (c *configured) apply(settings string) {
	c.t.Helper()
	c.s.Cluster.Apply(c.t, "---\n"+settingsManifest(c.s.Fleet, settings))
}

func (c *configured) reload(file string) {
	c.t.Helper()
	if err := os.WriteFile(c.file, []byte(file), 0o600); err != nil {
		c.t.Fatal(err)
	}
	c.Signal(unix.SIGHUP)
}

// awaitState waits until the JSON of the latest state matches every pattern.
func (c *configured) awaitState(patterns ...string) (state topics.State) {
	c.t.Helper()
	sandbox.Eventually(c.t, "the device's state", func() error {
		all := c.tap.Payloads(c.Name, topics.KindState)
		if len(all) == 0 {
			return os.ErrNotExist
		}
		if err := showsAll(string(all[len(all)-1]), patterns...); err != nil {
			return err
		}
		return json.Unmarshal(all[len(all)-1], &state)
	})
	return state
}

func (c *configured) awaitStatus(patterns ...string) {
	c.t.Helper()
	sandbox.Eventually(c.t, "the EdgeConfig's status", func() error {
		return showsAll(c.s.Cluster.Kubectl(c.t, "get", "edgeconfig", c.s.Fleet, "-o", "jsonpath={.status}"), patterns...)
	})
}

func TestSettingsFromTheClusterAndFromAReloadApplyLive(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	a := startConfigured(t, s, "interval: 1s", "--reserved-memory", "1Mi")
	run := a.AwaitDrained().RunID

	a.apply("{interval: 500ms, reservedMemory: 2Mi, thresholds: {celsius: 70}}")
	a.awaitStatus(`"phase":"Complete"`, `"updated":1`, `"setting":"reservedMemory"`)
	a.awaitState(`"heartbeatSeconds":0.5`)
	awaitPrinted(t, viewer(s, "describe", a.Name), "Ready, wants generation 1, runs 1, a flag or a variable pins reservedMemory", "flag: .*reservedMemory=1Mi",
		"EdgeConfig "+s.Fleet+": interval=500ms, thresholds.celsius=70", "default: bufferBytes=64Mi")
	if code, _, err := a.Try("PUT", "/v1/reports/edgeconfig.outvane.dev/_/"+s.Fleet+"?source=outvane-agent", `{"status": {"phase": "Failed"}}`); code != http.StatusForbidden {
		t.Errorf("a program's report on an EdgeConfig: %d, %v", code, err)
	}
	if list := a.Do("GET", "/v1/assignments", ""); strings.Contains(list, "celsius") {
		t.Errorf("programs are shown the EdgeConfig: %s", list)
	}

	ran := filepath.Join(t.TempDir(), "ran")
	a.apply(fmt.Sprintf("{checks: [{name: Remote, command: [touch, %s]}]}", ran))
	a.awaitStatus(`"phase":"Halted"`, "add checks to allowRemote")

	a.reload("intervall: 2s")
	a.AwaitLog(`unknown key \"intervall\"`)
	a.awaitState(`"reloadFailed":true`, `"heartbeatSeconds":0.5`)
	a.reload("{interval: 2s, socket: /nowhere/a.sock, checks: [{name: Own, command: ['true']}]}")
	a.awaitState(`"needRestart":\["socket"\]`, `"type":"Own","status":true`, `"heartbeatSeconds":0.5`)

	s.Cluster.Kubectl(t, "delete", "edgeconfig", s.Fleet)
	a.awaitState(`"heartbeatSeconds":2,`)
	status := a.Await("no report is left", func(s uplink.Status) bool { return len(s.Reports) == 0 && s.Buffer.Pending == 0 })
	if _, err := os.Stat(ran); err == nil || status.RunID != run || status.Buffer.Dropped != 0 {
		t.Errorf("the remote command ran (%v), or the agent restarted or lost records: %+v", err, status)
	}
}
