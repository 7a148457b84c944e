package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// thisMachine reads the kernel's own figures, by another road than the agent's.
func thisMachine(t *testing.T) (cores, memoryBytes int64) {
	t.Helper()
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		t.Fatal(err)
	}
	meminfo, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		t.Fatal(err)
	}
	kib, err := strconv.ParseInt(strings.Fields(string(meminfo))[1], 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return int64(len(regexp.MustCompile(`(?m)^cpu\d`).FindAll(stat, -1))), kib << 10
}

func applyGroup(s *stack.Stack, name, spec string) string {
	s.Cluster.Apply(s.T, fmt.Sprintf(`
apiVersion: outvane.dev/v1alpha1
kind: EdgeGroup
metadata: {name: %s, labels: {outvane.dev/fleet: %s}}
spec: %s
`, named(s, name), s.Fleet, spec))
	return named(s, name)
}

func TestAgentBecomesAReadyDevice(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"), "--labels", "site=lyon", "--internal-ip", "192.0.2.7")

	d := s.AwaitDevice(agent.Name, "shows its usage", func(d *v1alpha1.EdgeDevice) bool { return len(d.Status.Usage) == 3 })
	cores, memory := thisMachine(t)
	if got := d.Status.Capacity; got.Cpu().Value() != cores || got.Memory().Value() != memory || got.StorageEphemeral().IsZero() {
		t.Errorf("capacity = %v, want %d cores, %d bytes and some storage", got, cores, memory)
	}
	if got := d.Status.Allocatable.Memory().Value(); got != memory-100<<20 {
		t.Errorf("allocatable memory = %d, want %d less 100Mi", got, memory)
	}
	if ready := d.Status.Conditions[0]; ready.Type != "Ready" || ready.Status != metav1.ConditionTrue || ready.Reason != "EdgeReady" {
		t.Errorf("the first condition is %+v", ready)
	}
	if d.Labels["device.outvane.dev/site"] != "lyon" || d.Labels["outvane.dev/fleet"] != s.Fleet {
		t.Errorf("labels = %v", d.Labels)
	}
	if want := (corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: "192.0.2.7"}); d.Status.Addresses[0] != want || d.Status.NodeInfo.KernelVersion == "" {
		t.Errorf("addresses = %v, nodeInfo = %+v", d.Status.Addresses, d.Status.NodeInfo)
	}
	table := s.Cluster.Kubectl(t, "get", "edev", agent.Name)
	if !regexp.MustCompile(agent.Name + ` +True +EdgeReady +\d+ +\d+ +\d+ +\d+`).MatchString(table) {
		t.Errorf("kubectl shows:\n%s", table)
	}

	if err := agent.Stop(); err != nil {
		t.Fatalf("a clean stop ended with %v", err)
	}
	stopped := s.AwaitReason(agent.Name, "AgentStopped").Status
	if stopped.Conditions[0].Status != metav1.ConditionFalse || len(stopped.Usage) > 0 || stopped.LastSeenTime == nil {
		t.Errorf("a stopped device has the status %+v", stopped)
	}
}

