package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// EdgeReady is the condition that the bridge writes on a Deployment, StatefulSet or DaemonSet.
const EdgeReady = "EdgeReady"

// The reasons for an EdgeService or a workload that is not ready because of its devices.
const (
	ReasonDevicesFailed   = "DevicesFailed"
	ReasonDevicesNotReady = "DevicesNotReady"
)

// EdgeService hands a config to the devices that it is assigned to, and adds up
// what programs there report about it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=esvc,categories=outvane
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Assigned",type=integer,JSONPath=`.status.assigned`
// +kubebuilder:printcolumn:name="Reporting",type=integer,JSONPath=`.status.reporting`
// +kubebuilder:printcolumn:name="Up-to-date",type=integer,JSONPath=`.status.upToDate`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.failed`
// +kubebuilder:printcolumn:name="Verified",type=date,JSONPath=`.status.lastVerifiedTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type EdgeService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What the devices receive.
	// +optional
	Spec EdgeServiceSpec `json:"spec,omitzero"`
	// What the devices report.
	// +kubebuilder:default={observedGeneration:-1}
	Status *EdgeServiceStatus `json:"status,omitempty"`
}

// EdgeServiceSpec is what a service's devices receive.
type EdgeServiceSpec struct {
	// Any JSON object. Programs on the devices give it meaning.
	// +kubebuilder:pruning:PreserveUnknownFields
	Config *runtime.RawExtension `json:"config,omitempty"`
	// How a change reaches the devices. Without it, all get it at once.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// EdgeServiceStatus adds up the reports of a service's devices.
type EdgeServiceStatus struct {
	// The generation that these counts are for, or -1 until a bridge has written them.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The devices that the service is assigned to.
	// +optional
	Assigned int32 `json:"assigned"`
	// The assigned devices with a fresh report.
	// +optional
	Reporting int32 `json:"reporting"`
	// The assigned devices on which every source says Ready.
	// +optional
	Ready int32 `json:"ready"`
	// The assigned devices on which some source says Failed.
	// +optional
	Failed int32 `json:"failed"`
	// The assigned devices on which every source reports on the current generation.
	// +optional
	UpToDate     int32 `json:"upToDate"`
	DeviceFaults `json:",inline"`
	// How far the last change has come, if the spec has a rollout.
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// When a bridge last checked this status against the devices.
	LastVerifiedTime *metav1.Time `json:"lastVerifiedTime,omitempty"`
	// The reports' metrics and counters, by name.
	// +listType=map
	// +listMapKey=name
	Metrics []Metric `json:"metrics,omitempty"`
	// Ready is true when every assigned device is ready on the current generation.
	// Stalled is true when a device fails on that generation, or the service cannot be sent.
	// With a rollout, devices that are offline and failures within maxFailures count against neither.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Metric is one name's values over all reports.
type Metric struct {
	// The name that the reports use.
	Name string `json:"name"`
	// The values added up.
	Sum float64 `json:"sum"`
	// The least value.
	Min float64 `json:"min"`
	// The arithmetic mean.
	Mean float64 `json:"mean"`
	// The greatest value.
	Max float64 `json:"max"`
}

// EdgeServiceList is a list of EdgeServices.
//
// +kubebuilder:object:root=true
type EdgeServiceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EdgeService `json:"items"`
}
