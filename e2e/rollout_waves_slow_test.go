//go:build slow

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// configuredFleet is some live agents, a dead one, and one EdgeConfig for them all, as an operator handles it.
type configuredFleet struct {
	*stack.Stack
	t      *testing.T
	live   []*stack.Agent
	dead   *stack.Agent
	tap    *stack.Tap
	object string
}

func startConfiguredFleet(t *testing.T, live int, localConfig string) *configuredFleet {
	s := newStack(t)
	sandbox.Build(t, "outvane") // now, so that the first command sees its rollout move
	f := &configuredFleet{Stack: s, t: t, object: "edgeconfig/" + named(s, "shops")}
	f.tap = s.Tap(s.Topic("+", topics.KindAssignment), s.Topic("+", topics.KindReport))
	s.StartBridge()
	for i := range live + 1 {
		f.live = append(f.live, s.StartAgentWithConfig(named(s, fmt.Sprint("shop-", i)), "interval: 1s\n"+localConfig))
		s.AwaitReason(f.live[i].Name, topics.EdgeReady)
	}
	f.dead, f.live = f.live[0], f.live[1:]
	f.dead.Kill()
	s.AwaitReason(f.dead.Name, v1alpha1.ReasonLinkLost)
	return f
}

func (f *configuredFleet) apply(cause, settings string) {
	f.t.Helper()
	f.Cluster.Apply(f.t, fmt.Sprintf(`
apiVersion: outvane.dev/v1alpha1
kind: EdgeConfig
metadata: {name: %s, labels: {outvane.dev/fleet: %s}, annotations: {kubernetes.io/change-cause: %s}}
spec: {rollout: {waves: [1, "100%%"], soak: 1s}, settings: %s}`, named(f.Stack, "shops"), f.Fleet, cause, settings))
}

// command is one of outvane rollout, on the EdgeConfig.
func (f *configuredFleet) command(line string) sandbox.Command {
	return viewer(f.Stack, slices.Concat([]string{"rollout"}, strings.Fields(line), []string{f.object, "--kubeconfig", f.Cluster.Kubeconfig})...)
}

// rollout runs a command. Its output and its error must show the patterns.
func (f *configuredFleet) rollout(line string, succeeds bool, patterns ...string) {
	f.t.Helper()
	out, err := f.command(line).Output(f.t)
	if unseen := showsAll(fmt.Sprint(out, err), patterns...); unseen != nil || succeeds != (err == nil) {
		f.t.Fatalf("outvane rollout %s ended with %v: %v\n%s", line, err, unseen, out)
	}
}

// exchange is one message about a generation of the EdgeConfig.
type exchange struct {
	device string
	// status is zero for an assignment.
	status kinds.ConfigStatus
}

// exchanges returns them in the order in which the broker passed them on.
func (f *configuredFleet) exchanges(generation int64) (all []exchange) {
	for _, m := range f.tap.Messages() {
		topic, _ := topics.Parse(m.Topic)
		var either struct {
			Manifest           struct{ Metadata struct{ Generation int64 } }
			ObservedGeneration int64
			Status             kinds.ConfigStatus
		}
		if json.Unmarshal(m.Payload, &either) == nil && max(either.Manifest.Metadata.Generation, either.ObservedGeneration) == generation {
			all = append(all, exchange{topic.Device, either.Status})
		}
	}
	return all
}

// reached returns the devices that have been sent a generation, the first one first.
func (f *configuredFleet) reached(generation int64) (devices []string) {
	for _, e := range f.exchanges(generation) {
		if !slices.Contains(devices, e.device) {
			devices = append(devices, e.device)
		}
	}
	return devices
}

// checkWaves requires that one device had kept a generation before the other live ones were sent it, and that the dead one never was.
func (f *configuredFleet) checkWaves(generation int64) {
	f.t.Helper()
	all, reached := f.exchanges(generation), f.reached(generation)
	if len(reached) != len(f.live) || slices.Contains(reached, f.dead.Name) {
		f.t.Fatalf("generation %d was sent to %v", generation, reached)
	}
	kept := slices.IndexFunc(all, func(e exchange) bool { return e.status.Phase == kinds.PhaseReady })
	if second := slices.IndexFunc(all, func(e exchange) bool { return e.device != reached[0] }); kept < 0 || second < kept {
		f.t.Fatalf("the second wave of generation %d did not wait for the first: %+v", generation, all)
	}
}

func (f *configuredFleet) awaitInterval(want time.Duration, agents ...*stack.Agent) {
	f.t.Helper()
	for _, a := range agents {
		f.AwaitDevice(a.Name, fmt.Sprint("samples every ", want), func(d *v1alpha1.EdgeDevice) bool {
			return d.Status.HeartbeatPeriod != nil && d.Status.HeartbeatPeriod.Duration == want
		})
	}
}