func TestGroupAddsUpAndFallsWithAKilledAgent(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	all, lyon := applyGroup(s, "all", "{}"), applyGroup(s, "lyon", "{selector: {matchLabels: {device.outvane.dev/site: lyon}}}")
	s.StartAgent(named(s, "a"), "--labels", "site=lyon", "--resources", "example.com/camera=2")
	s.StartAgent(named(s, "b"))
	doomed := s.StartAgent(named(s, "c"), "--labels", "site=lyon", "--resources", "example.com/camera=3")

	cores, memory := thisMachine(t)
	sums := func(devices, ready, cameras int64) func(*v1alpha1.EdgeGroupStatus) bool {
		return func(g *v1alpha1.EdgeGroupStatus) bool {
			gotCameras := g.Capacity["example.com/camera"]
			return int64(g.Devices) == devices && int64(g.Ready) == ready && gotCameras.Value() == cameras &&
				g.Capacity.Cpu().Value() == ready*cores && g.Capacity.Memory().Value() == ready*memory &&
				g.Allocatable.Memory().Value() == ready*(memory-100<<20) && len(g.Usage) == 3
		}
	}
	s.AwaitGroup(all, "adds up three devices", sums(3, 3, 5))
	s.AwaitGroup(lyon, "adds up its two", sums(2, 2, 5))

	doomed.Kill()
	if ready := s.AwaitReason(doomed.Name, "LinkLost").Status.Conditions[0]; ready.Status != metav1.ConditionUnknown {
		t.Errorf("Ready = %+v", ready)
	}
	group := s.AwaitGroup(all, "keeps the device and loses its hardware", sums(3, 2, 2))
	if want := (v1alpha1.WorstDevice{Name: doomed.Name, Reason: "LinkLost"}); group.Worst[0] != want {
		t.Errorf("worst = %v", group.Worst)
	}

	doomed.Restart()
	s.AwaitGroup(all, "has it back", sums(3, 3, 5))
	awaitEvent(s, doomed.Name, "UncleanStop")

	broken := applyGroup(s, "broken", "{selector: {matchExpressions: [{key: site, operator: In}]}}")
	s.AwaitGroup(broken, "says what is wrong", func(g *v1alpha1.EdgeGroupStatus) bool { return strings.Contains(g.Error, "values") })
}

func awaitEvent(s *stack.Stack, object, reason string) {
	s.T.Helper()
	sandbox.Eventually(s.T, object+" has the Event "+reason, func() error {
		if s.Cluster.Kubectl(s.T, "get", "events", "-o", "name", "--field-selector", "involvedObject.name="+object+",reason="+reason) == "" {
			return os.ErrNotExist
		}
		return nil
	})
}

// recordLines returns every sample and event that the tap has seen, live or in a backlog.
func recordLines(t *testing.T, tap *stack.Tap, device string) [][]byte {
	t.Helper()
	lines := append(tap.Payloads(device, topics.KindSample), tap.Payloads(device, topics.KindEvent)...)
	for _, batch := range tap.Payloads(device, topics.KindBacklog) {
		unpacked, err := topics.UnpackBacklog(batch, topics.MaxUnpackedBytes)
		if err != nil {
			t.Fatal(err)
		}
		for line := range unpacked {
			lines = append(lines, line)
		}
	}
	return lines
}

// arrived returns the seqs of each run that the tap has seen.
func arrived(t *testing.T, tap *stack.Tap, device string) map[string]map[uint64]bool {
	t.Helper()
	runs := map[string]map[uint64]bool{}
	for _, line := range recordLines(t, tap, device) {
		var stamp topics.Stamp
		if err := json.Unmarshal(line, &stamp); err != nil {
			t.Fatal(err)
		}
		if runs[stamp.RunID] == nil {
			runs[stamp.RunID] = map[uint64]bool{}
		}
		runs[stamp.RunID][stamp.Seq] = true
	}
	return runs
}

// awaitAllArrived waits until the runs have no gap, and hold at least as many records as were produced.
func awaitAllArrived(t *testing.T, tap *stack.Tap, device string, runs int, produced uint64) {
	t.Helper()
	sandbox.Eventually(t, "every seq of every run arrives", func() error {
		got, total := arrived(t, tap, device), uint64(0)
		for run, seqs := range got {
			for seq := range uint64(len(seqs)) {
				if !seqs[seq+1] {
					return fmt.Errorf("run %s lacks seq %d", run, seq+1)
				}
			}
			total += uint64(len(seqs))
		}
		if len(got) != runs || total < produced {
			return fmt.Errorf("%d records of %d runs, want %d of %d", total, len(got), produced, runs)
		}
		return nil
	})
}

