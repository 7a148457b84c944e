package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EdgeGroup adds up the EdgeDevices of one fleet that its selector matches.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=egrp,categories=outvane
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Devices",type=integer,JSONPath=`.status.devices`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name="Cores",type=string,JSONPath=`.status.capacity.cpu`
// +kubebuilder:printcolumn:name="GPUs",type=string,JSONPath=`.status.capacity.nvidia\.com/gpu`
// +kubebuilder:printcolumn:name="CPU%",type=integer,JSONPath=`.status.usagePercent.cpu`
// +kubebuilder:printcolumn:name="Mem%",type=integer,JSONPath=`.status.usagePercent.memory`
// +kubebuilder:printcolumn:name="Disk%",type=integer,JSONPath=`.status.usagePercent.ephemeral-storage`
// +kubebuilder:printcolumn:name="Worst",type=string,JSONPath=`.status.worst[0].name`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Verified",type=date,JSONPath=`.status.lastVerifiedTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Memory",type=string,priority=1,JSONPath=`.status.capacity.memory`
// +kubebuilder:printcolumn:name="Error",type=string,priority=1,JSONPath=`.status.error`
type EdgeGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which devices belong to the group.
	// +optional
	Spec EdgeGroupSpec `json:"spec,omitzero"`
	// The group's totals.
	// +kubebuilder:default={observedGeneration:-1}
	Status *EdgeGroupStatus `json:"status,omitempty"`
}

// EdgeGroupSpec says which devices belong to a group.
type EdgeGroupSpec struct {
	// A label selector over EdgeDevices. Empty means all of the fleet.
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist'])",message="operator must be In, NotIn, Exists or DoesNotExist"
	// +optional
	Selector metav1.LabelSelector `json:"selector,omitzero"`
}

// EdgeGroupStatus is a group's totals. A stale device counts in devices and
// in the lists of those at fault, and nowhere else.
type EdgeGroupStatus struct {
	// The generation of the spec that these totals are for, or -1 until a bridge has added them up.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The time of the oldest evidence behind these totals. It advances in steps, not with every heartbeat.
	LastVerifiedTime *metav1.Time `json:"lastVerifiedTime,omitempty"`
	// Ready is true when the group has devices, and all are Ready. Stalled is
	// there while the selector cannot be used.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Why the selector cannot be used.
	Error string `json:"error,omitempty"`
	// The devices that the selector matches.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Devices int32 `json:"devices"`
	// The matching devices that are Ready.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Ready int32 `json:"ready"`
	// For each condition type, the devices on which it is true.
	ConditionCounts map[string]int32 `json:"conditionCounts,omitempty"`
	// For each condition type, the devices on which it is unknown, if there are any.
	UnknownCounts map[string]int32 `json:"unknownCounts,omitempty"`
	// The sum of the devices' capacity.
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// The sum of the devices' allocatable.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// The sum of the devices' usage.
	Usage corev1.ResourceList `json:"usage,omitempty"`
	// Usage as a percentage of the capacity of those devices that report it.
	UsagePercent map[corev1.ResourceName]int32 `json:"usagePercent,omitempty"`
	// The working GPUs, by model.
	// +listType=atomic
	GPUs         []GPUTotal `json:"gpus,omitempty"`
	DeviceFaults `json:",inline"`
	// The first five of devicesAtFault, in short.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5
	Worst []WorstDevice `json:"worst,omitempty"`
}

// GPUTotal adds up the GPUs of one model.
type GPUTotal struct {
	// The product's name.
	Model string `json:"model"`
	// How many there are.
	Count int32 `json:"count"`
	// Their own memory, added up.
	Memory *resource.Quantity `json:"memory,omitempty"`
}

// WorstDevice names a device and what is wrong with it.
type WorstDevice struct {
	// The EdgeDevice's name.
	Name string `json:"name"`
	// Why it is not Ready, or else its unhealthy conditions.
	Reason string `json:"reason"`
}

// EdgeGroupList is a list of EdgeGroups.
//
// +kubebuilder:object:root=true
type EdgeGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EdgeGroup `json:"items"`
}
