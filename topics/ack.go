package topics

import "time"

// Ack is the bridge's answer to records that it has received.
type Ack struct {
	// Time is the bridge's clock.
	Time time.Time `json:"time"`
	// Stored records may leave the device.
	Stored []Range `json:"stored,omitempty"`
	// Rejected records will never be stored. The device counts them as dropped.
	Rejected []Range `json:"rejected,omitempty"`
	// Retry records were received and not stored.
	Retry []Range `json:"retry,omitempty"`
	// Partial records were stored without some of their programs' values, and must come again in a batch.
	Partial []Range `json:"partial,omitempty"`
	// Refused says that the Retry records will not be stored until someone changes a setting.
	Refused Refusal `json:"refused,omitempty"`
	// RetryAfterSeconds holds the backlog back. With no range at all, it answers
	// a batch that the bridge was too busy to unpack.
	RetryAfterSeconds float64 `json:"retryAfterSeconds,omitempty"`
	// Reason explains a rejection or a retry to a person.
	Reason string `json:"reason,omitempty"`
	// Columns says that the bridge accepts batches in columns, and brief heartbeats. It is set in the ack of a live sample that has LinkBytesToday.
	Columns bool `json:"columns,omitempty"`
}

// Refusal says what a history store refuses. A device treats an unknown value as no refusal.
type Refusal string

// The kinds of [Refusal].
const (
	RefusedRecords    Refusal = "records"    // the Retry records, while it accepts others
	RefusedOld        Refusal = "old"        // the Retry records, and any that are older
	RefusedEverything Refusal = "everything" // every write
)

// Defers reports whether a device should skip the refused records for now, and send others.
func (r Refusal) Defers() bool { return r == RefusedRecords || r == RefusedOld }

// Range is the records of one run from First to Last, both included.
type Range struct {
	RunID string `json:"runId"`
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// Contains reports whether the range names the given record.
func (r Range) Contains(runID string, seq uint64) bool {
	return r.RunID == runID && r.First <= seq && seq <= r.Last
}

// AppendRange adds one record to ranges, extending the last range if it can.
func AppendRange(ranges []Range, runID string, seq uint64) []Range {
	if n := len(ranges) - 1; n >= 0 && ranges[n].RunID == runID && ranges[n].Last+1 == seq {
		ranges[n].Last = seq
		return ranges
	}
	return append(ranges, Range{RunID: runID, First: seq, Last: seq})
}
