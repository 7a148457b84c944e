package v1alpha1

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The reasons for which the bridge, rather than the device, says that a device is not Ready.
const (
	ReasonAgentStopped      = "AgentStopped"      // False: the agent shut down cleanly
	ReasonLinkLost          = "LinkLost"          // Unknown: its connection broke, or it fell silent
	ReasonBrokerUnreachable = "BrokerUnreachable" // Unknown: the bridge itself is cut off
	ReasonBridgeRestarted   = "BridgeRestarted"   // Unknown: a new bridge has not heard it, and the last evidence is old
	ReasonStateUnknown      = "StateUnknown"      // Unknown: it is online, but the bridge lacks its Ready condition
	ReasonNeverSeen         = "NeverSeen"         // Unknown: the object was made ahead of its device
)

// ConditionDuplicateName is true while two agents use one device's name. It is also the reason why Ready is false then.
const ConditionDuplicateName = "DuplicateName"

// EdgeDevice is one device that runs the agent. The bridge makes it on first contact.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=edev,categories=outvane
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="a device's name has at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Cores",type=string,JSONPath=`.status.capacity.cpu`
// +kubebuilder:printcolumn:name="CPU%",type=integer,JSONPath=`.status.usagePercent.cpu`
// +kubebuilder:printcolumn:name="Mem%",type=integer,JSONPath=`.status.usagePercent.memory`
// +kubebuilder:printcolumn:name="Disk%",type=integer,JSONPath=`.status.usagePercent.ephemeral-storage`
// +kubebuilder:printcolumn:name="Backlog",type=integer,JSONPath=`.status.buffer.pending`
// +kubebuilder:printcolumn:name="Problems",type=string,JSONPath=`.status.problems`
// +kubebuilder:printcolumn:name="Verified",type=date,JSONPath=`.status.lastVerifiedTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Dropped",type=integer,priority=1,JSONPath=`.status.buffer.dropped`
// +kubebuilder:printcolumn:name="Internal-IP",type=string,priority=1,JSONPath=`.status.addresses[?(@.type=="InternalIP")].address`
// +kubebuilder:printcolumn:name="Arch",type=string,priority=1,JSONPath=`.status.nodeInfo.architecture`
// +kubebuilder:printcolumn:name="OS-Image",type=string,priority=1,JSONPath=`.status.nodeInfo.osImage`
// +kubebuilder:printcolumn:name="Board",type=string,priority=1,JSONPath=`.status.board`
// +kubebuilder:printcolumn:name="Cert-Expiry",type=string,priority=1,JSONPath=`.status.certificateExpiry`
// +kubebuilder:printcolumn:name="Agent",type=string,priority=1,JSONPath=`.status.agentVersion`
type EdgeDevice struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What the bridge knows of the device.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status EdgeDeviceStatus `json:"status,omitzero"`
}

