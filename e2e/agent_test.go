package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

func runAgent(t *testing.T, args ...string) (string, error) {
	t.Helper()
	return sandbox.Command{Path: sandbox.Build(t, "outvane-agent"), Args: args}.Output(t)
}

func TestSecondAgentAndResetLeaveARunningAgentAlone(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	agent := s.StartAgent("a", "--interval", "100ms")
	for _, extra := range []string{"--name=b", "--reset"} {
		_, err := runAgent(t, "--broker", s.Broker.URL, "--data-dir", agent.DataDir, extra)
		if err == nil || !strings.Contains(err.Error(), "another") {
			t.Errorf("with %s, the second agent ended with %v", extra, err)
		}
	}
	agent.AwaitPending(3)

	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	if out, err := runAgent(t, "--reset", "--data-dir", agent.DataDir); err != nil || strings.Contains(out, "held 0 ") {
		t.Errorf("--reset: %s %v", out, err)
	}
	if left, _ := filepath.Glob(filepath.Join(agent.DataDir, "buffer*")); len(left) > 0 {
		t.Errorf("--reset left %v", left)
	}
}

func TestAStopCommitsFirstWhateverSignalFollows(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	for _, second := range []unix.Signal{unix.SIGTERM, unix.SIGKILL} {
		agent := s.StartAgent("a", "--interval", "100ms", "--commit-interval", "1h")
		held := agent.AwaitPending(20).Buffer.Pending
		agent.Link.Blackhole(sandbox.Both) // so that disconnecting is slow
		agent.Signal(unix.SIGTERM)
		if second == unix.SIGKILL {
			agent.AwaitLog("stopping")
		}
		sandbox.Eventually(t, "the agent to end", func() error {
			if agent.Signal(second); agent.Running() {
				return os.ErrExist
			}
			return nil
		})
		if err := agent.Wait(); err != nil && second == unix.SIGTERM {
			t.Errorf("the stop ended with %v", err)
		}
		agent.Restart()
		if got := agent.AwaitPending(0).Buffer.Pending; got < held {
			t.Fatalf("after a second signal (%v), %d of %d records are left", second, got, held)
		}
		agent.Kill()
	}
}

