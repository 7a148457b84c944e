package topics

import "time"

// Presence says whether a device is connected. It is also the device's will.
// A retained copy can be out of date, so treat it as a hint.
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
	Stopped   PresenceReason = "Stopped"  // the agent stopped cleanly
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
	// Processes holds, by condition type, the processes from a pressure condition's event, while the condition stays true.
	Processes map[string][]Process `json:"processes,omitempty"`
	// WorkloadFaults are the ongoing faults, and the latest that have ended, oldest first.
	WorkloadFaults []WorkloadFault `json:"workloadFaults,omitempty"`
	// CertificateExpiry is when the device's client certificate expires, if it has one.
	CertificateExpiry time.Time `json:"certificateExpiry,omitzero"`
	// Certificate is the client certificate as DER, if the fleet's authority has signed labels into it.
	Certificate []byte `json:"certificate,omitempty"`
	// LastReboot says why the boot before this one ended, if the agent ran in it.
	LastReboot *Reboot     `json:"lastReboot,omitempty"`
	LastOutage *LastOutage `json:"lastOutage,omitempty"`
	// Broker is set if the device can be ordered to move to another broker.
	Broker BrokerState `json:"broker,omitzero"`
	// Settings is absent from an agent of the first release.
	Settings *Settings `json:"settings,omitempty"`
	// Parts says that the agent accepts assignments in parts, and sends receipts.
	Parts bool `json:"parts,omitempty"`
	// EdgeConfig says that the agent takes settings from EdgeConfigs, and reports on them.
	EdgeConfig bool `json:"edgeConfig,omitempty"`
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

// Condition is one aspect of a device's health, as the device reports it. A condition that
// cannot be evaluated is absent, unless it was a fault at its last evaluation.
type Condition struct {
	Type    string `json:"type"`
	Status  bool   `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
	// Check marks an operator's own check, for which true is the healthy status.
	Check bool `json:"check,omitempty"`
	// Unknown marks a fault whose reading has gone missing, or a source that gives [NoAnswer]. Status is the
	// unhealthy one, so that a reader that ignores this field does not see a healthy condition.
	Unknown bool `json:"unknown,omitempty"`
}

// Ready is the one built-in condition type that is healthy when true.
const Ready = "Ready"

// The reasons of the Ready condition.
const (
	EdgeReady    = "EdgeReady"
	EdgeNotReady = "EdgeNotReady"
)

// ReadingMissing is the reason of a condition that is unknown.
const ReadingMissing = "ReadingMissing"

// Healthy reports whether the condition has its healthy status.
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
