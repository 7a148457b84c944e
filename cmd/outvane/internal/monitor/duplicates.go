package monitor

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/runs"
	"github.com/outvane/outvane/topics"
)

const duplicateReason = "two agents use this name, so nothing that either says is shown: give one another name"

// agents is what tells one agent from two.
type agents struct {
	connected, sampled runs.Order
	duplicate          bool
	lastClash          time.Time
	// latest is the state of whichever connected last, and so of the one that is left in the end.
	latest *topics.State
}

// noteRun forgets all that two agents have said, and begins anew once one is left.
func (d *device) noteRun(order *runs.Order, runID string, now time.Time) {
	switch a := &d.agents; {
	case order.Note(runID):
		a.duplicate, a.lastClash = true, now
		d.State, d.Sample, d.Usage, d.Drain, d.history, d.events = nil, nil, NoUsage(), Drain{}, nil, nil
		d.Problems = []string{"DuplicateName"}
	case a.duplicate && now.Sub(a.lastClash) > runs.AloneAfter(d.heartbeat()):
		if a.duplicate, d.Problems = false, nil; a.latest != nil {
			d.setState(a.latest)
		}
	}
}
