package uplink

import (
	"cmp"
	"time"

	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// Sample fills in what only the uplink knows of a sample, appends it to the buffer, and publishes it.
func (u *Uplink) Sample(sample topics.Sample) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.checkDailyBytes()
	previous := u.live.lastSampleStamp
	sample.Stamp, sample.Buffer, sample.Digests = u.nextSampleStamp(), u.buffer.Counts(), u.digests()
	if u.opts.metered() {
		sample.LinkBytesToday = new(u.bytesToday())
	}
	// These are the metrics and counters that local programs have reported, with their highest and lowest values since the previous sample.
	reportValues := u.takeReportValues(gapBetween(previous, sample.Stamp))
	payload, err := u.encodeSample(&sample, reportValues)
	if err = cmp.Or(err, sample.Validate()); err != nil {
		return err
	}
	record := u.trimForLink(sample, payload)
	u.budget.sampleBytes = len(record.payload)
	u.appendToBuffer(store.Record{RunID: u.runID, Seq: sample.Seq, Payload: payload})
	u.sendNowOrWhenSaved(func() { u.sendSample(&sample, record) })
	return nil
}

// digests returns the digests of the device's state, assignments and reports.
func (u *Uplink) digests() topics.Digests {
	digests := topics.Digests{State: u.stateDigest, Assignments: u.assignments.Digest()}
	u.reports.setDigest(&digests)
	if u.reportsMayBeIncomplete() {
		// The digest is made wrong on purpose, so that the bridge does not assume that it has every report.
		// This adds 2, since setDigest may have added 1 for the same reason.
		digests.Reports += 2
	}
	return digests
}

// wantLiveSample asks the sampler for a sample now, which is published whatever the send interval.
func (u *Uplink) wantLiveSample() {
	u.live.nextSampleAt = 0
	u.opts.WantSample()
}

// gapBetween returns the time between two samples, by whichever clock shows less. For the first sample of a run, last is zero.
func gapBetween(last, next topics.Stamp) time.Duration {
	gap := time.Duration(next.MonotonicMillis-last.MonotonicMillis) * time.Millisecond
	if wall := next.Time.Sub(last.Time); wall > 0 {
		return min(gap, wall)
	}
	return gap
}
