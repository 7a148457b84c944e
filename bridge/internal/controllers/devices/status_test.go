package devices

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

var isReady = topics.Condition{Type: topics.Ready, Status: true, Reason: topics.EdgeReady}

func live(conditions ...topics.Condition) fleet.Device {
	return fleet.Device{Liveness: fleet.Online, Cause: fleet.NoConnection, LastSeen: noon, State: &topics.State{
		HeartbeatSeconds: 10, StorageMount: "/data", Conditions: conditions,
		Capacity: topics.Resources{CPUCores: 4, MemoryBytes: 1000 << 20, StorageBytes: 100 << 30, Extended: map[string]int64{topics.ResourceGPU: 2}},
	}}
}

func TestReadyMovesItsTimeOnlyWithItsStatus(t *testing.T) {
	status, d := &v1alpha1.EdgeDeviceStatus{}, live(isReady)
	for minute, step := range []struct {
		liveness fleet.Liveness
		status   metav1.ConditionStatus
		reason   string
		since    int
	}{
		{fleet.Online, "True", "EdgeReady", 0},
		{fleet.Online, "True", "EdgeReady", 0},
		{fleet.Unreachable, "Unknown", "BrokerUnreachable", 2},
		{fleet.Lost, "Unknown", "LinkLost", 2},
		{fleet.Lost, "Unknown", "LinkLost", 2},
		{fleet.Stopped, "False", "AgentStopped", 5},
		{fleet.Online, "True", "EdgeReady", 6},
	} {
		d.Liveness = step.liveness
		status = currentStatus(status, d, noon.Add(time.Duration(minute)*time.Minute))
		ready := status.Conditions[0]
		if ready.Status != step.status || ready.Reason != step.reason || ready.LastTransitionTime.Minute() != step.since {
			t.Errorf("minute %d: Ready = %+v", minute, ready)
		}
		if Liveness(status) != step.liveness || (status.LastSeenTime != nil) != step.liveness.Stale() {
			t.Errorf("minute %d: the status reads back as %v, last seen %v", minute, Liveness(status), status.LastSeenTime)
		}
	}
}

func TestANewBridgeChangesNothingThatItHasNotHeard(t *testing.T) {
	lost := live(isReady, topics.Condition{Type: topics.MemoryPressure, Reason: "Fine"}, topics.Condition{Type: topics.DiskPressure, Status: true, Reason: "Full"})
	for _, liveness := range []fleet.Liveness{fleet.Online, fleet.Lost, fleet.Unreachable} {
		lost.Liveness = liveness
		old := currentStatus(&v1alpha1.EdgeDeviceStatus{}, lost, noon)
		if got := currentStatus(old, fleet.Device{Liveness: liveness}, noon.Add(time.Hour)); !equality.Semantic.DeepEqual(got, old) {
			t.Errorf("got %+v\nwant %+v", got, old)
		}
	}
}

func TestADeviceOwnsOnlyItsOwnConditions(t *testing.T) {
	status := currentStatus(&v1alpha1.EdgeDeviceStatus{}, live(topics.Condition{Type: "Camera", Reason: "Failed", Check: true}), noon)
	if status.Problems != "Camera" {
		t.Errorf("problems = %q", status.Problems)
	}
	status.Conditions = append(status.Conditions, metav1.Condition{Type: "Audited", Status: "False", Reason: "ByOps"})
	status = currentStatus(status, live(
		topics.Condition{Type: "Audited", Status: true, Reason: "BySelf"},
		topics.Condition{Type: "DuplicateName", Status: true, Reason: "Forged"},
		topics.Condition{Type: "Stalled", Status: true, Reason: "Forged"},
		topics.Condition{Type: "Ready", Reason: "LinkLost", Message: "one\nline\x1b[0m"},
	), noon)
	if ready := status.Conditions[0]; ready.Reason != "EdgeNotReady" || ready.Message != "one line [0m" {
		t.Errorf("Ready = %+v", ready)
	}
	if len(status.Conditions) != 2 || !meta.IsStatusConditionFalse(status.Conditions, "Audited") || !slices.Equal(status.ManagedConditions, []string{"Ready"}) {
		t.Errorf("conditions = %+v", status.Conditions)
	}
}

