package view

import "time"

// Fleet is the home page. The filter affects only Devices and Paging.
type Fleet struct {
	Status Status `json:"status"`
	// Attention has the worst first, and at most [MaxAttention]. MoreAttention counts the rest.
	Attention     []Attention `json:"attention"`
	MoreAttention int         `json:"moreAttention,omitempty"`
	// AlertsMissing says why Attention may lack alerts that fire.
	AlertsMissing string `json:"alertsMissing,omitempty"`
	// UnknownObjects counts the objects whose state is unknown. Attention leaves them out.
	UnknownObjects int    `json:"unknownObjects,omitempty"`
	Totals         Totals `json:"totals"`
	// Labels are for the filter: at most [MaxLabels] values in all.
	Labels  []Label     `json:"labels,omitempty"`
	Devices []DeviceRow `json:"devices"`
	Paging  Paging      `json:"paging"`
}

// The bounds that keep the home page small.
const (
	MaxAttention = 8
	MaxLabels    = 200
)

// Attention is one thing that a person should look at. Many devices with one cause are one item.
type Attention struct {
	Health Health `json:"health"`
	// Subject is what it is about, as in "pi-7", "12 devices" or "EdgeConfig shops".
	Subject string `json:"subject"`
	// Reason is in words, as in "Offline: its link was lost".
	Reason string    `json:"reason"`
	Since  time.Time `json:"since,omitzero"`
	// Path is the page that says more: see [DevicePath], [ObjectRef.Path] and the filters' Path.
	Path string `json:"path"`
}

// Totals count the whole fleet.
type Totals struct {
	Devices int                 `json:"devices"`
	ByState map[DeviceState]int `json:"byState"`
	// Simulated counts the made-up devices.
	Simulated int `json:"simulated,omitempty"`
	// Backlog counts the records that wait on the devices that are online.
	Backlog uint64 `json:"backlog"`
}

// DeviceState puts each device in exactly one class.
type DeviceState string

// The values of DeviceState.
const (
	Ready        DeviceState = "ready"    // online and Ready, with no problem
	Degraded     DeviceState = "degraded" // online and Ready, with an unhealthy condition
	NotReady     DeviceState = "notReady" // online, and it says that it is not Ready
	Offline      DeviceState = "offline"  // its link was lost, or its agent stopped
	StateUnknown DeviceState = "unknown"  // the bridge cannot judge it
)

// DeviceStates has the worst first, which is the order of [SortState].
var DeviceStates = []DeviceState{Offline, NotReady, Degraded, StateUnknown, Ready}

// Label is a key, and the values that devices have for it.
type Label struct {
	Key    string       `json:"key"`
	Values []LabelValue `json:"values"`
}

// LabelValue counts the devices that have one value of a label.
type LabelValue struct {
	Value   string `json:"value"`
	Devices int    `json:"devices"`
}

// DeviceRow is a device's summary, as a row of a list.
type DeviceRow struct {
	Name  string      `json:"name"`
	State DeviceState `json:"state"`
	// Reason says in words why it is not ready.
	Reason string `json:"reason,omitempty"`
	// Since is when the state began, if that is known.
	Since time.Time `json:"since,omitzero"`
	// LastSeen is zero if neither this bridge nor the EdgeDevice's status has a time.
	LastSeen  time.Time         `json:"lastSeen,omitzero"`
	Labels    map[string]string `json:"labels,omitempty"`
	Simulated bool              `json:"simulated,omitempty"`
	// These are absent while the device is stale. Celsius is the reading of the hottest sensor.
	CPUPercent    *float64 `json:"cpuPercent,omitempty"`
	MemoryPercent *float64 `json:"memoryPercent,omitempty"`
	DiskPercent   *float64 `json:"diskPercent,omitempty"`
	Celsius       *float64 `json:"celsius,omitempty"`
	Backlog       *uint64  `json:"backlog,omitempty"`
	AgentVersion  string   `json:"agentVersion,omitempty"`
}
