package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// EdgeConfig gives settings to the agents of the devices that it selects, in waves.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=ecfg,categories=outvane
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.status.rollout.phase`
// +kubebuilder:printcolumn:name="Devices",type=integer,JSONPath=`.status.rollout.devices`
// +kubebuilder:printcolumn:name="Updated",type=integer,JSONPath=`.status.rollout.updated`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.rollout.failed`
// +kubebuilder:printcolumn:name="Offline",type=integer,JSONPath=`.status.rollout.offline`
// +kubebuilder:printcolumn:name="Verified",type=date,JSONPath=`.status.lastVerifiedTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type EdgeConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The settings, and who gets them.
	Spec EdgeConfigSpec `json:"spec"`
	// What the devices report.
	// +kubebuilder:default={observedGeneration:-1}
	Status *EdgeConfigStatus `json:"status,omitempty"`
}

// EdgeConfigSpec is some settings, and who gets them.
type EdgeConfigSpec struct {
	// The devices, by the labels of their EdgeDevices. Empty or absent selects all.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist'])",message="operator must be In, NotIn, Exists or DoesNotExist"
	Selector metav1.LabelSelector `json:"selector,omitzero"`
	// Where several EdgeConfigs set one key, the highest priority wins, and then the name that sorts last.
	// +kubebuilder:default=0
	Priority int32 `json:"priority,omitempty"`
	// The agent's settings, by the keys of its config file.
	// +kubebuilder:pruning:PreserveUnknownFields
	Settings *runtime.RawExtension `json:"settings,omitempty"`
	// How a change reaches the devices. Without it, every field has its default.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// EdgeConfigStatus adds up what the agents say of an EdgeConfig.
type EdgeConfigStatus struct {
	// The generation that this status is for, or -1 until a bridge has seen one.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// How far the last change has come.
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// The settings that have no effect on some devices, because a flag or a variable there sets them.
	// +listType=map
	// +listMapKey=setting
	Pinned       []PinnedSetting `json:"pinned,omitempty"`
	DeviceFaults `json:",inline"`
	// When a bridge last checked this status against the devices.
	LastVerifiedTime *metav1.Time `json:"lastVerifiedTime,omitempty"`
	// Ready is true when the rollout is complete, and the devices that are online run the settings.
	// Stalled is true when it has halted or been undone, or the settings cannot be sent.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// PinnedSetting is a setting that some devices take from a flag or a variable.
type PinnedSetting struct {
	// The setting's key.
	Setting string `json:"setting"`
	// How many devices take the setting from a flag or a variable.
	Count int32 `json:"count"`
	// The first 10 of them, by name.
	// +listType=atomic
	Devices []string `json:"devices,omitempty"`
}

// EdgeConfigList is a list of EdgeConfigs.
//
// +kubebuilder:object:root=true
type EdgeConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EdgeConfig `json:"items"`
}
