package topics

import "encoding/json"

// DefaultSource is the source of a report whose program names none.
const DefaultSource = "default"

// Report is the latest word from one source on a device about one object, or
// its withdrawal, or the opening of a resend.
type Report struct {
	Object ObjectRef `json:"object,omitzero"`
	Source string    `json:"source,omitempty"`
	// UID binds the report to one object, so that it never counts for a namesake.
	// It is absent until the device has been assigned the object.
	UID       string `json:"uid,omitempty"`
	Withdrawn bool   `json:"withdrawn,omitempty"`
	ReportBody
	// Index stands alone. Its keys are those of [Report.Key].
	Index *Index `json:"index,omitempty"`
}

// Key identifies a report among those of its device: kind/namespace/name/source.
func (r Report) Key() string { return r.Object.String() + "/" + r.Source }

// ReportBody is what a local program says.
type ReportBody struct {
	// Status is the kind's own status, a JSON object.
	Status json.RawMessage `json:"status,omitempty"`
	// Metrics are readings of now. They stop counting when the report goes stale.
	Metrics map[string]float64 `json:"metrics,omitempty"`
	// Counters are totals so far. They keep counting.
	Counters map[string]float64 `json:"counters,omitempty"`
	// Indicators holds Katalyst's businessIndicator, systemIndicator and extendedIndicator.
	Indicators json.RawMessage `json:"indicators,omitempty"`
	// ObservedGeneration is the generation of the object that the report speaks of.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// TTLSeconds is how much longer the report stays fresh. Absent is for ever, and zero has expired.
	TTLSeconds *float64 `json:"ttlSeconds,omitempty"`
}

// WorkerStatus is the Status of a report that a Sedna worker made.
type WorkerStatus struct {
	Phase     string                     `json:"phase,omitempty"`  // the worker's "kind", such as inference
	Status    string                     `json:"status,omitempty"` // running, completed or failed
	OwnerInfo map[string]json.RawMessage `json:"ownerInfo,omitempty"`
}
