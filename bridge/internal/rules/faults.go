package rules

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

// fault is what is wrong with one device. The zero value means that nothing is.
type fault = v1alpha1.DeviceFault

func newFault(device, reason, message string) fault {
	return fault{Name: device, Reason: reason, Message: oneLine(message)}
}

// appendFault leaves out the zero value.
func appendFault(faults []fault, f fault) []fault {
	if f == (fault{}) {
		return faults
	}
	return append(faults, f)
}

// missingReports returns the faults for a rule that asks no more of a device than that it reports.
func missingReports[T any](devices []parsedDevice[T]) (faults []fault) {
	for _, device := range devices {
		faults = appendFault(faults, device.missingReport())
	}
	return faults
}

func splitFailed(faults []fault) (failed, others []fault) {
	for _, f := range faults {
		if f.Reason == v1alpha1.FaultFailed {
			failed = append(failed, f)
		} else {
			others = append(others, f)
		}
	}
	return failed, others
}

// listFaults puts the failures first. If the bridge is cut off, every other fault is given as BrokerUnreachable.
func listFaults(faults []fault, in Input) v1alpha1.DeviceFaults {
	failed, others := splitFailed(faults)
	if in.CutOff {
		for i, f := range others {
			others[i] = newFault(f.Name, v1alpha1.ReasonBrokerUnreachable, "")
		}
	}
	return v1alpha1.ListFaults(append(failed, others...))
}

// faultClause is [clause] for faults.
func faultClause(label string, faults []fault) string {
	names := make([]string, len(faults))
	for i, f := range faults {
		names[i] = withDetail(f.Name, f.Message)
	}
	return clause(label, names)
}

// GoalDigest returns the object's [v1alpha1.FaultRecord.ConditionDigest], which is empty unless its [kinds.Kind.Goal] is false.
func GoalDigest(object *unstructured.Unstructured) string {
	kind, _ := kinds.Find(strings.ToLower(object.GroupVersionKind().GroupKind().String()))
	conditions, i := findCondition(object, kind.Goal)
	if i < 0 || stringField(conditions[i], "status") != "False" {
		return ""
	}
	return v1alpha1.ConditionDigest(stringField(conditions[i], "message"))
}
