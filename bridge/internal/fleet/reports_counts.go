package fleet

import (
	"github.com/outvane/outvane/internal/tally"
	"github.com/outvane/outvane/topics"
)

// Count is what the bridge has heard of one source's counters and withdrawals. It outlasts
// the report, since a checkpoint may wait for minutes, and must miss neither meanwhile.
type Count struct {
	Source string
	// Withdrawal is the id of the source's last withdrawal, if one is known. The tallies came after it.
	Withdrawal string
	// Tallies are the last few, oldest first.
	Tallies []Tally
}

// Tally is a stretch of counting by the agent or, if that does not count, by the bridge.
type Tally struct {
	tally.Reading
	ByBridge bool
}

// Totals adds a count to its checkpoint. It returns nil while the checkpoints are
// not known. It is called with the fleet locked.
type Totals func(device string, object topics.ObjectRef, uid string, count Count) map[string]float64
