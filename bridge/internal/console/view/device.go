package view

import (
	"time"

	"github.com/outvane/outvane/topics"
)

// Device is all that the bridge knows of one device. While the device is stale, the fields hold what it last sent.
type Device struct {
	Status Status `json:"status"`
	DeviceRow
	UptimeSeconds *float64    `json:"uptimeSeconds,omitempty"`
	Conditions    []Condition `json:"conditions,omitempty"`
	History       History     `json:"history"`
	Workloads     []Workload  `json:"workloads,omitempty"`
	Link          Link        `json:"link"`
	// Buffer is absent until a sample has come.
	Buffer      *topics.BufferCounts `json:"buffer,omitempty"`
	Inventory   topics.Inventory     `json:"inventory"`
	Assignments []Assignment         `json:"assignments,omitempty"`
	Settings    []Setting            `json:"settings,omitempty"`
	// SettingsWarnings are whole sentences, such as that a key waits for a restart.
	SettingsWarnings []string     `json:"settingsWarnings,omitempty"`
	Certificate      *Certificate `json:"certificate,omitempty"`
}

// Condition is one aspect of a device's health. On a stale device, a fault stays and the others are Unknown.
type Condition struct {
	Type   string `json:"type"`
	Health Health `json:"health"`
	// Status is True, False or Unknown.
	Status    string           `json:"status"`
	Reason    string           `json:"reason,omitempty"`
	Message   string           `json:"message,omitempty"`
	Since     time.Time        `json:"since,omitzero"`
	Processes []topics.Process `json:"processes,omitempty"`
}

// Workload is a unit or a container.
type Workload struct {
	Kind topics.WorkloadKind `json:"kind"`
	Name string              `json:"name"`
	// State is one of the workload states in package topics, such as [topics.StateRunning].
	State       string   `json:"state"`
	Health      Health   `json:"health"`
	Image       string   `json:"image,omitempty"`
	Restarts    *int64   `json:"restarts,omitempty"`
	CPUCores    *float64 `json:"cpuCores,omitempty"`
	MemoryBytes *int64   `json:"memoryBytes,omitempty"`
	// Fault is the ongoing fault, or else the latest.
	Fault *topics.WorkloadFault `json:"fault,omitempty"`
}

// Link is a device's connection to the broker.
type Link struct {
	Interface        string         `json:"interface,omitempty"`
	HeartbeatSeconds float64        `json:"heartbeatSeconds,omitempty"`
	BytesToday       *int64         `json:"bytesToday,omitempty"`
	Radios           []topics.Radio `json:"radios,omitempty"`
	// LastOutage and LastReboot are as the device reported them.
	LastOutage *Incident `json:"lastOutage,omitempty"`
	LastReboot *Incident `json:"lastReboot,omitempty"`
}

// Incident is something that happened, with its cause in words.
type Incident struct {
	Time  time.Time `json:"time,omitzero"`
	Cause string    `json:"cause"`
}

// Assignment is an object that a device is given, or reports on.
type Assignment struct {
	Object ObjectRef `json:"object"`
	Health Health    `json:"health"`
	// State is a word or two, and Message says why.
	State   string   `json:"state"`
	Message string   `json:"message,omitempty"`
	Reports []Report `json:"reports,omitempty"`
}

// Report is the latest that one program on a device has said about an object.
type Report struct {
	Source     string `json:"source"`
	Phase      string `json:"phase,omitempty"`
	Message    string `json:"message,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// Values are its metrics and counters.
	Values map[string]float64 `json:"values,omitempty"`
}

// Setting is a setting of the agent that is not left to its default.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// From is as in "file" or "EdgeConfig shops".
	From string `json:"from"`
}

// Certificate is a certificate that is in use.
type Certificate struct {
	// Name is the name to give `outvane renew`.
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
	// Health is Warning if the certificate expires soon, and Bad once it has expired.
	Health Health `json:"health"`
	// Device is true for a device's certificate, whose Name then has a page.
	Device bool `json:"device,omitempty"`
}
