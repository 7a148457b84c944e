package groups

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// member is one device of a group.
type member struct {
	*v1alpha1.EdgeDevice
	// state and sample give the device's usage. Each is nil until the bridge has received it.
	state  *topics.State
	sample *topics.Sample
	// verified is the time of the evidence for its status.
	verified time.Time
}

// sum adds up a group's members, which are sorted by name, and returns their usage apart, unrounded.
// If the bridge is cut off, every member counts as stale, whatever its EdgeDevice still says.
func sum(members []member, cutOff bool) (*v1alpha1.EdgeGroupStatus, devices.Usage) {
	status := &v1alpha1.EdgeGroupStatus{
		Devices: int32(len(members)), ConditionCounts: map[string]int32{}, UnknownCounts: map[string]int32{},
		Capacity: corev1.ResourceList{}, Allocatable: corev1.ResourceList{},
	}
	usage, gpus := devices.Usage{}, map[string]v1alpha1.GPUTotal{}
	for _, m := range members {
		if cutOff || devices.Liveness(&m.Status) != fleet.Online || meta.IsStatusConditionTrue(m.Status.Conditions, v1alpha1.ConditionDuplicateName) {
			continue
		}
		countConditions(status, m.Status.Conditions)
		addResources(status.Capacity, m.Status.Capacity)
		addResources(status.Allocatable, m.Status.Allocatable)
		addUsage(usage, m)
		addGPUs(gpus, m.Status.GPUs)
	}
	for _, model := range slices.Sorted(maps.Keys(gpus)) {
		status.GPUs = append(status.GPUs, gpus[model])
	}
	setFaults(status, members, cutOff)
	return status, usage
}

func countConditions(status *v1alpha1.EdgeGroupStatus, conditions []metav1.Condition) {
	for _, c := range conditions {
		var count int32
		if c.Status == metav1.ConditionTrue {
			count = 1
		}
		if c.Status == metav1.ConditionUnknown {
			status.UnknownCounts[c.Type]++
		}
		if c.Type == topics.Ready {
			status.Ready += count
		} else {
			status.ConditionCounts[c.Type] += count
		}
	}
}

func addResources(total, more corev1.ResourceList) {
	for name, quantity := range more {
		sum := total[name]
		sum.Add(quantity)
		total[name] = sum
	}
}

func addUsage(total devices.Usage, m member) {
	if total.AddSample(m.state, m.sample) {
		return
	}
	for name, share := range devices.LastUsage(&m.Status) { // the bridge has just started, and has no sample yet
		total[name] = total[name].Add(share)
	}
}

func addGPUs(totals map[string]v1alpha1.GPUTotal, gpus []v1alpha1.GPU) {
	for _, gpu := range gpus {
		if gpu.Fault != "" {
			continue
		}
		model := cmp.Or(gpu.Model, "unknown")
		total := totals[model]
		total.Model, total.Count = model, total.Count+1
		if gpu.Memory != nil && total.Memory == nil {
			total.Memory = new(gpu.Memory.DeepCopy())
		} else if gpu.Memory != nil {
			total.Memory.Add(*gpu.Memory)
		}
		totals[model] = total
	}
}