func TestUsageIsRoundedAndAbsentWhereUnknown(t *testing.T) {
	d := live()
	d.Sample = &topics.Sample{ResourcesUsed: map[string]float64{topics.ResourceGPU: 1e300, "example.com/unowned": 1}, Readings: topics.Readings{
		CPU:         &topics.CPU{UsagePercent: 27},
		Filesystems: []topics.Filesystem{{Mount: "/", UsedBytes: 1}, {Mount: "/data", UsedBytes: 40<<30 - 12345, AvailableBytes: 60<<30 + 12345}},
	}}
	amounts, percents := UsageOf(d).Round(nil)
	if want := map[corev1.ResourceName]int32{"cpu": 25, "ephemeral-storage": 40, topics.ResourceGPU: 100}; !maps.Equal(percents, want) {
		t.Errorf("percents = %v", percents)
	}
	if amounts.Cpu().String() != "1" || amounts.StorageEphemeral().String() != "40Gi" {
		t.Errorf("amounts = %v", amounts)
	}
	for cpu, want := range map[float64]int32{28.9: 25, 21.1: 25, 29.1: 30, -5: 0} {
		d.Sample.CPU.UsagePercent = cpu
		if _, got := UsageOf(d).Round(percents); got["cpu"] != want {
			t.Errorf("%v %% after 25 gave %d, want %d", cpu, got["cpu"], want)
		}
	}
}

func TestHealthNeedsCurrentEvidenceAndFaultsStay(t *testing.T) {
	conditions := []topics.Condition{
		isReady,
		{Type: "Camera", Status: true, Reason: "CheckPassed", Check: true},
		{Type: topics.DiskPressure, Status: true, Reason: "Full"},
		{Type: topics.ThermalPressure, Status: true, Unknown: true, Reason: topics.ReadingMissing},
	}
	const faults = " DiskPressure=True ThermalPressure=Unknown"
	for want, change := range map[string]func(*fleet.Device){
		"EdgeReady: Ready=True Camera=True" + faults:                                                                          func(*fleet.Device) {},
		"LinkLost: Ready=Unknown Camera=Unknown" + faults:                                                                     func(d *fleet.Device) { d.Liveness = fleet.Lost },
		"BridgeRestarted: Ready=Unknown Camera=Unknown" + faults:                                                              func(d *fleet.Device) { d.Liveness, d.Cause, d.State = fleet.Unreachable, fleet.Restarted, nil },
		"StateUnknown: Ready=Unknown Camera=Unknown" + faults:                                                                 func(d *fleet.Device) { d.StateOutdated = true },
		"StateUnknown: Ready=Unknown Camera=True" + faults:                                                                    func(d *fleet.Device) { d.State.Conditions = conditions[1:] },
		"DuplicateName: Ready=False Camera=Unknown DiskPressure=True DuplicateName=True Stalled=True ThermalPressure=Unknown": func(d *fleet.Device) { d.Duplicate = true },
	} {
		d := live(conditions...)
		status := currentStatus(&v1alpha1.EdgeDeviceStatus{}, d, noon)
		change(&d)
		status = currentStatus(status, d, noon)
		got := status.Conditions[0].Reason + ":"
		for _, c := range status.Conditions {
			got += " " + c.Type + "=" + string(c.Status)
		}
		if got != want || !strings.Contains(status.Problems, topics.ThermalPressure) {
			t.Errorf("got  %s, with the problems %s\nwant %s", got, status.Problems, want)
		}
		if again := currentStatus(status, d, noon.Add(time.Hour)); !equality.Semantic.DeepEqual(again, status) {
			t.Errorf("%s: a second pass would write again", want)
		}
	}
}

func TestStorageIsCountedAsDfCounts(t *testing.T) {
	for _, c := range []struct {
		used, available int64
		want            int32
	}{{6, 32, 16}, {10, 90, 10}, {10, 89, 11}, {96, 0, 100}, {0, 95, 0}} {
		d, status := live(), &v1alpha1.EdgeDeviceStatus{}
		d.Sample = &topics.Sample{Readings: topics.Readings{Filesystems: []topics.Filesystem{{Mount: "/data", UsedBytes: c.used << 30, AvailableBytes: c.available << 30}}}}
		setInventory(status, d.State)
		setUsage(status, d)
		_, recalled := LastUsage(status).Round(nil)
		if got := status.UsagePercent["ephemeral-storage"]; got != c.want || recalled["ephemeral-storage"] != c.want || status.Usage.StorageEphemeral().Value() != c.used<<30 {
			t.Errorf("%+v: got %d %% and %v, and from the status %v", c, got, status.Usage, recalled)
		}
	}
}
