package fleet

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/decode"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// receiveSample takes a live sample: as a heartbeat, as the device's latest readings, and for history.
func (f *Fleet) receiveSample(d *device, payload []byte, now time.Time) error {
	sample, err := decode.Valid[topics.Sample](payload)
	if err != nil {
		return err
	}
	f.markAlive(d, sample.RunID, now)
	d.briefStamp = nil // any brief heartbeat before this one is out of date
	if sample.Brief {
		f.receiveBrief(d, sample.Stamp, now)
		return nil
	}
	if record, accepted := f.acceptSample(d, sample, now); accepted {
		f.opts.History.Live(record)
	}
	return nil
}

// acceptSample keeps a sample as d.Sample if it is the newest and the device is Online, and returns it as a record for history.
// While two agents use the device's name it accepts none, and asks them to send the sample again later.
func (f *Fleet) acceptSample(d *device, sample *topics.Sample, now time.Time) (_ history.Record, accepted bool) {
	record := history.Record{Device: d.Name, Sample: sample}
	newest := f.checkSampleOrder(d, sample.Stamp, now)
	if d.Duplicate {
		f.askToRetry(d, &sample.Stamp, now)
		return record, false
	}
	if newest && d.Liveness == Online {
		f.compareStateDigest(d, sample.Digests.State, now)
		d.Sample, d.Buffer = withoutScrapes(sample), sample.Buffer
		f.compareDigests(d, sample.Digests, now)
		f.notifySample(d)
		record.Reports = f.reportsForHistory(d)
	}
	return record, true
}

// withoutScrapes leaves out the scrapes, which only history needs, and which would take most of the fleet's memory.
func withoutScrapes(s *topics.Sample) *topics.Sample {
	if s.Scrapes == nil {
		return s
	}
	rest := *s
	rest.Scrapes = nil
	return &rest
}
