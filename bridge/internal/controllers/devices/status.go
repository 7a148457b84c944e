package devices

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// withState returns a copy of old with all fields updated except usage, buffer and
// lastVerifiedTime. What the bridge does not know, as just after its start, stays as it was.
func withState(old *v1alpha1.EdgeDeviceStatus, d fleet.Device, now time.Time) *v1alpha1.EdgeDeviceStatus {
	status := old.DeepCopy()
	setConditions(status, d, now)
	if d.State != nil {
		setInventory(status, d.State)
	}
	if !d.Liveness.Stale() && !Liveness(status).Stale() {
		status.LastSeenTime = nil
	}
	if d.Liveness.Stale() && !d.LastSeen.IsZero() && (d.Liveness != fleet.Unreachable || status.LastSeenTime == nil) {
		status.LastSeenTime = new(metav1.NewTime(d.LastSeen).Rfc3339Copy())
	}
	if d.Liveness.Stale() || d.Duplicate {
		status.Usage, status.UsagePercent = nil, nil
	}
	if d.Duplicate {
		status.Buffer = nil
	}
	return status
}

func setInventory(status *v1alpha1.EdgeDeviceStatus, state *topics.State) {
	inventory, sanitize := state.Inventory, kube.Sanitize
	status.HeartbeatPeriod = &metav1.Duration{Duration: state.Heartbeat()}
	status.AgentVersion, status.Board, status.CPUModel = sanitize(state.AgentVersion), sanitize(inventory.Board), sanitize(inventory.CPUModel)
	status.NodeInfo = v1alpha1.NodeInfo{
		KernelVersion: sanitize(inventory.KernelVersion), OSImage: sanitize(inventory.OSImage),
		OperatingSystem: sanitize(inventory.OperatingSystem), Architecture: sanitize(inventory.Architecture),
		BootID: sanitize(inventory.BootID), ContainerRuntimeVersion: sanitize(inventory.ContainerRuntimeVersion),
	}
	status.Capacity, status.Allocatable = resourceList(state.Capacity), resourceList(state.Allocatable)

	status.WorkloadFaults = workloadFaults(state.WorkloadFaults)

	status.CertificateExpiry = nil
	if expiry := state.CertificateExpiry.UTC(); input.Plausible(expiry) && expiry.Year() <= 9999 {
		status.CertificateExpiry = new(metav1.NewTime(expiry).Rfc3339Copy())
	}
	status.Addresses, status.GPUs, status.ResourceHealth = nil, nil, map[string]string{}
	if ip, err := netip.ParseAddr(inventory.InternalIP); err == nil {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip.WithZone("").String()})
	}
	if inventory.Hostname != "" {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: sanitize(inventory.Hostname)})
	}
	for name, health := range state.ResourceHealth {
		status.ResourceHealth[name] = sanitize(health)
	}
	for _, info := range inventory.GPUs {
		gpu := v1alpha1.GPU{UUID: sanitize(info.UUID), Model: sanitize(info.Model), DriverVersion: sanitize(info.DriverVersion), Fault: sanitize(info.Fault)}
		if info.MemoryBytes > 0 {
			gpu.Memory = resource.NewQuantity(info.MemoryBytes, resource.BinarySI)
		}
		status.GPUs = append(status.GPUs, gpu)
	}
}

func resourceList(r topics.Resources) corev1.ResourceList {
	list := corev1.ResourceList{}
	add := func(name corev1.ResourceName, amount int64, format resource.Format) {
		if amount > 0 {
			list[name] = *resource.NewQuantity(amount, format)
		}
	}
	add(corev1.ResourceCPU, r.CPUCores, resource.DecimalSI)
	add(corev1.ResourceMemory, r.MemoryBytes, resource.BinarySI)
	add(corev1.ResourceEphemeralStorage, r.StorageBytes, resource.BinarySI)
	for name, amount := range r.Extended {
		list[corev1.ResourceName(name)] = *resource.NewQuantity(amount, resource.DecimalSI)
	}
	return list
}
