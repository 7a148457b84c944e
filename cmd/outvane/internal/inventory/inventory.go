// Package inventory lists the hardware and software of a fleet's devices, and how old that information is.
package inventory

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/topics"
)

// Device is one device's inventory.
type Device struct {
	Name string
	// Online is nil if it is not known.
	Online *bool
	// AsOf is the last time at which the inventory is known to have been true, or zero.
	AsOf         time.Time
	AgentVersion string
	// Labels are without the prefix device.outvane.dev/.
	Labels map[string]string
	topics.Inventory
}

// Merge joins what the broker retains and what the cluster has, by name. Either may be empty.
func Merge(heard []monitor.Device, objects []v1alpha1.EdgeDevice) []*Device {
	byName := map[string]*Device{}
	for _, object := range objects {
		byName[object.Name] = fromCluster(object)
	}
	for _, h := range heard {
		d, inCluster := byName[h.Name]
		if !inCluster {
			d = &Device{Name: h.Name}
			byName[h.Name] = d
		}
		if h.Status != monitor.Waiting && h.Status != monitor.Unknown {
			d.Online = new(h.Status.Online())
		}
		// A retained state has no date, and the cluster's date applies to it only if both have the same boot ID.
		if h.State == nil || h.LastSeen.IsZero() && d.BootID != "" && d.BootID != h.State.Inventory.BootID {
			continue
		}
		d.Inventory, d.AgentVersion = h.State.Inventory, h.State.AgentVersion
		if !inCluster {
			d.Labels = h.State.Labels
		}
		if !h.LastSeen.IsZero() {
			d.AsOf = h.LastSeen
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *Device) int { return strings.Compare(a.Name, b.Name) })
}

func fromCluster(object v1alpha1.EdgeDevice) *Device {
	s, info := object.Status, object.Status.NodeInfo
	d := &Device{Name: object.Name, AgentVersion: s.AgentVersion, Labels: map[string]string{}, Inventory: topics.Inventory{
		OSImage: info.OSImage, KernelVersion: info.KernelVersion, Architecture: info.Architecture, BootID: info.BootID,
		ContainerRuntimeVersion: info.ContainerRuntimeVersion, Board: s.Board, CPUModel: s.CPUModel,
		LogicalCores: s.Capacity.Cpu().Value(), MemoryBytes: s.Capacity.Memory().Value(),
	}}
	for key, value := range object.Labels {
		if key != v1alpha1.FleetLabel {
			d.Labels[strings.TrimPrefix(key, v1alpha1.DeviceLabelPrefix)] = value
		}
	}
	for _, address := range s.Addresses {
		if address.Type == corev1.NodeHostName {
			d.Hostname = address.Address
		} else {
			d.Addresses = append(d.Addresses, address.Address)
		}
	}
	for _, gpu := range s.GPUs {
		d.GPUs = append(d.GPUs, topics.GPUInfo{UUID: gpu.UUID, Model: gpu.Model, DriverVersion: gpu.DriverVersion})
	}
	switch ready := meta.FindStatusCondition(s.Conditions, topics.Ready); {
	case s.LastSeenTime != nil:
		d.Online, d.AsOf = new(false), s.LastSeenTime.Time
	case ready == nil:
	case ready.Status == metav1.ConditionUnknown || ready.Reason == v1alpha1.ReasonAgentStopped:
		d.Online = new(false)
	case s.LastVerifiedTime != nil:
		// With no bridge running, the status stays as it was.
		if d.AsOf = s.LastVerifiedTime.Time; time.Since(d.AsOf) < verifiedWithin {
			d.Online = new(true)
		}
	}
	return d
}

// verifiedWithin is how far a running bridge lets an EdgeDevice's lastVerifiedTime lag.
const verifiedWithin = 15 * time.Minute
