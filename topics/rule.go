package topics

// RuleInput is one field that a custom rule reads from reports. A device that
// knows a rule's inputs can refuse a report that the bridge would leave out.
type RuleInput struct {
	// From is metrics.NAME, counters.NAME or status.PATH.
	From string `json:"from"`
	// Type is number, integer, int32, boolean or string.
	Type string `json:"type"`
	// List says that the field may be a list of such values, as well as a single one.
	List bool `json:"list,omitempty"`
}