func limitProcess(t *testing.T, p *sandbox.Process, resource int, soft uint64) {
	t.Helper()
	var limit unix.Rlimit
	err := unix.Prlimit(p.Pid(), resource, nil, &limit)
	if limit.Cur = min(soft, limit.Max); err == nil {
		err = unix.Prlimit(p.Pid(), resource, &limit, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func hasCondition(conditionType string, status bool) func(uplink.Status) bool {
	return func(s uplink.Status) bool {
		return slices.ContainsFunc(s.Conditions, func(c topics.Condition) bool { return c.Type == conditionType && c.Status == status })
	}
}

func TestFailingDiskRaisesAConditionAndRecovers(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	config := sandbox.WriteFile(t, "agent.yaml", "thresholds: {clearAfter: 1s}\n")
	agent := s.StartAgent(named(s, "a"), "--interval", "200ms", "--commit-interval", "0", "--config", config)
	agent.AwaitDrained()

	limitProcess(t, agent.Process, unix.RLIMIT_FSIZE, 8192) // no page past the first two can be written
	agent.Link.Cut()
	agent.Await("has BufferPressure", hasCondition(topics.BufferPressure, true))
	agent.AwaitPending(5)
	agent.Link.Restore()
	requireNothingLost(t, agent, tap)
	s.AwaitDevice(agent.Name, "shows the problem", func(d *v1alpha1.EdgeDevice) bool { return strings.Contains(d.Status.Problems, topics.BufferPressure) })

	limitProcess(t, agent.Process, unix.RLIMIT_FSIZE, unix.RLIM_INFINITY)
	agent.Await("writes again", hasCondition(topics.BufferPressure, false))
}

func TestDamagedBufferIsReportedAndTheAgentGoesOn(t *testing.T) {
	s := newStack(t)
	agent := s.StartAgent(named(s, "a"), "--interval", "100ms")
	agent.AwaitPending(10)
	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(filepath.Join(agent.DataDir, "buffer.db"), 9000); err != nil {
		t.Fatal(err)
	}
	agent.Restart()
	s.StartBridge()
	agent.AwaitDrained()
	awaitEvent(s, agent.Name, "BufferLoss")
	if _, err := os.Stat(filepath.Join(agent.DataDir, "buffer.db.damaged")); err != nil {
		t.Errorf("the damaged file was not set aside: %v", err)
	}
}

func TestFullBufferKeepsTheWholeOutageAndCountsItsDrops(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := s.StartAgent(named(s, "a"), "--interval", "50ms", "--buffer-bytes", "64Ki", "--commit-interval", "500ms")
	agent.Link.Cut()
	agent.Await("thins its buffer", func(s uplink.Status) bool { return s.Buffer.Dropped >= 20 })
	agent.Link.Restore()
	buffer := agent.AwaitDrained().Buffer

	s.AwaitDevice(agent.Name, "tells how much was dropped, and why", func(d *v1alpha1.EdgeDevice) bool {
		return d.Status.Buffer != nil && d.Status.Buffer.DroppedBy["bufferFull"] == int64(buffer.Dropped)
	})
	awaitEvent(s, agent.Name, "BufferLoss")
	for _, seqs := range arrived(t, tap, agent.Name) {
		for seq, gap := uint64(1), 0; seq <= buffer.Produced; seq++ {
			if gap++; seqs[seq] {
				gap = 0
			} else if gap > 16 {
				t.Fatalf("the history has a hole of %d records before seq %d", gap, seq)
			}
		}
	}
}

func TestOperatorsCheckGatesReadyAndIsRecordedOffline(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	camera := sandbox.WriteFile(t, "camera", "")
	config := sandbox.WriteFile(t, "agent.yaml", fmt.Sprintf("checks:\n- {name: Camera, command: [test, -e, %q], period: 1s, gatesReady: true}\n", camera))
	agent := s.StartAgent(named(s, "a"), "--config", config)
	s.AwaitReason(agent.Name, "EdgeReady")

	agent.Link.Cut()
	if err := os.Remove(camera); err != nil {
		t.Fatal(err)
	}
	agent.Await("evaluates its checks while offline", hasCondition("Camera", false))
	agent.Link.Restore()
	d := s.AwaitReason(agent.Name, "EdgeNotReady")
	if !meta.IsStatusConditionFalse(d.Status.Conditions, "Camera") || !strings.Contains(d.Status.Problems, "Camera") || len(d.Status.Capacity) == 0 {
		t.Errorf("the status is %+v", d.Status)
	}
	awaitEvent(s, agent.Name, "EdgeNotReady")
}

func TestAFailingChecksOutputStaysOnTheDeviceUnlessItOptsIn(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	const failing = `checks: [{name: Camera, command: [sh, -c, "echo password=hunter2; exit 3"], gatesReady: true%s}]`
	config := sandbox.WriteFile(t, "agent.yaml", fmt.Sprintf(failing, ""))
	agent := s.StartAgent(named(s, "a"), "--config", config)
	awaitMessage := func(want string) {
		s.AwaitDevice(agent.Name, "says "+want, func(d *v1alpha1.EdgeDevice) bool {
			camera := meta.FindStatusCondition(d.Status.Conditions, "Camera")
			return camera != nil && camera.Message == want
		})
	}
	requireNoLeak := func(tap *stack.Tap) {
		agent.AwaitDrained()
		for _, payload := range append(recordLines(t, tap, agent.Name), tap.Payloads(agent.Name, topics.KindState)...) {
			if strings.Contains(string(payload), "hunter2") {
				t.Fatalf("the device published %s", payload)
			}
		}
	}
	restartWith := func(more string) {
		if err := errors.Join(agent.Stop(), os.WriteFile(config, fmt.Appendf(nil, failing, more), 0o600)); err != nil {
			t.Fatal(err)
		}
		agent.Restart()
	}
	agent.Await("has tried the check", hasCondition("Camera", false))
	requireNoLeak(tap)
	awaitMessage("exit status 3")
	agent.AwaitLog("password=hunter2")

	restartWith(", publishOutput: true")
	awaitMessage("exit status 3: password=hunter2")

	// The device has stored that message, as the first release did for every check.
	agent.AwaitDrained()
	agent.Link.Cut()
	restartWith(", period: 1h")
	if _, status, _ := agent.Try("GET", "/v1/status", ""); strings.Contains(status, "hunter2") {
		t.Errorf("the stored message is back: %s", status)
	}
	agent.Link.Restore()
	awaitMessage("exit status 3")
}

func TestAnnouncedResourceOutlivesARestartAndGoesWhenRemoved(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	shows := func(quantity int64, health string) func(*v1alpha1.EdgeDevice) bool {
		return func(d *v1alpha1.EdgeDevice) bool {
			got, listed := d.Status.Allocatable["example.com/tpu"]
			return len(d.Status.Capacity) > 0 && listed == (quantity > 0) && got.Value() == quantity && d.Status.ResourceHealth["example.com/tpu"] == health
		}
	}
	agent.Link.Cut()
	agent.Do("PUT", "/v1/resources/example.com/tpu", `{"quantity": 2, "health": "warm\u001b[2J"}`)
	agent.Restart()
	agent.Link.Restore()
	s.AwaitDevice(agent.Name, "has the resource, and no escape sequence", shows(2, "warm [2J"))
	agent.Do("DELETE", "/v1/resources/example.com/tpu", "")
	s.AwaitDevice(agent.Name, "has lost the resource", shows(0, ""))
}

func TestAgentTellsSystemdThatItLivesWithoutABroker(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	s.Broker.Kill()
	address := fmt.Sprint("@outvane-test-", os.Getpid())
	systemd, err := net.ListenPacket("unixgram", address)
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	agent := s.StartAgentWith([]string{"NOTIFY_SOCKET=" + address, "WATCHDOG_USEC=2000000"}, "a")
	await := func(want string) {
		for message := make([]byte, 64); ; {
			_ = systemd.SetReadDeadline(time.Now().Add(sandbox.Timeout))
			n, _, err := systemd.ReadFrom(message)
			if err != nil {
				t.Fatalf("waiting for %s: %v", want, err)
			}
			if string(message[:n]) == want {
				return
			}
		}
	}
	await("READY=1")
	await("WATCHDOG=1")
	agent.Signal(unix.SIGTERM)
	await("STOPPING=1")
}

func TestHomeAssistantDiscoveryIsRetained(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	// The check gives its first result only after the first discovery.
	gate := t.TempDir() + "/gate"
	config := sandbox.WriteFile(t, "agent.yaml", `checks: [{name: Camera, timeout: 5m, command: [sh, -c, "until [ -e `+gate+` ]; do sleep 0.1; done"]}]`)
	s.StartAgent("shed.pi", "--home-assistant", "--delivery", "broker", "--config", config).Await("has sampled", func(s uplink.Status) bool { return s.Buffer.Acked >= 2 })
	var discovery struct {
		StateTopic string `json:"state_topic"`
		Components map[string]struct{ Platform string }
	}
	tap := s.Tap("homeassistant/device/shed_pi/config")
	awaitJSON(t, tap, &discovery)
	if discovery.StateTopic != s.Topic("shed.pi", topics.KindSample) || discovery.Components["cpu"].Platform != "sensor" {
		t.Errorf("the discovery is %+v", discovery)
	}
	if err := os.WriteFile(gate, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	sandbox.Eventually(t, "the check is announced", func() error {
		messages := tap.Messages()
		if err := json.Unmarshal(messages[len(messages)-1].Payload, &discovery); err != nil || discovery.Components["condition_Camera"].Platform == "binary_sensor" {
			return err
		}
		return os.ErrNotExist
	})
}

func awaitJSON[T any](t *testing.T, tap *stack.Tap, into *T) {
	t.Helper()
	sandbox.Eventually(t, "a message comes", func() error {
		if messages := tap.Messages(); len(messages) > 0 {
			return json.Unmarshal(messages[0].Payload, into)
		}
		return os.ErrNotExist
	})
}
