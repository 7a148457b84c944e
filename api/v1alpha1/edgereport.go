package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// EdgeReport is the bridge's memory, owned by the object that it is about. One
// with a device keeps that device's Job result or counters. One without marks
// the object as written to, so that it can be cleared when it opts out.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=erep
// +kubebuilder:printcolumn:name="Object",type=string,JSONPath=`.spec.object`
// +kubebuilder:printcolumn:name="Device",type=string,JSONPath=`.spec.device`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type EdgeReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What is remembered.
	Spec EdgeReportSpec `json:"spec"`
}

// EdgeReportSpec is what the bridge remembers about one object.
type EdgeReportSpec struct {
	// The object, as kind/namespace/name.
	// +kubebuilder:validation:MinLength=1
	Object string `json:"object"`
	// The object's uid.
	UID types.UID `json:"uid"`
	// The device that reported.
	Device string `json:"device,omitempty"`
	// The lasting part of each source's report.
	// +listType=map
	// +listMapKey=source
	Sources []SourceCheckpoint `json:"sources,omitempty"`
	// The entries that the bridge put in lists that it shares with other writers.
	// +listType=atomic
	Written []string `json:"written,omitempty"`
	// A Job's devices, as they were at its first report.
	// +listType=atomic
	Devices []string `json:"devices,omitempty"`
	// When the bridge last checked the object's status against its devices.
	LastVerifiedTime *metav1.Time `json:"lastVerifiedTime,omitempty"`
}

// SourceCheckpoint is the lasting part of one source's report.
type SourceCheckpoint struct {
	// The program that reported.
	Source string `json:"source"`
	// A Job's status on the device.
	// +kubebuilder:pruning:PreserveUnknownFields
	Status *runtime.RawExtension `json:"status,omitempty"`
	// Totals so far.
	Counters map[string]float64 `json:"counters,omitempty"`
}

// EdgeReportList is a list of EdgeReports.
//
// +kubebuilder:object:root=true
type EdgeReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EdgeReport `json:"items"`
}