// EdgeDeviceStatus is what the bridge knows of a device.
type EdgeDeviceStatus struct {
	// The generation that the bridge has seen, or -1 until a bridge has seen the object.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// A time at which there was evidence for this status. It advances in steps, not with every heartbeat.
	LastVerifiedTime *metav1.Time `json:"lastVerifiedTime,omitempty"`
	// Ready, pressures, faults and the operator's own checks. While the device
	// is stale, its faults stay and its other conditions are Unknown.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The condition types that the bridge writes. It leaves all others alone.
	// +listType=set
	ManagedConditions []string `json:"managedConditions,omitempty"`
	// The types of the conditions, Ready aside, that are unhealthy, comma-separated.
	Problems string `json:"problems,omitempty"`
	// The units and containers that are failed or crash-looping, and the latest such faults that have ended.
	// +listType=atomic
	WorkloadFaults []WorkloadFault `json:"workloadFaults,omitempty"`
	// When the bridge last heard the device. It is set only while the device is stale.
	LastSeenTime *metav1.Time `json:"lastSeenTime,omitempty"`
	// How often the device promises a heartbeat. It is stale after three such periods.
	HeartbeatPeriod *metav1.Duration `json:"heartbeatPeriod,omitempty"`
	// The version of the agent.
	AgentVersion string `json:"agentVersion,omitempty"`
	// When the device's client certificate expires, if it has one.
	CertificateExpiry *metav1.Time `json:"certificateExpiry,omitempty"`
	// The operating system, as a Node gives it.
	// +optional
	NodeInfo NodeInfo `json:"nodeInfo,omitzero"`
	// The board's model, where the firmware names one.
	Board string `json:"board,omitempty"`
	// The processor's model.
	CPUModel string `json:"cpuModel,omitempty"`
	// The device's InternalIP and Hostname.
	// +listType=atomic
	Addresses []corev1.NodeAddress `json:"addresses,omitempty"`
	// The hardware that the device has.
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// Capacity, less what is reserved for the system.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// The hardware in use, rounded. It is absent while the device is stale.
	Usage corev1.ResourceList `json:"usage,omitempty"`
	// Usage as a percentage of capacity. Storage is counted as df counts it.
	UsagePercent map[corev1.ResourceName]int32 `json:"usagePercent,omitempty"`
	// What local programs say of the extended resources that they announce.
	ResourceHealth map[string]string `json:"resourceHealth,omitempty"`
	// The device's GPUs.
	// +listType=atomic
	GPUs []GPU `json:"gpus,omitempty"`
	// What became of the device's samples and events.
	Buffer *Buffer `json:"buffer,omitempty"`
}

// ProblemTypes returns Problems as a list.
func (s *EdgeDeviceStatus) ProblemTypes() []string {
	return strings.FieldsFunc(s.Problems, func(r rune) bool { return r == ',' })
}

// NodeInfo has the fields of a Node's nodeInfo that make sense without a kubelet.
type NodeInfo struct {
	// The kernel's release, as uname -r gives it.
	KernelVersion string `json:"kernelVersion,omitempty"`
	// The distribution's name, from os-release.
	OSImage string `json:"osImage,omitempty"`
	// The operating system, such as linux.
	OperatingSystem string `json:"operatingSystem,omitempty"`
	// The architecture, such as arm64.
	Architecture string `json:"architecture,omitempty"`
	// An id that changes at each boot.
	BootID string `json:"bootID,omitempty"`
	// The container runtime and its version, if the agent checks one.
	ContainerRuntimeVersion string `json:"containerRuntimeVersion,omitempty"`
}

// GPU is one GPU of a device.
type GPU struct {
	// An id that stays the same across boots.
	UUID string `json:"uuid"`
	// The product's name.
	Model string `json:"model,omitempty"`
	// The GPU's own memory. It is absent where the GPU shares the system's.
	Memory *resource.Quantity `json:"memory,omitempty"`
	// The version of the driver.
	DriverVersion string `json:"driverVersion,omitempty"`
	// Why the GPU does not answer.
	Fault string `json:"fault,omitempty"`
}

// Buffer is a device's counts: produced = acked + pending + dropped.
type Buffer struct {
	// Samples and events that the device has made.
	// +kubebuilder:validation:Minimum=0
	Produced int64 `json:"produced"`
	// Samples and events that were delivered.
	// +kubebuilder:validation:Minimum=0
	Acked int64 `json:"acked"`
	// Samples and events that wait on the device.
	// +kubebuilder:validation:Minimum=0
	Pending int64 `json:"pending"`
	// Samples and events that were given up.
	// +kubebuilder:validation:Minimum=0
	Dropped int64 `json:"dropped"`
	// The dropped ones, by reason.
	DroppedBy map[string]int64 `json:"droppedBy,omitempty"`
}

// EdgeDeviceList is a list of EdgeDevices.
//
// +kubebuilder:object:root=true
type EdgeDeviceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EdgeDevice `json:"items"`
}
