package view

import "time"

// Events is the active alerts, and a timeline of events.
type Events struct {
	Status Status `json:"status"`
	// AlertsMissing says why the alerts are not known. If it is empty, an empty Alerts means that none is firing.
	AlertsMissing string `json:"alertsMissing,omitempty"`
	// Alerts are filtered only by device. They have the worst first, and at most [PageSize].
	Alerts     []Alert `json:"alerts"`
	MoreAlerts int     `json:"moreAlerts,omitempty"`
	// Missing says why there is no timeline.
	Missing string `json:"missing,omitempty"`
	// Types are the event types to offer in the filter.
	Types []string `json:"types,omitempty"`
	// Events has the newest first.
	Events []Event `json:"events"`
	Paging Paging  `json:"paging"`
	// Truncated says that the range has older events than the bridge reads at once.
	Truncated bool `json:"truncated,omitempty"`
}

// Alert is a rule that fires, or is about to.
type Alert struct {
	Name     string    `json:"name"`
	Health   Health    `json:"health"`
	Severity string    `json:"severity,omitempty"`
	Pending  bool      `json:"pending,omitempty"`
	Device   string    `json:"device,omitempty"`
	Summary  string    `json:"summary,omitempty"`
	Since    time.Time `json:"since"`
}

// Event is something that happened on a device.
type Event struct {
	Time   time.Time `json:"time"`
	Device string    `json:"device"`
	Type   string    `json:"type"`
	// Health is Good for a recovery.
	Health Health `json:"health"`
	// Message is in words.
	Message string `json:"message"`
	// Details are lines of evidence, such as processes or the end of a log.
	Details []string `json:"details,omitempty"`
}
