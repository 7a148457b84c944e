package topics

import "time"

// Presence says whether a device is connected. It is also the device's will.
// A retained copy can outlive the truth, so treat it as a hint.
type Presence struct {
	Online bool           `json:"online"`
	Reason PresenceReason `json:"reason"`
	// ConnectionID ties a will to the connection that left it.
	ConnectionID string `json:"connectionId"`
	RunID        string `json:"runId"`
}

// PresenceReason says how a device came to be online or offline.
type PresenceReason string

// The reasons of a [Presence].
const (
	Connected PresenceReason = "Connected"
	Stopped   PresenceReason = "Stopped"  // the agent said goodbye
	LinkLost  PresenceReason = "LinkLost" // the broker sent the will
)

// State is what changes seldom on a device.
type State struct {
	AgentVersion     string            `json:"agentVersion"`
	HeartbeatSeconds float64           `json:"heartbeatSeconds"`
	Labels           map[string]string `json:"labels,omitempty"`
	Inventory        Inventory         `json:"inventory"`
	Capacity         Resources         `json:"capacity"`
	Allocatable      Resources         `json:"allocatable"`
	// StorageMount is the file system that StorageBytes describes.
	StorageMount string `json:"storageMount,omitempty"`
	// ResourceHealth is what local programs say of the extended resources that they announce.
	ResourceHealth map[string]string `json:"resourceHealth,omitempty"`
	Conditions     []Condition       `json:"conditions,omitempty"`
	// CertificateExpiry is when the device's client certificate ends, if it has one.
	CertificateExpiry time.Time `json:"certificateExpiry,omitzero"`
	// Certificate is the client certificate as DER, if the fleet's authority has signed labels into it.
	Certificate []byte `json:"certificate,omitempty"`
}

// Resources is an amount of each kind of hardware.
type Resources struct {
	CPUCores     int64 `json:"cpuCores,omitempty"`
	MemoryBytes  int64 `json:"memoryBytes,omitempty"`
	StorageBytes int64 `json:"storageBytes,omitempty"`
	// Extended is keyed by names such as nvidia.com/gpu.
	Extended map[string]int64 `json:"extended,omitempty"`
}

// ResourceGPU is the extended resource that counts a device's working GPUs.
const ResourceGPU = "nvidia.com/gpu"

// Condition is one judgement that a device makes of itself. One that it cannot
// judge is absent, unless it was a fault when it last could.
type Condition struct {
	Type    string `json:"type"`
	Status  bool   `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
	// Check marks an operator's own check, for which true is the healthy status.
	Check bool `json:"check,omitempty"`
	// Unknown marks a fault whose reading has gone missing. Status stays the
	// unhealthy one, so that a reader who knows nothing of this field sees no health.
	Unknown bool `json:"unknown,omitempty"`
}

// The built-in condition types. Ready is healthy when true, the others when false.
const (
	Ready               = "Ready"
	MemoryPressure      = "MemoryPressure"
	DiskPressure        = "DiskPressure"
	PIDPressure         = "PIDPressure"
	ThermalPressure     = "ThermalPressure"
	UnderVoltage        = "UnderVoltage"
	ReadOnlyFilesystem  = "ReadOnlyFilesystem"
	GPUFault            = "GPUFault"
	ClockUnsynchronized = "ClockUnsynchronized"
	BufferPressure      = "BufferPressure"
	CertificateExpiring = "CertificateExpiring"
	HistoryRefused      = "HistoryRefused"
)

// The reasons of the Ready condition.
const (
	EdgeReady    = "EdgeReady"
	EdgeNotReady = "EdgeNotReady"
)

// ReadingMissing is the reason of a condition that is unknown.
const ReadingMissing = "ReadingMissing"

// Healthy reports whether the condition has the status that one hopes for.
func (c Condition) Healthy() bool { return !c.Unknown && c.Status == (c.Check || c.Type == Ready) }

// Value returns True, False or Unknown, as Kubernetes spells a condition's status.
func (c Condition) Value() string {
	switch {
	case c.Unknown:
		return "Unknown"
	case c.Status:
		return "True"
	}
	return "False"
}
