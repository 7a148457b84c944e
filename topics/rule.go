package topics

// RuleInput is one field that a custom rule reads from reports. A device that
// knows a rule's inputs can refuse a report that the bridge would leave out.
type RuleInput struct {
	// From is metrics.NAME, counters.NAME or status.PATH.
	From string `json:"from"`
	// Type is number, integer, int32, boolean or string.
	Type string `json:"type"`
	// List says that a list of such values will do as well as one.
	List bool `json:"list,omitempty"`
}
