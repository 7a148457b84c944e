package devices

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/fleet"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// staleness says how the Ready condition shows each way of being stale.
var staleness = map[fleet.Liveness]metav1.Condition{
	fleet.Stopped:     {Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonAgentStopped, Message: "The agent was stopped."},
	fleet.Lost:        {Status: metav1.ConditionUnknown, Reason: v1alpha1.ReasonLinkLost, Message: "The device's connection broke, or it fell silent."},
	fleet.Unreachable: {Status: metav1.ConditionUnknown, Reason: v1alpha1.ReasonBrokerUnreachable, Message: "The bridge cannot reach the MQTT broker."},
}

// Liveness returns what a status says of its device. It is Pending if it says nothing.
func Liveness(status *v1alpha1.EdgeDeviceStatus) fleet.Liveness {
	ready := meta.FindStatusCondition(status.Conditions, topics.Ready)
	if ready == nil {
		return fleet.Pending
	}
	for liveness, c := range staleness {
		if c.Reason == ready.Reason {
			return liveness
		}
	}
	return fleet.Live
}

// withState returns old, brought up to date in all but usage and accounts. What
// the bridge does not know, as just after its start, stays as it was.
func withState(old *v1alpha1.EdgeDeviceStatus, d fleet.Device, now time.Time) *v1alpha1.EdgeDeviceStatus {
	status := old.DeepCopy()
	if d.State != nil {
		describe(status, d.State)
		setConditions(status, d, now)
		status.LastSeenTime = nil
	}
	if ready, stale := staleness[d.Liveness]; stale {
		// Starting from the old Ready keeps the time of its last transition.
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c metav1.Condition) bool { return c.Type == topics.Ready })
		if was := meta.FindStatusCondition(old.Conditions, topics.Ready); was != nil {
			status.Conditions = append(status.Conditions, *was)
		}
		ready.Type, ready.LastTransitionTime = topics.Ready, metav1.NewTime(now)
		meta.SetStatusCondition(&status.Conditions, ready)
		status.Usage, status.UsagePercent = nil, nil
		if !d.LastSeen.IsZero() {
			status.LastSeenTime = new(metav1.NewTime(d.LastSeen).Rfc3339Copy())
		}
	}
	slices.SortFunc(status.Conditions, func(a, b metav1.Condition) int { return compareTypes(a.Type, b.Type) })
	return status
}

// compareTypes puts Ready first.
func compareTypes(a, b string) int {
	key := func(name string) string {
		if name == topics.Ready {
			return ""
		}
		return name
	}
	return cmp.Compare(key(a), key(b))
}

func setConditions(status *v1alpha1.EdgeDeviceStatus, d fleet.Device, now time.Time) {
	wanted := map[string]topics.Condition{topics.Ready: {Type: topics.Ready, Status: true}}
	for _, c := range d.State.Conditions {
		foreign := meta.FindStatusCondition(status.Conditions, c.Type) != nil && !slices.Contains(status.ManagedConditions, c.Type)
		if c.Type == topics.Ready || !foreign && c.Type != v1alpha1.ConditionDuplicateName {
			wanted[c.Type] = c
		}
	}
	// The reason is ours to choose, so that no device can pass itself off as stale.
	ready := wanted[topics.Ready]
	if ready.Reason = topics.EdgeNotReady; ready.Status {
		ready.Reason = topics.EdgeReady
	}
	wanted[topics.Ready] = ready
	if d.Duplicate {
		wanted[v1alpha1.ConditionDuplicateName] = topics.Condition{
			Type: v1alpha1.ConditionDuplicateName, Status: true, Reason: "TwoAgents",
			Message: "Two agents use this name, so their readings are mixed. Give one another name.",
		}
	}

	for _, name := range status.ManagedConditions {
		if _, kept := wanted[name]; !kept {
			meta.RemoveStatusCondition(&status.Conditions, name)
		}
	}
	status.ManagedConditions = slices.SortedFunc(maps.Keys(wanted), compareTypes)
	var problems []string
	for _, name := range status.ManagedConditions {
		c := wanted[name]
		condition := metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: c.Reason, Message: kube.Plain(c.Message), LastTransitionTime: metav1.NewTime(now)}
		if c.Status {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, condition)
		if !c.Healthy() && name != topics.Ready {
			problems = append(problems, name)
		}
	}
	status.Problems = strings.Join(problems, ",")
}

func describe(status *v1alpha1.EdgeDeviceStatus, state *topics.State) {
	inventory, plain := state.Inventory, kube.Plain
	status.HeartbeatPeriod = &metav1.Duration{Duration: state.Heartbeat()}
	status.AgentVersion, status.Board, status.CPUModel = plain(state.AgentVersion), plain(inventory.Board), plain(inventory.CPUModel)
	status.NodeInfo = v1alpha1.NodeInfo{
		KernelVersion: plain(inventory.KernelVersion), OSImage: plain(inventory.OSImage),
		OperatingSystem: plain(inventory.OperatingSystem), Architecture: plain(inventory.Architecture),
		BootID: plain(inventory.BootID), ContainerRuntimeVersion: plain(inventory.ContainerRuntimeVersion),
	}
	status.Capacity, status.Allocatable = resourceList(state.Capacity), resourceList(state.Allocatable)

	status.CertificateExpiry = nil
	if expiry := state.CertificateExpiry.UTC(); input.Plausible(expiry) && expiry.Year() <= 9999 {
		status.CertificateExpiry = new(metav1.NewTime(expiry).Rfc3339Copy())
	}
	status.Addresses, status.GPUs, status.ResourceHealth = nil, nil, map[string]string{}
	if ip, err := netip.ParseAddr(inventory.InternalIP); err == nil {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip.WithZone("").String()})
	}
	if inventory.Hostname != "" {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: plain(inventory.Hostname)})
	}
	for name, health := range state.ResourceHealth {
		status.ResourceHealth[name] = plain(health)
	}
	for _, info := range inventory.GPUs {
		gpu := v1alpha1.GPU{UUID: plain(info.UUID), Model: plain(info.Model), DriverVersion: plain(info.DriverVersion), Fault: plain(info.Fault)}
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
