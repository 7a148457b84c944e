package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

// awaitMetric waits until one of the bridge's metrics has reached a value, and returns it.
func awaitMetric(t *testing.T, bridge *stack.Bridge, atLeast float64, name string, labels ...string) (value float64) {
	t.Helper()
	sandbox.Eventually(t, fmt.Sprint(name, labels, " reaches ", atLeast), func() (err error) {
		if value, err = bridge.Metric(name, labels...); err == nil && value < atLeast {
			err = fmt.Errorf("it is %v", value)
		}
		return err
	})
	return value
}

// statusField reads a number, in bytes or as a count, from a process's /proc/PID/status.
func statusField(t *testing.T, p *sandbox.Process, field string) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	match := regexp.MustCompile(field + `:\s+(\d+)( kB)?`).FindSubmatch(status)
	if match == nil {
		t.Fatalf("no %s for process %d: %v", field, p.Pid(), err)
	}
	n, _ := strconv.Atoi(string(match[1]))
	if len(match[2]) > 0 {
		n <<= 10
	}
	return n
}

func TestBadMessagesAreCountedAndHarmNobody(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	bridge := s.StartBridge("--max-devices", "3", "--max-reports", "4")
	const memoryCap = 256 << 20
	limitProcess(t, bridge.Process, unix.RLIMIT_DATA, 4*memoryCap) // Go maps more than it touches
	agent := s.StartAgent("good", "--interval", "200ms")
	agent.AwaitDrained()

	var mebibyte bytes.Buffer
	writer := gzip.NewWriter(&mebibyte)
	_, _ = writer.Write(make([]byte, 1<<20))
	_ = writer.Close()
	bomb := bytes.Repeat(mebibyte.Bytes(), 200) // gzip's members unpack as one
	tap, online := s.Tap(), []byte(`{"online": true, "runId": "r", "connectionId": "c"}`)
	refused := func(reason string, count float64) {
		t.Helper()
		awaitMetric(t, bridge, count, "outvane_bridge_refusals_total", `reason="`+reason+`"`)
	}
	tap.Publish(s.Topic("bad", topics.KindPresence), online)
	tap.Publish(s.Topic("bad", topics.KindBacklog), bomb)
	refused("too_large", 1)
	tap.Publish(s.Topic("bad", topics.KindState), make([]byte, topics.MaxMessageBytes+1))
	report := `{"object": "job.batch/default/j%d", "source": "s", "status": {"a": %s}}`
	tap.Publish(s.Topic("bad", topics.KindReport), fmt.Appendf(nil, report, 0, `"`+strings.Repeat("x", 2*topics.MaxReportBytes)+`"`))
	tap.Publish(s.Topic("bad", topics.KindReport), fmt.Appendf(nil, report, 1, strings.Repeat("[", 40)+strings.Repeat("]", 40)))
	refused("too_large", 4)
	for i := range 6 {
		tap.Publish(s.Topic("bad", topics.KindReport), fmt.Appendf(nil, report, i, "1"))
	}
	refused("too_many_reports", 2)
	for _, name := range []string{"third", "fourth", "Not_A_Name", "too/deep"} {
		tap.Publish(s.Topic(name, topics.KindPresence), online)
	}
	refused("too_many_devices", 1)
	refused("bad_topic", 2)

	acked := agent.AwaitDrained().Buffer.Acked
	for range 40 {
		for range 500 {
			tap.Send(s.Topic("bad", topics.KindSample), []byte("\x1b[31m{not json\n"))
		}
		tap.Publish(s.Topic("bad", topics.KindBacklog), bomb)
	}
	refused("malformed", 1)
	refused("too_fast", 1000)
	agent.Await("is still acked", func(s uplink.Status) bool { return s.Buffer.Acked > acked+5 && s.Buffer.Pending == 0 })

	if peak := statusField(t, bridge.Process, "VmHWM"); peak > memoryCap {
		t.Errorf("the bridge grew to %d MiB", peak>>20)
	}
	if log := bridge.Log(); strings.Count(log, "refused a message") > 40 || strings.Contains(log, "\x1b") {
		t.Errorf("the log is:\n%q", log)
	}
}

