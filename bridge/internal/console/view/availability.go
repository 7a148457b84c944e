package view

// Availability is how much of a period devices were online.
type Availability struct {
	Status Status `json:"status"`
	Period
	// Missing says, in whole sentences, why there are no figures and what to do.
	Missing string `json:"missing,omitempty"`
	// LabelKeys are what the rows can be grouped by.
	LabelKeys []string        `json:"labelKeys,omitempty"`
	Total     AvailabilityRow `json:"total"`
	// Rows has the least available first.
	Rows   []AvailabilityRow `json:"rows"`
	Paging Paging            `json:"paging"`
}

// AvailabilityRow is one device, or the devices with one value of a label.
type AvailabilityRow struct {
	// Name is empty for the devices that lack the label.
	Name    string `json:"name"`
	Devices int    `json:"devices"`
	// Ratio is up / (up + down). It is absent if no time was judged.
	Ratio          *float64 `json:"ratio,omitempty"`
	UpSeconds      float64  `json:"upSeconds"`
	DownSeconds    float64  `json:"downSeconds"`
	UnknownSeconds float64  `json:"unknownSeconds"`
	Outages        int      `json:"outages"`
	// DownBy divides DownSeconds among LinkDown, BoxOff, AgentStopped and Unknown.
	DownBy map[string]float64 `json:"downBy,omitempty"`
}