// watchDevice returns a function that gives every version of the EdgeDevice since the call.
func watchDevice(t *testing.T, s *stack.Stack, name string) func() []*unstructured.Unstructured {
	t.Helper()
	devices := s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("edgedevices"))
	current, err := devices.Get(t.Context(), name, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*sandbox.Timeout)
	t.Cleanup(cancel)
	watcher, err := devices.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: current.GetResourceVersion()})
	if err != nil {
		t.Fatal(err)
	}
	return func() []*unstructured.Unstructured {
		// A write of our own says where the history ends.
		s.Cluster.Kubectl(t, "annotate", "edev", name, "watched=true")
		versions := []*unstructured.Unstructured{current}
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok {
				if versions = append(versions, object); object.GetAnnotations()["watched"] != "" {
					return versions
				}
			}
		}
		t.Fatalf("the watch of %s ended early", name)
		return nil
	}
}

func TestOutageWithARestartLosesNothingAndStatusOnlyMovesOn(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := s.StartAgent(named(s, "a"), "--interval", "200ms")
	step := 0
	advance := func() {
		step++
		agent.Do("PUT", "/v1/resources/example.com/step", fmt.Sprintf(`{"quantity": %d}`, step))
	}
	showsStep := func(d *v1alpha1.EdgeDevice) bool {
		got := d.Status.Capacity["example.com/step"]
		return got.Value() == int64(step) && d.Status.Buffer != nil && d.Status.Buffer.Pending == 0
	}
	advance()
	s.AwaitDevice(agent.Name, "shows the first step", showsStep)
	versions := watchDevice(t, s, agent.Name)

	agent.Link.Cut()
	advance()
	agent.AwaitPending(10)
	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	agent.Restart()
	advance()
	agent.AwaitPending(20)
	s.AwaitReason(agent.Name, "LinkLost")

	agent.Link.Restore()
	buffer := agent.AwaitDrained().Buffer
	if buffer.Dropped != 0 || buffer.Acked != buffer.Produced {
		t.Errorf("the counts are %+v", buffer)
	}
	awaitAllArrived(t, tap, agent.Name, 2, buffer.Produced)
	s.AwaitDevice(agent.Name, "shows the last step", showsStep)

	var lastStep, lastProduced int64
	for _, version := range versions() {
		text, _, _ := unstructured.NestedString(version.Object, "status", "capacity", "example.com/step")
		shown, _ := strconv.ParseInt(text, 10, 64)
		produced, _, _ := unstructured.NestedInt64(version.Object, "status", "buffer", "produced")
		if shown < lastStep || shown == 2 || produced < lastProduced {
			t.Errorf("after step %d with %d records, status showed step %d with %d", lastStep, lastProduced, shown, produced)
		}
		lastStep, lastProduced = shown, produced
	}
}

func TestBrokerAndBridgeRestartAndAllRecovers(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := s.StartAgent(named(s, "a"), "--interval", "2s")
	before := s.AwaitReason(agent.Name, "EdgeReady").Status.Conditions[0]

	for i, server := range []*sandbox.Process{s.Broker.Process, bridge.Process} {
		server.Kill() // the broker comes back empty
		agent.Do("PUT", "/v1/resources/example.com/step", fmt.Sprintf(`{"quantity": %d}`, i+1))
		agent.Await("misses its acks", func(s uplink.Status) bool { return s.Buffer.Pending >= 2 })
		server.Restart()
		if buffer := agent.AwaitDrained().Buffer; buffer.Dropped != 0 {
			t.Errorf("the counts are %+v", buffer)
		}
		after := s.AwaitDevice(agent.Name, "shows what changed meanwhile", func(d *v1alpha1.EdgeDevice) bool {
			step := d.Status.Capacity["example.com/step"]
			return step.Value() == int64(i+1)
		}).Status.Conditions[0]
		if after.Reason != before.Reason || !after.LastTransitionTime.Equal(&before.LastTransitionTime) {
			t.Errorf("a healthy device flapped: Ready was %+v, and is %+v", before, after)
		}
	}
}
