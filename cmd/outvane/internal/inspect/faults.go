package inspect

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

// faultList is the bridge's list of an object's devices at fault.
type faultList struct {
	v1alpha1.DeviceFaults
	// assigned is how many devices the object had when the list was written.
	assigned int
	// othersReady says that the assigned devices which are not listed were ready.
	othersReady bool
}

// faultsOf reads the list from the status of Outvane's own kinds. For other kinds it reads own, the object's EdgeReport, which may be nil.
func faultsOf(object *unstructured.Unstructured, goalType string, own *v1alpha1.EdgeReport) faultList {
	var record v1alpha1.FaultRecord
	if isOutvaneKind(object) {
		status, _, _ := unstructured.NestedMap(object.Object, "status")
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(status, &record) // the API server has checked the types
	} else if own != nil && own.Spec.UID == object.GetUID() {
		record = own.Spec.FaultRecord
	}
	list := faultList{DeviceFaults: record.DeviceFaults, assigned: int(record.Assigned)}
	if devices, rollsOut, _ := unstructured.NestedInt64(object.Object, "status", "rollout", "devices"); rollsOut && isOutvaneKind(object) {
		// An object with a rollout can be Ready while some devices are not, and its list always names those devices.
		list.assigned, list.othersReady = int(devices), list.MoreAtFault == 0
		return list
	}
	switch goal := meta.FindStatusCondition(conditionsOf(object), goalType); {
	case goal == nil || goalType == kinds.JobComplete:
	case goal.Status == metav1.ConditionTrue:
		return faultList{assigned: list.assigned, othersReady: true} // the condition overrides a list that is out of date
	case goal.Reason == v1alpha1.ReasonDevicesFailed || goal.Reason == v1alpha1.ReasonDevicesNotReady:
		lags := !isOutvaneKind(object) && record.ConditionDigest != v1alpha1.ConditionDigest(goal.Message)
		// An empty list proves nothing, since a bridge of the first release sets these reasons without a list.
		list.othersReady = !lags && list.Count() > 0 && list.MoreAtFault == 0
	}
	return list
}

func (l faultList) find(device string) (v1alpha1.DeviceFault, bool) {
	for _, f := range l.DevicesAtFault {
		if f.Name == device {
			return f, true
		}
	}
	return v1alpha1.DeviceFault{}, false
}
