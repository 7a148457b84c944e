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
		d.briefStamp = &stamp
	}
}

// receiveBatch hands a batch to history, and reports whether the batch has been dealt with. If it
// follows a brief heartbeat, its last sample becomes the device's newest, even when history is too busy.
func (f *Fleet) receiveBatch(d *device, payload []byte, now time.Time) bool {
	if f.tooLarge(payload) || d.Duplicate || f.takeovers[d.Name] != nil {
		return false
	}
	brief := d.briefStamp
	d.briefStamp = nil
	// Such a batch is decompressed with the fleet locked, so it counts towards the device's rate.
	if brief == nil || !d.rateLimiter.allow(topics.WholeSampleBytes(payload), f.opts.Limits, now) {
		return f.opts.History.Backlog(d.Name, payload)
	}
	sample, err := topics.WholeSample(*brief, payload)
	if err != nil {
		return f.opts.History.Backlog(d.Name, payload) // it is another batch, or history will say what is wrong with it
	}
	switch record, accepted := f.acceptSample(d, sample, now); {
	case !accepted:
	case !history.InTime(sample.Stamp, now):
		f.opts.History.Live(record) // its answer corrects the device's clock, before any of the batch is stored
	default:
		return f.opts.History.Backlog(d.Name, payload, record.Reports...)
	}
	return true
}
