// Package history answers each sample and event, once the sink, if there is one,
// has it. It keeps no state: a record that it loses is sent again.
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
	// Reports are those that the bridge holds, for the values that the sample does not carry. Only a live sample has them.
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
	// Refused is set with Retry, if only someone's change of a setting can get the record stored.
	Refused topics.Refusal
}

// Outcome says whether a record may leave its device.
type Outcome int

// The zero Outcome is the safe one: the device keeps the record.
const (
	Retry Outcome = iota
	Stored
	Rejected // on evidence that it can never be stored
	Partial  // the sink has stored a sample that was not whole. No sink says this itself.
)
