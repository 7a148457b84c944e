package nodes

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

type conditionSet map[corev1.NodeConditionType]corev1.NodeCondition

// kubeletConditions are written by a kubelet, and by the controller manager when a Lease lapses.
var kubeletConditions = []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeReady}

// reserved reports whether Kubernetes acts on a condition. A passing check named
// NetworkUnavailable, say, would get the Node tainted.
func reserved(kind corev1.NodeConditionType) bool {
	return kind == corev1.NodeNetworkUnavailable || slices.Contains(kubeletConditions, kind)
}

func readiness(device *v1alpha1.EdgeDevice) *metav1.Condition {
	return meta.FindStatusCondition(device.Status.Conditions, topics.Ready)
}

func hasConnected(device *v1alpha1.EdgeDevice) bool {
	return readiness(device) != nil && devices.Liveness(&device.Status) != fleet.Pending
}

// stale reports whether the device is not online, so that its status may be out of date.
func stale(device *v1alpha1.EdgeDevice) bool { return devices.Liveness(&device.Status) != fleet.Online }

// conditionsOf returns what a Node should say of the device, without times.
func conditionsOf(device *v1alpha1.EdgeDevice) conditionSet {
	wanted := conditionSet{}
	for _, c := range device.Status.Conditions {
		switch {
		case c.Type == topics.Ready:
		case !slices.Contains(device.Status.ManagedConditions, c.Type):
			continue
		case stale(device):
			c.Status, c.Reason, c.Message = metav1.ConditionUnknown, "DeviceStale", "the device is stale"
		}
		kind := corev1.NodeConditionType(c.Type)
		wanted[kind] = corev1.NodeCondition{Type: kind, Status: corev1.ConditionStatus(c.Status), Reason: c.Reason, Message: kube.Sanitize(c.Message)}
	}
	return wanted
}

// mergeConditions sets the Node's unreserved conditions to wanted, touching only those that are
// ours or absent. It returns the wanted types that another writer holds.
func (o *ownedFields) mergeConditions(node *corev1.Node, wanted conditionSet, now time.Time) (taken []string) {
	written := o.Conditions
	o.Conditions = map[corev1.NodeConditionType]string{}
	ours := func(c corev1.NodeCondition) bool { return !reserved(c.Type) && written[c.Type] == fingerprint(c) }
	node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		_, keep := wanted[c.Type]
		return !keep && ours(c)
	})
	for _, kind := range slices.Sorted(maps.Keys(wanted)) {
		switch current := findCondition(node, kind); {
		case reserved(kind):
		case current != nil && !o.Registered && !ours(*current):
			taken = append(taken, string(kind))
		default:
			o.Conditions[kind] = fingerprint(setCondition(node, wanted[kind], now))
		}
	}
	return taken
}

// standInForKubelet writes Ready and the three pressures of a registered Node.
func standInForKubelet(node *corev1.Node, device *v1alpha1.EdgeDevice, now time.Time) {
	wanted := conditionsOf(device)
	for _, kind := range kubeletConditions {
		c, reported := wanted[kind]
		switch {
		case stale(device) && setByLeaseExpiry(findCondition(node, kind)):
			// The Lease is not being renewed, so the controller manager would only write this again.
		case reported:
			setCondition(node, c, now)
		default:
			node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
		}
	}
}

// setByLeaseExpiry reports whether the controller manager wrote the condition.
func setByLeaseExpiry(c *corev1.NodeCondition) bool {
	return c != nil && c.Status == corev1.ConditionUnknown && (c.Reason == "NodeStatusUnknown" || c.Reason == "NodeStatusNeverUpdated")
}

func findCondition(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); i >= 0 {
		return &node.Status.Conditions[i]
	}
	return nil
}

// setCondition returns the condition as stored. Its heartbeat time moves only if its status, reason or message changes.
func setCondition(node *corev1.Node, c corev1.NodeCondition, now time.Time) corev1.NodeCondition {
	c.LastHeartbeatTime, c.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
	current := findCondition(node, c.Type)
	switch {
	case current == nil:
		node.Status.Conditions = append(node.Status.Conditions, c)
		return c
	case current.Status != c.Status:
		*current = c
	case current.Reason != c.Reason || current.Message != c.Message:
		c.LastTransitionTime = current.LastTransitionTime
		*current = c
	}
	return *current
}

// fingerprint includes lastHeartbeatTime, which reveals another writer even if it writes the same status, reason and message.
func fingerprint(c corev1.NodeCondition) string {
	digest := topics.DigestOf(fmt.Appendf(nil, "%q %q %q %d", c.Status, c.Reason, c.Message, c.LastHeartbeatTime.Unix()))
	return fmt.Sprintf("%x", uint64(digest))
}
