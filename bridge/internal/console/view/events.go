package view

import "time"

// Events is what fires now, and a timeline.
type Events struct {
	Status Status `json:"status"`
	// AlertsMissing says why the alerts are not known. Without it, no alerts means that none fires.
	AlertsMissing string `json:"alertsMissing,omitempty"`
	// Alerts follow only the filter's device. They have the worst first, and at most [PageSize].
	Alerts     []Alert `json:"alerts"`
	MoreAlerts int     `json:"moreAlerts,omitempty"`
	// Missing says why there is no timeline.
	Missing string `json:"missing,omitempty"`
	// Types are for the filter.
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
