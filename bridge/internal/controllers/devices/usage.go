package devices

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// Usage is how much of each resource is used, and of how much.
type Usage map[corev1.ResourceName]Share

// Share is a part of a whole, in the resource's own unit.
type Share struct {
	Used, Of float64
	// Reserved is the part of a file system that only root may fill.
	Reserved float64
}

// Add returns the sum of two shares.
func (s Share) Add(more Share) Share {
	return Share{s.Used + more.Used, s.Of + more.Of, s.Reserved + more.Reserved}
}

// LastUsage returns the usage that a status was rounded from, as nearly as can be told.
func LastUsage(status *v1alpha1.EdgeDeviceStatus) Usage {
	usage := Usage{}
	for name, used := range status.Usage {
		capacity := status.Capacity[name]
		share := Share{Used: used.AsApproximateFloat64(), Of: capacity.AsApproximateFloat64()}
		if percent := float64(status.UsagePercent[name]); name == corev1.ResourceEphemeralStorage && percent > 0 && share.Used > 0 {
			share.Reserved = share.Of - 100*share.Used/(percent-0.5)
		}
		if share.Of > 0 {
			usage[name] = share
		}
	}
	return usage
}

// UsageOf returns a device's usage in its newest sample, or nil if it has none.
func UsageOf(d fleet.Device) Usage {
	if usage := (Usage{}); usage.AddSample(d.State, d.Sample) {
		return usage
	}
	return nil
}

// AddSample adds one device's usage. It returns false if the state or the sample is nil.
func (u Usage) AddSample(state *topics.State, sample *topics.Sample) bool {
	if sample == nil || state == nil {
		return false
	}
	capacity := state.Capacity
	add := func(name corev1.ResourceName, used float64, of int64) {
		if of > 0 {
			u[name] = u[name].Add(Share{Used: min(max(used, 0), float64(of)), Of: float64(of)})
		}
	}
	if cpu := sample.CPU; cpu != nil {
		add(corev1.ResourceCPU, cpu.UsagePercent/100*float64(capacity.CPUCores), capacity.CPUCores)
	}
	if memory := sample.Memory; memory != nil {
		add(corev1.ResourceMemory, float64(memory.TotalBytes)-float64(memory.AvailableBytes), capacity.MemoryBytes)
	}
	for _, fs := range sample.Filesystems {
		used, usable := float64(fs.UsedBytes), float64(fs.UsedBytes)+float64(fs.AvailableBytes)
		if of := float64(capacity.StorageBytes); fs.Mount == state.StorageMount && of > 0 && used >= 0 && usable > 0 {
			u[corev1.ResourceEphemeralStorage] = u[corev1.ResourceEphemeralStorage].Add(Share{Used: used, Of: of, Reserved: of - usable})
			break
		}
	}
	for name, used := range sample.ResourcesUsed {
		add(corev1.ResourceName(name), used, capacity.Extended[name])
	}
	return true
}

// Round gives usage in steps, so that noise causes no write: 1 % for memory and
// storage, and 5 % for the rest. A value near a step's edge keeps its old step.
// The percentage of storage is df's, which leaves the reserve out and rounds up.
func (u Usage) Round(old map[corev1.ResourceName]int32) (corev1.ResourceList, map[corev1.ResourceName]int32) {
	amounts, percents := corev1.ResourceList{}, map[corev1.ResourceName]int32{}
	for name, share := range u {
		step, inBytes := 5.0, name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
		if inBytes {
			step = 1
		}
		exact := 100 * share.Used / share.Of
		percent := math.Round(exact/step) * step
		if was, ok := old[name]; ok && name != corev1.ResourceEphemeralStorage && math.Abs(exact-float64(was)) < 0.8*step {
			percent = float64(was)
		}
		percents[name] = int32(percent)
		if name == corev1.ResourceEphemeralStorage {
			percent = min(percent, 100)
			percents[name] = int32(min(math.Ceil(100*share.Used/max(share.Of-share.Reserved, 1)), 100))
		}
		if amount := share.Of * percent / 100; inBytes {
			amounts[name] = *resource.NewQuantity(whole(amount/(1<<20), 1<<42)<<20, resource.BinarySI)
		} else {
			amounts[name] = *resource.NewMilliQuantity(whole(amount*1000, 1<<62), resource.DecimalSI)
		}
	}
	return amounts, percents
}

func whole(amount, most float64) int64 { return int64(min(math.Round(amount), most)) }

// bufferCountStep is how far produced and acked may lag while no other count of the buffer changes.
const bufferCountStep = 100

// setUsage updates usage, usagePercent and buffer from the newest sample.
func setUsage(status *v1alpha1.EdgeDeviceStatus, d fleet.Device) {
	usage := UsageOf(d)
	if usage == nil {
		return
	}
	status.Usage, status.UsagePercent = usage.Round(status.UsagePercent)
	buffer := bufferOf(d.Buffer)
	if old := status.Buffer; old == nil || old.Pending != buffer.Pending || old.Dropped != buffer.Dropped ||
		buffer.Produced < old.Produced || buffer.Produced >= old.Produced+bufferCountStep {
		status.Buffer = buffer
	}
}

func bufferOf(a topics.BufferCounts) *v1alpha1.Buffer {
	buffer := &v1alpha1.Buffer{
		Produced: int64(a.Produced), Acked: int64(a.Acked), Pending: int64(a.Pending), Dropped: int64(a.Dropped),
		DroppedBy: map[string]int64{},
	}
	for reason, count := range a.DroppedBy {
		buffer.DroppedBy[kube.Sanitize(string(reason))] = int64(count)
	}
	return buffer
}
