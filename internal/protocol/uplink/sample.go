package uplink

import (
	"cmp"
	"time"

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
	reportValues := u.takeReportValues(gapBetween(previous, sample.Stamp))
	payload, err := u.encodeSample(&sample, reportValues)
	if err = cmp.Or(err, sample.Validate()); err != nil {
		return err
	}
	record := u.appendToBuffer(payload, false)
	record = u.trimForLink(sample, record)
	u.budget.sampleBytes = len(record.payload)
	u.sendNowOrWhenSaved(func() { u.sendSample(&sample, record) })
	return nil
}

// sendSample publishes a sample live. With a send interval it skips those between two sendings, which then travel in batches.
func (u *Uplink) sendSample(sample *topics.Sample, record liveRecord) {
	// Half an interval of slack keeps a slightly early tick from waiting a whole one.
	now := u.now()
	if now < u.live.nextSampleAt-u.opts.Interval/2 {
		return
	}
	published := u.sendBrief(sample) // only on a metered link
	if !published {
		published = u.sendLive(topics.KindSample, record)
	}
	if published && u.opts.SendInterval > u.opts.Interval {
		u.live.nextSampleAt = now + u.opts.SendInterval
	}
}

// digests returns the digests of the device's state, assignments and reports.
func (u *Uplink) digests() topics.Digests {
	digests := topics.Digests{State: u.stateDigest, Assignments: u.assignments.Digest()}
	u.reports.setDigest(&digests)
	if u.reportsMayBeIncomplete() {
		// A digest that is off keeps the bridge from taking the reports that it has for all of them.
		// This adds 2, since setDigest may have added 1 for the same purpose.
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
