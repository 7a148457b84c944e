package rules

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
)

// knownFailures returns the saved faults if they are failures, and nothing if they are the devices that a running Job waited for.
func knownFailures(in Input) v1alpha1.DeviceFaults {
	if saved := in.Previous.Faults; len(saved.DevicesAtFault) > 0 && saved.DevicesAtFault[0].Reason == v1alpha1.FaultFailed {
		return saved
	}
	return v1alpha1.DeviceFaults{}
}

// failedReason is empty unless the Job has failed.
func failedReason(job *unstructured.Unstructured) string {
	if conditions, i := findCondition(job, jobFailed); i >= 0 && stringField(conditions[i], "status") == "True" {
		return stringField(conditions[i], "reason")
	}
	return ""
}

// missedDeadline makes failures of the devices that a Job waited for.
func missedDeadline(waiting []fault) v1alpha1.DeviceFaults {
	var failures []fault
	for _, f := range waiting {
		failures = append(failures, newFault(f.Name, v1alpha1.FaultFailed, withDetail("no result by the deadline", f.Message)))
	}
	return v1alpha1.ListFaults(failures)
}

// keepFailures never lets the list shrink, so a device that withdraws its report is still named.
func keepFailures(known v1alpha1.DeviceFaults, reported []fault) v1alpha1.DeviceFaults {
	next := v1alpha1.ListFaults(reported)
	sameDevices := next.Count() == known.Count() && slices.Equal(faultNames(next), faultNames(known))
	if next.Count() > known.Count() || sameDevices {
		return next
	}
	return known
}

// failureMessage names the failed devices, and gives the first cause. It is empty if there are none.
func failureMessage(failures v1alpha1.DeviceFaults) string {
	if failures.Count() == 0 {
		return ""
	}
	message := fmt.Sprintf("Failed on %d of the devices: %s", failures.Count(), enumerateOf(faultNames(failures), failures.Count()))
	for _, f := range failures.DevicesAtFault {
		if f.Message != "" {
			return message + "; " + f.Name + " says: " + f.Message
		}
	}
	return message
}

func faultNames(faults v1alpha1.DeviceFaults) (names []string) {
	for _, f := range faults.DevicesAtFault {
		names = append(names, f.Name)
	}
	return names
}