func TestSteadyDeviceCausesNoWritesAndOthersKeepTheirFields(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	name, group, tap := named(s, "a"), applyGroup(s, "all", "{}"), s.Tap()
	state := []byte(`{"heartbeatSeconds": 600, "capacity": {"cpuCores": 4}, ` + readyState + `}`)
	seq := 0
	sample := func(cpu float64) {
		seq++
		tap.Publish(s.Topic(name, topics.KindState), state)
		tap.Publish(s.Topic(name, topics.KindSample), fmt.Appendf(nil, `{"runId": "r", "seq": %d, "time": %q, "cpu": {"usagePercent": %v}}`, seq, time.Now().Format(time.RFC3339), cpu))
	}
	showsCPU := func(percent int32) {
		s.AwaitDevice(name, "shows its CPU", func(d *v1alpha1.EdgeDevice) bool { return d.Status.UsagePercent["cpu"] == percent })
		s.AwaitGroup(group, "shows its CPU", func(g *v1alpha1.EdgeGroupStatus) bool { return g.UsagePercent["cpu"] == percent })
	}
	start := time.Now()
	sample(50)
	showsCPU(50)
	s.Cluster.Kubectl(t, "label", "edev", name, "owner=ops")
	s.Cluster.Kubectl(t, "patch", "edev", name, "--subresource=status", "--type=json", "-p",
		`[{"op": "add", "path": "/status/conditions/-", "value": {"type": "Audited", "status": "True", "reason": "ByOps", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}}]`)
	s.AwaitGroup(group, "counts the new condition", func(g *v1alpha1.EdgeGroupStatus) bool { return g.ConditionCounts["Audited"] == 1 })
	versions := watchDevice(t, s, name)

	for i := range 100 {
		sample(47 + float64(i%7)) // noise, which crosses the edges of a step
	}
	sample(90)
	showsCPU(90)
	awaitMetric(t, bridge, 1, "outvane_bridge_writes_total", `resource="edgegroups"`)
	// The first is from before the noise, and the last is the watcher's own write.
	// A slow machine may see the time of the evidence move on too.
	if got := versions(); len(got) < 3 || len(got) > 3+int(time.Since(start)/(30*time.Second)) {
		t.Errorf("noise and one real change made %d writes", len(got)-2)
	}
	if d := s.AwaitReason(name, "EdgeReady"); d.Labels["owner"] != "ops" || !meta.IsStatusConditionTrue(d.Status.Conditions, "Audited") {
		t.Errorf("another writer's fields are gone: %+v", d)
	}
}

func TestUsageRefreshesKeepToTheBudget(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge("--refresh-budget", "2")
	const devices = 20
	for i := range devices {
		runSimulated(t, simulate.Options{Broker: mqtt.Broker{URL: s.Broker.URL}, Fleet: s.Fleet, Name: named(s, strconv.Itoa(i)), Interval: time.Second})
	}
	for i := range devices {
		s.AwaitReason(named(s, strconv.Itoa(i)), "EdgeReady")
	}
	written := func(atLeast float64) float64 {
		return awaitMetric(t, bridge, atLeast, "outvane_bridge_writes_total", `resource="edgedevices"`)
	}
	start := time.Now()
	before := written(0)
	// A slow machine only lowers the rate, so this is a bound and no race.
	if writes, allowed := written(before+12)-before, 2*time.Since(start).Seconds()+3; writes > allowed {
		t.Errorf("%v writes, where the budget allows %v", writes, allowed)
	}
}

func TestStandbyTakesOverAndNoDeviceFlaps(t *testing.T) {
	s := newStack(t)
	first, second := s.StartBridge(), s.StartBridge()
	agent := s.StartAgent(named(s, "a"), "--interval", "2s")
	s.AwaitReason(agent.Name, "EdgeReady")
	if role, err := sandbox.Get(second.URL + "/readyz"); role != "standing by\n" || strings.Contains(second.Log(), "connected to the broker") {
		t.Fatalf("the second bridge is %q (%v)", role, err)
	}
	versions := watchDevice(t, s, agent.Name)

	first.Kill()
	awaitMetric(t, second, 1, "outvane_bridge_leader")
	// Past the grace that a new leader gives, so a wrong status would have come.
	awaitMetric(t, second, 7, "outvane_bridge_messages_total", `kind="sample"`)
	if buffer := agent.AwaitDrained().Buffer; buffer.Dropped > 0 {
		t.Errorf("the counts are %+v", buffer)
	}
	for _, version := range versions() {
		conditions, _, _ := unstructured.NestedSlice(version.Object, "status", "conditions")
		if ready := fmt.Sprint(conditions[0]); !strings.Contains(ready, "reason:EdgeReady") {
			t.Errorf("Ready was once %s", ready)
		}
	}
}

