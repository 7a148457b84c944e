package groups

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/topics"
)

// setConditions sets Ready and Stalled from the totals. cutOffCause is empty unless the bridge is cut off from the broker.
func setConditions(status *v1alpha1.EdgeGroupStatus, members []member, cutOffCause string) {
	var notReady int32
	for _, m := range members {
		if meta.IsStatusConditionFalse(m.Status.Conditions, topics.Ready) {
			notReady++
		}
	}
	ready := metav1.Condition{
		Type: topics.Ready, Status: metav1.ConditionUnknown, ObservedGeneration: status.ObservedGeneration,
		Message: fmt.Sprintf("%d of %d devices are Ready.", status.Ready, status.Devices),
	}
	switch {
	case status.Error != "":
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "InvalidSelector", status.Error
	case cutOffCause != "":
		ready.Reason, ready.Message = v1alpha1.ReasonBrokerUnreachable, cutOffCause
	case status.Devices == 0:
		ready.Reason, ready.Message = "NoDevices", "The selector matches no device of the fleet."
	case notReady > 0:
		ready.Status, ready.Reason = metav1.ConditionFalse, v1alpha1.ReasonDevicesNotReady
	case status.Ready < status.Devices:
		ready.Reason = "DevicesUnknown"
	default:
		ready.Status, ready.Reason = metav1.ConditionTrue, "AllReady"
	}
	meta.SetStatusCondition(&status.Conditions, ready)

	if status.Error == "" {
		meta.RemoveStatusCondition(&status.Conditions, devices.Stalled)
		return
	}
	stalled := ready
	stalled.Type, stalled.Status = devices.Stalled, metav1.ConditionTrue
	meta.SetStatusCondition(&status.Conditions, stalled)
}
