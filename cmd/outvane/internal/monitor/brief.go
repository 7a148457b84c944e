package monitor

import (
	"time"

	"github.com/outvane/outvane/topics"
)

// On a metered link a heartbeat is brief, and its whole sample is the last record of the next batch. Other batches change no status.

// batchWait is how long to wait for that batch. After it, the heartbeat's few readings are shown, since the viewer may not be allowed to read batches.
const batchWait = 2 * time.Second

type briefHeartbeat struct {
	sample *topics.Sample
	at     time.Time
}

func (f *Fleet) receiveBatch(name string, payload []byte, now time.Time) {
	d := f.devices[name]
	if d == nil || d.brief.sample == nil {
		return
	}
	brief := d.brief.sample
	d.brief = briefHeartbeat{}
	switch sample, err := topics.WholeSample(brief.Stamp, payload); {
	case err != nil:
		d.setSample(brief, now, d.Name == f.followed)
	case d.Sample == brief:
		d.setReadings(sample, d.Name == f.followed)
	default:
		d.setSample(sample, now, d.Name == f.followed)
	}
}

func (f *Fleet) checkBrief(d *device, now time.Time) {
	if brief := d.brief.sample; brief != nil && d.Sample != brief && now.Sub(d.brief.at) > batchWait {
		d.setSample(brief, d.brief.at, d.Name == f.followed)
	}
}