func TestADeviceMadeAheadIsNotLostBeforeItSpeaks(t *testing.T) {
	s := newStack(t)
	name := named(s, "a")
	s.Cluster.Apply(t, fmt.Sprintf("apiVersion: outvane.dev/v1alpha1\nkind: EdgeDevice\nmetadata: {name: %s, labels: {outvane.dev/fleet: %s, site: lyon}}\n", name, s.Fleet))
	bridge := s.StartBridge()
	s.AwaitGroup(applyGroup(s, "all", "{}"), "shows it as never seen", func(g *v1alpha1.EdgeGroupStatus) bool {
		return len(g.Worst) == 1 && g.Worst[0].Reason == "NeverSeen"
	})
	if awaited, err := bridge.Metric("outvane_bridge_devices"); awaited != 0 || err != nil {
		t.Errorf("the bridge waits for %v devices (%v)", awaited, err)
	}
	s.StartAgent(name)
	if d := s.AwaitReason(name, "EdgeReady"); d.Labels["site"] != "lyon" {
		t.Errorf("labels = %v", d.Labels)
	}
}

func TestTwoFleetsShareAClusterAndNoDevice(t *testing.T) {
	s := newStack(t)
	other := *s
	other.Fleet += "b"
	s.StartBridge()
	other.StartBridge()
	name := named(s, "a")
	first := s.StartAgent(name, "--internal-ip", "192.0.2.1")
	s.AwaitReason(name, "EdgeReady")
	other.StartAgent(name, "--internal-ip", "192.0.2.2")
	other.StartAgent(named(&other, "b"))

	awaitEvent(s, name, "NameTaken")
	for _, fleet := range []*stack.Stack{s, &other} {
		fleet.AwaitGroup(applyGroup(fleet, "all", "{}"), "has only its own device", func(g *v1alpha1.EdgeGroupStatus) bool { return g.Devices == 1 && g.Ready == 1 })
	}
	if d := s.AwaitReason(name, "EdgeReady"); d.Status.Addresses[0].Address != "192.0.2.1" {
		t.Errorf("the other fleet's device wrote %v", d.Status.Addresses)
	}

	first.Kill()
	s.AwaitReason(name, "LinkLost")
	s.Cluster.Kubectl(t, "delete", "edgedevice", name)
	other.AwaitDevice(name, "takes the freed name", func(d *v1alpha1.EdgeDevice) bool { return d.Labels[v1alpha1.FleetLabel] == other.Fleet })
}

func TestBridgeSaysWhatToApplyAndThenCarriesOn(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	joinCluster(s, cluster.Start(t, cluster.Options{NoCRDs: true}))
	powerless := s.LaunchBridge("--kubeconfig", s.Cluster.KubeconfigFor(t, "nobody"))
	powerless.AwaitLog("configs/rbac.yaml")
	if _, err := sandbox.Get(powerless.URL + "/readyz"); err == nil {
		t.Error("a bridge with no rights is ready")
	}

	s.LaunchBridge().AwaitLog("kubectl apply -f configs/crds")
	agent := s.StartAgent("a")
	agent.AwaitDrained()
	s.Cluster.Kubectl(t, "apply", "-f", sandbox.Root(t)+"/configs/crds")
	s.AwaitReason("a", "EdgeReady")

	s.Cluster.APIServer.Kill()
	agent.Do("PUT", "/v1/resources/example.com/late", `{"quantity": 1}`)
	acked := agent.AwaitDrained().Buffer.Acked
	agent.Await("is acked for longer than the lease lasts", func(s uplink.Status) bool { return s.Buffer.Acked > acked+5 })
	s.Cluster.APIServer.Restart()
	s.AwaitDevice("a", "catches up", func(d *v1alpha1.EdgeDevice) bool { return len(d.Status.Capacity) == 4 })
}
