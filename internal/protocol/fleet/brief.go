package fleet

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// On a metered link a heartbeat is brief, and its whole sample ends the batch that comes next.
// The heartbeat shows that the device is online, and the batch's ack answers both.

func (f *Fleet) receiveBrief(d *device, stamp topics.Stamp, now time.Time) {
	if d.Duplicate {
		f.askToRetry(d, &stamp, now)
	} else {
		d.brief = &stamp
	}
}

// takeBatch reports false if history is too busy for it. The newest readings are taken even then.
func (f *Fleet) takeBatch(d *device, payload []byte, now time.Time) bool {
	brief := d.brief
	d.brief = nil
	// This one is opened with the fleet locked, so it counts towards the device's rate.
	if brief == nil || !d.rateLimiter.spend(topics.WholeSampleBytes(payload), f.o.Limits, now) {
		return f.o.History.Backlog(d.Name, payload)
	}
	sample, err := topics.WholeSample(*brief, payload)
	if err != nil {
		return f.o.History.Backlog(d.Name, payload) // it is another batch, or history will say what is wrong with it
	}
	switch record, taken := f.takeSample(d, sample, now); {
	case !taken:
	case !history.InTime(sample.Stamp, now):
		f.o.History.Live(record) // its answer corrects the device's clock, before any of the batch is stored
	default:
		return f.o.History.Backlog(d.Name, payload, record.Reports...)
	}
	return true
}
