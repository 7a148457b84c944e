// Package history acks each sample and event once the sink, if there is one, has stored it.
// It persists nothing itself: if it loses a record, the device sends it again.
package history

import (
	"context"

	"github.com/outvane/outvane/topics"
)

// Record is one sample or one event of one device.
type Record struct {
	Device string
	Sample *topics.Sample // nil for an event
	Event  *topics.Event  // nil for a sample
	// Reports are the device's reports as the bridge holds them, to supply values that the sample lacks. Only a live sample has them.
	Reports []topics.Report
}

// Stamp returns the record's number and time.
func (r Record) Stamp() topics.Stamp {
	if r.Sample != nil {
		return r.Sample.Stamp
	}
	return r.Event.Stamp
}

// Sink keeps history. It is called from several goroutines.
type Sink interface {
	// Store returns one result for each record, in order. Storing a record again is harmless.
	Store(ctx context.Context, records []Record) []Result
}

// Result is what became of one record.
type Result struct {
	Outcome Outcome
	// Reason tells a person why the record was not stored, and what to do.
	Reason string
	// Refused is set with Retry, if the record cannot be stored until someone changes a setting.
	Refused topics.Refusal
}

// Outcome says whether a record may leave its device.
type Outcome int

// The zero Outcome is the safe one: the device keeps the record.
const (
	Retry Outcome = iota
	Stored
	Rejected // on evidence that it can never be stored
	Partial  // the sink has stored a partial sample. The Recorder sets this, and a sink never does.
)
