package devices

import (
	"context"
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

// currentStatus returns a copy of old with the device's conditions and inventory up to date, and with no
// usage if the device is stale or a duplicate. What the bridge does not know, as just after its start, stays as it was.
func currentStatus(old *v1alpha1.EdgeDeviceStatus, d fleet.Device, now time.Time) *v1alpha1.EdgeDeviceStatus {
	status := old.DeepCopy()
	setConditions(status, d, now)
	if d.State != nil {
		setInventory(status, d.State)
	}
	setLastSeen(status, d)
	// Old readings, or those of two agents with one name, are not shown.
	if d.Liveness.Stale() || d.Duplicate {
		status.Usage, status.UsagePercent = nil, nil
	}
	if d.Duplicate {
		status.Buffer = nil
	}
	return status
}

// writeStatus fills in a status's usage and lastVerifiedTime, and sends it to the API server.
func (c *Controller) writeStatus(ctx context.Context, object *v1alpha1.EdgeDevice, status *v1alpha1.EdgeDeviceStatus, d fleet.Device) error {
	setUsage(status, d)
	status.ObservedGeneration = object.Generation
	status.LastVerifiedTime = Timestamp(VerifiedTime(c.fleet, status, d))
	updated := *object
	updated.Status = *status
	if _, err := c.client.Devices().UpdateStatus(ctx, &updated, metav1.UpdateOptions{}); err != nil {
		return kube.IgnoreGone(err)
	}
	c.emitLivenessEvent(object, status) // a Kubernetes Event, if the device has just gone offline, come back, or become a duplicate
	return nil
}

// setLastSeen shows lastSeenTime only while the device is stale. For one that is online it would change with each heartbeat.
func setLastSeen(status *v1alpha1.EdgeDeviceStatus, d fleet.Device) {
	if !d.Liveness.Stale() && !Liveness(status).Stale() {
		status.LastSeenTime = nil
	}
	// An Unreachable device may still be heard, so its time is set only once.
	if d.Liveness.Stale() && !d.LastSeen.IsZero() && (d.Liveness != fleet.Unreachable || status.LastSeenTime == nil) {
		status.LastSeenTime = Timestamp(d.LastSeen)
	}
}

func setInventory(status *v1alpha1.EdgeDeviceStatus, state *topics.State) {
	inventory, sanitize := state.Inventory, kube.Sanitize
	status.HeartbeatPeriod = &metav1.Duration{Duration: state.HeartbeatPeriod()}
	status.AgentVersion, status.Board, status.CPUModel = sanitize(state.AgentVersion), sanitize(inventory.Board), sanitize(inventory.CPUModel)
	status.NodeInfo = v1alpha1.NodeInfo{
		KernelVersion: sanitize(inventory.KernelVersion), OSImage: sanitize(inventory.OSImage),
		OperatingSystem: sanitize(inventory.OperatingSystem), Architecture: sanitize(inventory.Architecture),
		BootID: sanitize(inventory.BootID), ContainerRuntimeVersion: sanitize(inventory.ContainerRuntimeVersion),
	}
	status.Capacity, status.Allocatable = resourceList(state.Capacity), resourceList(state.Allocatable)

	status.WorkloadFaults = workloadFaults(state.WorkloadFaults)

	status.CertificateExpiry = nil
	if expiry := state.CertificateExpiry.UTC(); input.PlausibleTime(expiry) && expiry.Year() <= 9999 {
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
