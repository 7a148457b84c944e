package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// Labels and annotations of assignments.
const (
	// SkipAnnotation, on a Job, names the devices that the Job does not wait for, comma-separated.
	SkipAnnotation = "outvane.dev/skip-devices"
	// SourcesAnnotation, on a Job, names the sources that must complete on each device, comma-separated.
	SourcesAnnotation = "outvane.dev/sources"
	// UnassignAnnotation, on an EdgeDevice, names objects that its device is to delete
	// although the cluster has no record of them, as kind/namespace/name, comma-separated.
	UnassignAnnotation = "outvane.dev/unassign"
	// AssignmentLabel marks the EdgeReports that hold an [AssignmentRecord]. Its value is the object's uid.
	AssignmentLabel = "outvane.dev/assignment"
)

// AssignmentRecord says which devices an object was given to. It outlives the
// object, since a device deletes an object only when such a record withdraws it.
type AssignmentRecord struct {
	// An object with many devices has several records, numbered from 0.
	// +optional
	Page int32 `json:"page"`
	// The devices that may hold the object.
	// +listType=atomic
	Devices []string `json:"devices,omitempty"`
	// The devices that are to delete the object, and have yet to show that they did.
	// +listType=atomic
	Withdrawn []string `json:"withdrawn,omitempty"`
	// The selector by which the devices were chosen. Page 0 only.
	Selector string `json:"selector,omitempty"`
	// True from a Job's first report on: its devices no longer change. Page 0 only.
	Fixed bool `json:"fixed,omitempty"`
	// The uid of this EdgeReport. It distinguishes the original from a copy in another cluster.
	RecordUID types.UID `json:"recordUID,omitempty"`
}
