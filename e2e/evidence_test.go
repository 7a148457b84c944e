package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

const readyState = `"conditions": [{"type": "Ready", "status": true, "reason": "EdgeReady"}]`

// awaitCondition waits until a condition of a device or group, as "Status Reason message", starts with want.
func awaitCondition(s *stack.Stack, kind, name, condition, want string) {
	s.T.Helper()
	path := fmt.Sprintf(`jsonpath={range .status.conditions[?(@.type==%q)]}{.status} {.reason} {.message}{end}`, condition)
	sandbox.Eventually(s.T, name+" has "+condition+" "+want, func() error {
		got, err := s.Cluster.TryKubectl(s.T, "get", kind, name, "-o", path)
		if err == nil && !strings.HasPrefix(got, want) {
			err = fmt.Errorf("it is %q", got)
		}
		return err
	})
}

func verifiedTime(s *stack.Stack, kind, name string) time.Time {
	s.T.Helper()
	text := s.Cluster.Kubectl(s.T, "get", kind, name, "-o", "jsonpath={.status.lastVerifiedTime}")
	verified, err := time.Parse(time.RFC3339, text)
	if err != nil {
		s.T.Fatalf("the lastVerifiedTime of %s: %v", name, err)
	}
	return verified
}

func awaitKstatus(t *testing.T, s *stack.Stack, resource, name string, want status.Status) {
	t.Helper()
	sandbox.Eventually(t, name+" is "+want.String(), func() error {
		object, err := s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(resource)).Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		result, err := status.Compute(object)
		if err == nil && result.Status != want {
			err = fmt.Errorf("it is %s: %s", result.Status, result.Message)
		}
		return err
	})
}

func TestABridgeThatStartsCutOffSaysUnknown(t *testing.T) {
	s := newStack(t)
	first := s.StartBridge()
	name, group := s.StartAgent(named(s, "a")).Name, applyGroup(s, "all", "{}")
	s.AwaitGroup(group, "counts it", func(g *v1alpha1.EdgeGroupStatus) bool { return g.Ready == 1 })
	first.Kill()
	// This stands for three minutes in which bridges came and went, and none reached the broker.
	then := time.Now().Add(-3 * time.Minute).Truncate(time.Second)
	both := map[string]string{"edev": name, "egrp": group}
	for kind, object := range both {
		s.Cluster.Kubectl(t, "patch", kind, object, "--subresource=status", "--type=merge", "-p", fmt.Sprintf(`{"status": {"lastVerifiedTime": %q}}`, then.Format(time.RFC3339)))
	}

	path := sandbox.StartProxy(t, s.Broker.Addr)
	path.Cut()
	s.LaunchBridge("--broker", s.Broker.URLVia(path), "--leader-elect=false")
	for kind, object := range both {
		awaitCondition(s, kind, object, "Ready", "Unknown BrokerUnreachable The bridge cannot reach")
		if verified := verifiedTime(s, kind, object); !verified.Equal(then) {
			t.Errorf("%s was verified at %v, and the last evidence is of %v", object, verified, then)
		}
	}
	awaitCondition(s, "edev", name, topics.MemoryPressure, "Unknown DeviceStale")
	if table := s.Cluster.Kubectl(t, "get", "egrp", group); showsAll(table, `VERIFIED`, ` 1 +0 .*BrokerUnreachable +\dm`) != nil {
		t.Errorf("kubectl shows:\n%s", table)
	}

	restored := time.Now().Truncate(time.Second)
	path.Restore()
	for kind, object := range both {
		awaitCondition(s, kind, object, "Ready", "True")
		if verified := verifiedTime(s, kind, object); verified.Before(restored) || verified.After(time.Now()) {
			t.Errorf("%s was verified at %v, and the path came back at %v", object, verified, restored)
		}
	}
}