func TestSlowSettingsGoInWavesAndABadChangeStopsAtTheFirst(t *testing.T) {
	f := startConfiguredFleet(t, 3, "allowRemote: [checks]")
	f.apply("slower", "{interval: 2s}")
	f.rollout("status", true, `^Devices: +3 of 3 updated; 1 more offline$`, `^Offline: +`+f.dead.Name+`$`, `^1 +1 +Complete +1 +1 +1 +0 `, `^2 +100% +Complete +2 +2 +2 +0 `)
	f.checkWaves(1)
	f.awaitInterval(2*time.Second, f.live...)

	marker := filepath.Join(t.TempDir(), "ran")
	f.apply("a command", "{interval: 3s, checks: [{name: Touch, command: [touch, "+marker+"], period: 100ms}]}")
	f.rollout("status", false, `^Phase: +Halted`, `^Failed: +\S+: Failed: .*checks\.command`, `0 of 3 updated, 1 failed, 2 waiting; 1 more offline`, `^2 +100% +Pending +2 +0 `)
	f.awaitInterval(2*time.Second, f.live...)

	f.rollout("undo --dry-run=server", true, `back to revision 1.*\(dry run\)`, `interval: 2s`)
	f.rollout("status --watch=false", false, `has halted`)
	if reached := f.reached(2); len(reached) != 1 || reached[0] == f.dead.Name {
		t.Errorf("the bad change was sent to %v", reached)
	}
	f.rollout("resume", true, `in spite of 1 failure`)
	f.rollout("status", false, `^Phase: +Halted`, `2 failed, 1 waiting`, `^Excused: +1 `)
	f.rollout("undo", true, `back to revision 1`)
	f.rollout("status --undone", true, `^Revision: +1, by an undo`, `3 of 3 updated`)
	f.rollout("status", false, `is undone`)

	f.rollout("pause", true, `paused`)
	f.apply("mended", "{interval: 3s}")
	sandbox.Eventually(t, "the change is paused", func() error {
		return showsAll(f.Cluster.Kubectl(t, "get", f.object, "-o", "jsonpath={.status.rollout.revision} {.status.rollout.phase}"), `^3 Paused$`)
	})
	f.rollout("status --timeout 2s", false, `not complete after 2s: .*paused`)
	if reached := f.reached(3); len(reached) > 0 {
		t.Errorf("a paused change was sent to %v", reached)
	}
	f.rollout("resume", true, `resumed`)
	f.rollout("status --revision 3", true, `3 of 3 updated`)
	f.checkWaves(3)
	f.awaitInterval(3*time.Second, f.live...)
	f.rollout("history -o csv", true, `^1,.*,Complete,,slower$`, `^2,.*,Halted,,a command$`, `^3,.*,Complete,"spec,stable,target",mended$`)
	f.rollout("history --revision 2 -o json", true, `"command":\["touch",`)

	f.dead.Restart()
	f.awaitInterval(3*time.Second, f.dead)
	awaitPrinted(t, f.command("status"), `4 of 4 updated$`)

	f.Cluster.Kubectl(t, "delete", f.object)
	f.awaitInterval(time.Second, append(f.live, f.dead)...)
	if reached := f.reached(2); len(reached) != 2 || slices.Contains(reached, f.dead.Name) {
		t.Errorf("after one resume, the bad change was sent to %v", reached)
	}
	if _, err := os.Stat(marker); !os.IsNotExist(err) {
		t.Errorf("a command from the cloud ran: %v", err)
	}
}

func TestSlowADeviceAloneUndoesSettingsThatCutItsLink(t *testing.T) {
	f := startConfiguredFleet(t, 2, "allowRemote: [broker]")
	nowhere := sandbox.StartProxy(t, f.Broker.Addr)
	nowhere.Cut()
	f.apply("a wrong broker", "{broker: "+f.Broker.URLVia(nowhere)+"}")
	f.rollout("status", false, `^Phase: +Halted`, `^Failed: +\S+: (WentDark|Reverted)`, `1 failed, 1 waiting; 1 more offline`)

	// Nothing reaches the device meanwhile, and the cloud does not take the change back.
	first := f.live[slices.IndexFunc(f.live, func(a *stack.Agent) bool { return a.Name == f.reached(1)[0] })]
	first.AwaitLog("a trial of settings has failed")
	sandbox.Eventually(t, "the device gives the change up", func() error {
		all := f.exchanges(1)
		if last := all[len(all)-1].status; last.Phase != kinds.PhaseFailed || !last.Reverted {
			return fmt.Errorf("it says %+v", last)
		}
		return nil
	})
	f.AwaitReason(first.Name, topics.EdgeReady)
	if b := first.AwaitDrained().Buffer; b.Dropped > 0 || b.Acked != b.Produced {
		t.Errorf("records were lost: %+v", b)
	}
	sandbox.Eventually(t, "the status says why", func() error {
		return showsAll(f.Cluster.Kubectl(t, "get", f.object, "-o", "jsonpath={.status.rollout.failures[*].reason}"), `^Reverted$`)
	})
	f.rollout("status", false, `^Failed: +`+first.Name+`: Reverted: `)
	if reached := f.reached(1); len(reached) != 1 {
		t.Errorf("the change was sent to %v", reached)
	}

	f.rollout("undo", true, `revision 0 \(no object\)`)
	f.rollout("status --undone", true, `^Revision: +0, by an undo`)
}

func TestSlowTheRolloutGuidesEdgeConfigIsValid(t *testing.T) {
	guide, err := os.ReadFile("../docs/guides/rollouts.md")
	if err != nil {
		t.Fatal(err)
	}
	_, manifest, _ := strings.Cut(string(guide), "```yaml\n")
	manifest, _, _ = strings.Cut(manifest, "```")
	shared.Kubectl(t, "apply", "--dry-run=server", "-f", sandbox.WriteFile(t, "kiosks.yaml", manifest))
}
