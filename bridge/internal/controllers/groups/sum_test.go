package groups

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/topics"
)

func device(name string, ready metav1.ConditionStatus, reason, problems string, gpus ...v1alpha1.GPU) member {
	status := v1alpha1.EdgeDeviceStatus{
		Conditions: []metav1.Condition{{Type: "Ready", Status: ready, Reason: reason}, {Type: "DiskPressure", Status: "False"}},
		Capacity:   corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Pi")},
		Usage:      corev1.ResourceList{"cpu": resource.MustParse("1")},
		Problems:   problems, GPUs: gpus,
	}
	if problems != "" {
		status.Conditions[1].Status = "True"
	}
	return member{EdgeDevice: &v1alpha1.EdgeDevice{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: status}}
}

func TestAStaleDeviceCountsOnlyAsADevice(t *testing.T) {
	gpu := v1alpha1.GPU{Model: "T4", Memory: new(resource.MustParse("16Gi"))}
	busy := device("a", "True", "EdgeReady", "", gpu, v1alpha1.GPU{Model: "T4", Fault: "lost"})
	busy.state, busy.sample = &topics.State{Capacity: topics.Resources{CPUCores: 4}}, &topics.Sample{}
	busy.sample.CPU = &topics.CPU{UsagePercent: 100}
	status, usage := sum([]member{
		busy,
		device("b", "True", "EdgeReady", "DiskPressure", gpu),
		device("c", "Unknown", "LinkLost", "DiskPressure", gpu),
		device("d", "False", "EdgeNotReady", ""),
		{EdgeDevice: &v1alpha1.EdgeDevice{ObjectMeta: metav1.ObjectMeta{Name: "e"}}},
	}, false)
	if status.Devices != 5 || status.Ready != 2 || status.ConditionCounts["DiskPressure"] != 1 || status.Capacity.Cpu().Value() != 12 {
		t.Errorf("status = %+v", status)
	}
	if want := (devices.Share{Used: 6, Capacity: 12}); usage["cpu"] != want {
		t.Errorf("usage = %v", usage)
	}
	if len(status.GPUs) != 1 || status.GPUs[0].Count != 2 || status.GPUs[0].Memory.String() != "32Gi" || gpu.Memory.String() != "16Gi" {
		t.Errorf("gpus = %+v", status.GPUs)
	}
	want := []v1alpha1.WorstDevice{{Name: "c", Reason: "LinkLost"}, {Name: "d", Reason: "EdgeNotReady"}, {Name: "e", Reason: "NeverSeen"}, {Name: "b", Reason: "DiskPressure"}}
	if !slices.Equal(status.Worst, want) {
		t.Errorf("worst = %v", status.Worst)
	}
	if got := fmt.Sprint(status.DeviceFaults); got != "{[{c LinkLost } {d EdgeNotReady } {e NeverSeen } {b Unhealthy DiskPressure}] 0}" {
		t.Errorf("at fault = %s", got)
	}
}

func fleetOf(count int) (members []member) {
	for i := range count {
		members = append(members, device(fmt.Sprint(i), "True", "EdgeReady", "DiskPressure"))
	}
	return members
}

func TestHugeClaimsDoNotOverflow(t *testing.T) {
	status, _ := sum(fleetOf(2000), false)
	if status.Capacity.Memory().Sign() <= 0 || len(status.Worst) != worstShown || status.MoreAtFault != 2000-v1alpha1.MaxDevicesAtFault {
		t.Errorf("memory = %v, and %d are the worst", status.Capacity.Memory(), len(status.Worst))
	}
}

func TestARefreshOfADeviceDoesNotRecomputeItsGroups(t *testing.T) {
	type object = v1alpha1.EdgeDevice
	old := device("a", "True", "EdgeReady", "").EdgeDevice
	for name, c := range map[string]struct {
		edit func(*object)
		want bool
	}{
		"usage":       {func(d *object) { d.Status.Usage["cpu"] = resource.MustParse("2") }, false},
		"verified":    {func(d *object) { d.Status.LastVerifiedTime, d.ResourceVersion = new(metav1.Now()), "2" }, false},
		"no usage":    {func(d *object) { d.Status.Usage = nil }, true},
		"label":       {func(d *object) { d.Labels = map[string]string{"site": "oslo"} }, true},
		"condition":   {func(d *object) { d.Status.Conditions[1].Status = "True" }, true},
		"allocatable": {func(d *object) { d.Status.Allocatable = d.Status.Capacity }, true},
	} {
		current := old.DeepCopy()
		if c.edit(current); changesGroups(old, current) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func BenchmarkSum(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		members := fleetOf(count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				sum(members, false)
			}
		})
	}
}

func TestAGroupIsReadyOnlyOnEvidence(t *testing.T) {
	ready, lost, failing := device("a", "True", "EdgeReady", ""), device("b", "Unknown", "LinkLost", ""), device("c", "False", "EdgeNotReady", "")
	for _, c := range []struct {
		members     []member
		cause, want string
	}{
		{[]member{ready}, "", "True AllReady 1"},
		{nil, "", "Unknown NoDevices 0"},
		{[]member{ready, lost}, "", "Unknown DevicesUnknown 1"},
		{[]member{ready, lost, failing}, "", "False DevicesNotReady 1"},
		{[]member{ready}, "no broker", "Unknown BrokerUnreachable 0"},
	} {
		status, _ := sum(c.members, c.cause != "")
		setConditions(status, c.members, c.cause)
		if got := fmt.Sprintf("%s %s %d", status.Conditions[0].Status, status.Conditions[0].Reason, status.Ready); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