func TestAHotSensorThatVanishesStaysUnknown(t *testing.T) {
	s := newStack(t)
	sys, proc := t.TempDir(), t.TempDir()
	put := func(root, path, text string) {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const nvme = "class/thermal/thermal_zone1"
	put(proc, "sys/kernel/random/boot_id", "first")
	put(sys, "class/thermal/thermal_zone0/temp", "40000")
	put(sys, nvme+"/type", "nvme")
	put(sys, nvme+"/temp", "95000")
	bridge, group := s.StartBridge("--metrics-readings"), applyGroup(s, "all", "{}")
	config := sandbox.WriteFile(t, "agent.yaml", "thresholds: {clearAfter: 1s}")
	agent := s.StartAgentWith([]string{"HOST_SYS=" + sys, "HOST_PROC=" + proc}, named(s, "a"), "--config", config)
	awaitCondition(s, "edev", agent.Name, topics.ThermalPressure, "True Hot nvme")

	put(sys, nvme+"/temp", "255000") // what a driver gives for a sensor that is not wired
	awaitCondition(s, "edev", agent.Name, topics.ThermalPressure, "Unknown ReadingMissing nvme")
	awaitPrinted(t, viewer(s, "describe", agent.Name), `ThermalPressure is unknown: nvme`)
	awaitMetric(t, bridge, 1, "outvane_device_condition_unknown", `condition="ThermalPressure"`)
	awaitMetric(t, bridge, 1, "outvane_device_condition", `condition="ThermalPressure"`)
	s.AwaitGroup(group, "names it", func(g *v1alpha1.EdgeGroupStatus) bool {
		return len(g.Worst) == 1 && strings.Contains(g.Worst[0].Reason, topics.ThermalPressure)
	})
	if got := s.Cluster.Kubectl(t, "get", "egrp", group, "-o", "jsonpath={.status.unknownCounts.ThermalPressure}"); got != "1" {
		t.Errorf("the group counts %q as unknown", got)
	}

	if err := os.RemoveAll(filepath.Join(sys, nvme)); err != nil {
		t.Fatal(err)
	}
	agent.Restart()
	produced := agent.AwaitDrained().Buffer.Produced
	after := agent.Await("has outlasted clearAfter", func(s uplink.Status) bool { return s.Buffer.Produced > produced+2 })
	if !slices.ContainsFunc(after.Conditions, func(c topics.Condition) bool { return c.Type == topics.ThermalPressure && c.Reason == "ReadingMissing" }) {
		t.Errorf("after a restart: %+v", after.Conditions)
	}

	put(proc, "sys/kernel/random/boot_id", "second")
	agent.Restart()
	awaitCondition(s, "edev", agent.Name, topics.ThermalPressure, "False")
}

func TestDiskPercentIsCountedAsDfCounts(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	name, tap, group := named(s, "a"), s.Tap(), applyGroup(s, "all", "{}")
	tap.Publish(s.Topic(name, topics.KindState), []byte(`{"heartbeatSeconds": 600, "storageMount": "/", "capacity": {"storageBytes": 100000}, `+readyState+`}`))
	tap.Publish(s.Topic(name, topics.KindSample), []byte(`{"runId": "r", "seq": 1, "filesystems": [{"mount": "/", "totalBytes": 100000, "usedBytes": 6000, "availableBytes": 33000}]}`))
	d := s.AwaitDevice(name, "shows its usage", func(d *v1alpha1.EdgeDevice) bool { return len(d.Status.UsagePercent) > 0 })
	g := s.AwaitGroup(group, "shows its usage", func(g *v1alpha1.EdgeGroupStatus) bool { return len(g.UsagePercent) > 0 })
	if d.Status.UsagePercent["ephemeral-storage"] != 16 || g.UsagePercent["ephemeral-storage"] != 16 {
		t.Fatalf("the device shows %v and the group %v, where df would say 16", d.Status.UsagePercent, g.UsagePercent)
	}

	agent := s.StartAgent(named(s, "real"), "--storage-mount", "/")
	sandbox.Eventually(t, "kubectl and df agree", func() error {
		df, err := sandbox.Command{Path: "df", Args: []string{"-P", "/"}}.Output(t)
		if err != nil {
			return err
		}
		shown, _ := s.Cluster.TryKubectl(t, "get", "edev", agent.Name, "-o", "jsonpath={.status.usagePercent.ephemeral-storage}")
		percent, err := strconv.Atoi(shown)
		// Other tests fill the disk meanwhile, and the status keeps its percent through a change of under a point.
		return cmp.Or(err, showsAll(df, fmt.Sprintf(" (%d|%d|%d)%% /$", percent-1, percent, percent+1)))
	})
}

func TestTwoAgentsWithOneNameAreNotReadyAndNeverMixed(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	name, group := named(s, "clone"), applyGroup(s, "all", "{}")
	first := s.StartAgent(name, "--interval", "200ms", "--internal-ip", "192.0.2.1")
	s.AwaitDevice(name, "shows its usage", func(d *v1alpha1.EdgeDevice) bool { return len(d.Status.Usage) > 0 })
	watch := viewer(s, "watch").Start(t)
	awaitStreamed(t, watch, name)
	second := s.StartAgent(name, "--interval", "200ms", "--internal-ip", "192.0.2.2")

	d := s.AwaitDevice(name, "is flagged", func(d *v1alpha1.EdgeDevice) bool { return strings.Contains(d.Status.Problems, "DuplicateName") })
	if ready := d.Status.Conditions[0]; ready.Status != metav1.ConditionFalse || ready.Reason != "DuplicateName" || d.Status.Usage != nil {
		t.Fatalf("its status is %+v", d.Status)
	}
	awaitKstatus(t, s, "edgedevices", name, status.FailedStatus)
	awaitEvent(s, name, "DuplicateName")
	awaitStreamed(t, watch, `NotReady: two agents use this name`)
	s.AwaitGroup(group, "adds up nothing of it", func(g *v1alpha1.EdgeGroupStatus) bool {
		return g.Devices == 1 && g.Ready == 0 && len(g.Usage)+len(g.Capacity) == 0
	})

	versions := watchDevice(t, s, name)
	for _, agent := range []*stack.Agent{first, second} {
		before := agent.Await("is told why", func(s uplink.Status) bool { return strings.Contains(s.Link.Error, "Two agents") }).Buffer
		if after := agent.AwaitPending(before.Pending + 10).Buffer; after.Acked != before.Acked || after.Dropped > 0 {
			t.Errorf("its counts went from %+v to %+v", before, after)
		}
	}
	for _, version := range versions() {
		if shown := fmt.Sprint(version.Object["status"]); !strings.Contains(shown, d.Status.Addresses[0].Address) || strings.Contains(shown, "usage") {
			t.Errorf("its status was once %s", shown)
		}
	}
}

func TestDevicesAndGroupsFollowKstatus(t *testing.T) {
	s := newStack(t)
	name, group, tap := named(s, "a"), applyGroup(s, "all", "{}"), s.Tap()
	s.Cluster.Apply(t, fmt.Sprintf("apiVersion: outvane.dev/v1alpha1\nkind: EdgeDevice\nmetadata: {name: %s, labels: {outvane.dev/fleet: %s}}\n", name, s.Fleet))
	both := func(want status.Status) {
		t.Helper()
		awaitKstatus(t, s, "edgedevices", name, want)
		awaitKstatus(t, s, "edgegroups", group, want)
	}
	both(status.InProgressStatus)

	bridge := s.StartBridge()
	awaitCondition(s, "edev", name, "Ready", "Unknown NeverSeen")
	awaitCondition(s, "egrp", group, "Ready", "Unknown DevicesUnknown")
	tap.Publish(s.Topic(name, topics.KindState), []byte(`{"heartbeatSeconds": 600}`))
	awaitCondition(s, "edev", name, "Ready", "Unknown StateUnknown")
	both(status.InProgressStatus)
	tap.Publish(s.Topic(name, topics.KindState), []byte(`{"heartbeatSeconds": 600, `+readyState+`}`))
	both(status.CurrentStatus)

	bridge.Kill()
	applyGroup(s, "all", `{selector: {matchLabels: {"not a key": x}}}`)
	awaitKstatus(t, s, "edgegroups", group, status.InProgressStatus)
	s.StartBridge("--leader-elect=false")
	awaitKstatus(t, s, "edgegroups", group, status.FailedStatus)
}
