package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// EdgeReport is what the bridge saves about an object. One with a device keeps
// that device's Job result or counters. One with an assignment says which devices
// were given the object. Those with a rollout or a revision say which version they were given.
// One with none of these is the object's own: it lists the devices at fault,
// and what to clear when the object opts out.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=erep
// +kubebuilder:printcolumn:name="Object",type=string,JSONPath=`.spec.object`
// +kubebuilder:printcolumn:name="Device",type=string,JSONPath=`.spec.device`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EdgeReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What is saved.
	Spec EdgeReportSpec `json:"spec"`
}

// EdgeReportSpec is what the bridge saves about one object.
type EdgeReportSpec struct {
	// The object, as kind/namespace/name.
	// +kubebuilder:validation:MinLength=1
	Object string `json:"object"`
	// The object's uid.
	UID types.UID `json:"uid"`
	// The device that reported.
	Device string `json:"device,omitempty"`
	// Each source's counters and Job result.
	// +listType=map
	// +listMapKey=source
	Sources []SourceCheckpoint `json:"sources,omitempty"`
	// The entries that the bridge put in lists that it shares with other writers.
	// +listType=atomic
	Written        []string `json:"written,omitempty"`
	ObjectEvidence `json:",inline"`
	WorkerFailures `json:",inline"`
	// Which devices were given the object. Such an EdgeReport is in the namespace default, and has no owner.
	Assignment *AssignmentRecord `json:"assignment,omitempty"`
	// Which devices have which revision of the object.
	Rollout *RolloutRecord `json:"rollout,omitempty"`
	// One revision of the object.
	Revision *RevisionRecord `json:"revision,omitempty"`
}

// SourceCheckpoint is the saved part of one source's report: its counters and Job result.
type SourceCheckpoint struct {
	// The program that reported, or _earlier for the sum of many that are long gone.
	Source string `json:"source"`
	// A Job's status on the device.
	// +kubebuilder:pruning:PreserveUnknownFields
	Status *runtime.RawExtension `json:"status,omitempty"`
	// Totals so far.
	Counters map[string]float64 `json:"counters,omitempty"`
	// The program's own last values, where they differ from the totals.
	Last map[string]float64 `json:"last,omitempty"`
	// The periods of counting that make up the totals, oldest first.
	// +listType=atomic
	Tallies []Tally `json:"tallies,omitempty"`
	// The id of the source's last withdrawal, which has been carried out.
	Withdrawal string `json:"withdrawal,omitempty"`
	// Higher for a source whose totals changed later than the device's others.
	Revision int64 `json:"revision,omitempty"`
}

// Tally is one unbroken period of a source's counting. Another begins when a device is wiped.
type Tally struct {
	// Absent for the sum of the oldest tallies.
	ID string `json:"id,omitempty"`
	// The totals that this tally has reached.
	Counters map[string]float64 `json:"counters,omitempty"`
	// The part of those totals that earlier tallies had counted already.
	Overlap map[string]float64 `json:"overlap,omitempty"`
}

// EdgeReportList is a list of EdgeReports.
//
// +kubebuilder:object:root=true
type EdgeReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EdgeReport `json:"items"`
}
