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

// setUsage updates a status's usage, usagePercent and buffer from the device's newest sample.
func setUsage(status *v1alpha1.EdgeDeviceStatus, d fleet.Device) {
	usage := UsageOf(d)
	if usage == nil {
		return
	}
	status.Usage, status.UsagePercent = usage.Round(status.UsagePercent)
	if counts := bufferOf(d.Buffer); countsWorthWriting(status.Buffer, counts) {
		status.Buffer = counts
	}
}

// Usage says how much of each resource is in use, on one device or on several together.
type Usage map[corev1.ResourceName]Share

// Share is the use of one resource, in the resource's own unit, such as bytes.
type Share struct {
	Used, Capacity float64
	// Reserved is the part of a file system that only root may fill.
	Reserved float64
}

// Add returns the sum of two shares.
func (s Share) Add(more Share) Share {
	return Share{s.Used + more.Used, s.Capacity + more.Capacity, s.Reserved + more.Reserved}
}

// UsageOf returns a device's usage in its newest sample, or nil if it has none.
func UsageOf(d fleet.Device) Usage {
	usage := Usage{}
	if !usage.AddSample(d.State, d.Sample) {
		return nil
	}
	return usage
}

// AddSample adds one device's usage. It returns false if the state or the sample is nil.
func (u Usage) AddSample(state *topics.State, sample *topics.Sample) bool {
	if sample == nil || state == nil {
		return false
	}
	capacity := state.Capacity
	add := func(name corev1.ResourceName, used float64, total int64) {
		if total > 0 {
			u[name] = u[name].Add(Share{Used: min(max(used, 0), float64(total)), Capacity: float64(total)})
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
		if total := float64(capacity.StorageBytes); fs.Mount == state.StorageMount && total > 0 && used >= 0 && usable > 0 {
			u[corev1.ResourceEphemeralStorage] = u[corev1.ResourceEphemeralStorage].Add(Share{Used: used, Capacity: total, Reserved: total - usable})
			break
		}
	}
	for name, used := range sample.ResourcesUsed { // extended resources, such as GPUs
		add(corev1.ResourceName(name), used, capacity.Extended[name])
	}
	return true
}

// Round returns the usage as a status shows it: as amounts, and as percentages of capacity. Both move in steps. oldPercents
// are those that the status has now, and stay until the use is well past them, so that noise causes no write. Storage's percentage is always df's.
func (u Usage) Round(oldPercents map[corev1.ResourceName]int32) (corev1.ResourceList, map[corev1.ResourceName]int32) {
	amounts, percents := corev1.ResourceList{}, map[corev1.ResourceName]int32{}
	for name, share := range u {
		switch name {
		case corev1.ResourceMemory:
			percent := share.steppedPercent(1, oldPercents, name)
			amounts[name], percents[name] = wholeMiB(share.Capacity*percent/100), int32(percent)
		case corev1.ResourceEphemeralStorage:
			percent := min(math.Round(share.percent()), 100)
			amounts[name], percents[name] = wholeMiB(share.Capacity*percent/100), share.dfPercent()
		default:
			percent := share.steppedPercent(5, oldPercents, name)
			amounts[name], percents[name] = wholeMillis(share.Capacity*percent/100), int32(percent)
		}
	}
	return amounts, percents
}

func (s Share) percent() float64 { return 100 * s.Used / s.Capacity }

// steppedPercent rounds to a multiple of step. It keeps the resource's old percentage while the exact one is within 0.8 steps of that.
func (s Share) steppedPercent(step float64, oldPercents map[corev1.ResourceName]int32, name corev1.ResourceName) float64 {
	if old, ok := oldPercents[name]; ok && math.Abs(s.percent()-float64(old)) < 0.8*step {
		return float64(old)
	}
	return math.Round(s.percent()/step) * step
}

// dfPercent is the percentage that df shows: it leaves out the space reserved for root, and rounds up.
func (s Share) dfPercent() int32 {
	return int32(min(math.Ceil(100*s.Used/max(s.Capacity-s.Reserved, 1)), 100))
}

// wholeMiB rounds a number of bytes to mebibytes. The upper bound keeps an absurd reading from overflowing.
func wholeMiB(bytes float64) resource.Quantity {
	return *resource.NewQuantity(int64(min(math.Round(bytes/(1<<20)), 1<<42))<<20, resource.BinarySI)
}

// wholeMillis rounds an amount to thousandths, as in 250m, with the same kind of bound.
func wholeMillis(amount float64) resource.Quantity {
	return *resource.NewMilliQuantity(int64(min(math.Round(amount*1000), 1<<62)), resource.DecimalSI)
}

// LastUsage returns the usage that a status was rounded from, as nearly as can be worked out.
func LastUsage(status *v1alpha1.EdgeDeviceStatus) Usage {
	usage := Usage{}
	for name, used := range status.Usage {
		capacity := status.Capacity[name]
		share := Share{Used: used.AsApproximateFloat64(), Capacity: capacity.AsApproximateFloat64()}
		if percent := float64(status.UsagePercent[name]); name == corev1.ResourceEphemeralStorage && percent > 0 && share.Used > 0 {
			share.Reserved = share.Capacity - 100*share.Used/(percent-0.5) // the reverse of dfPercent, which rounds up
		}
		if share.Capacity > 0 {
			usage[name] = share
		}
	}
	return usage
}

// bufferCountStep is how far produced and acked may lag while no other count of the buffer changes.
const bufferCountStep = 100

// countsWorthWriting keeps the counts of produced and acked records, which grow with every sample, from causing a write each time.
func countsWorthWriting(old, next *v1alpha1.Buffer) bool {
	return old == nil || old.Pending != next.Pending || old.Dropped != next.Dropped ||
		next.Produced < old.Produced || next.Produced >= old.Produced+bufferCountStep
}

func bufferOf(counts topics.BufferCounts) *v1alpha1.Buffer {
	buffer := &v1alpha1.Buffer{
		Produced: int64(counts.Produced), Acked: int64(counts.Acked), Pending: int64(counts.Pending), Dropped: int64(counts.Dropped),
		DroppedBy: map[string]int64{},
	}
	for reason, count := range counts.DroppedBy {
		buffer.DroppedBy[kube.Sanitize(string(reason))] = int64(count)
	}
	return buffer
}
