package uplink

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/topics"
)

// Local programs add data to a sample: scrapes, and the metrics and counters of their reports. This file keeps that
// data from making the sample too large to arrive. The buffer gets as much of it as one message may hold. The
// live sample gets only as much as the link is known to carry, and a batch brings the rest.

// smallProgramBytes is how much programs may add to a live sample on any link.
const smallProgramBytes = 512

// sampleSizeLimit learns how large a live sample may be and still reach the bridge.
type sampleSizeLimit struct {
	limit flow.Limit
	// testSample awaits its ack, and is larger than any sample that had one. Only one such
	// sample is sent at a time, so that a broker's limit costs single heartbeats.
	testSample liveRecord
	// omittedJobs names the scrape jobs that did not fit in the last sample, so that each is logged once.
	omittedJobs map[string]bool
}

// encodeSample adds the reports' metrics and counters to a sample, and returns it as JSON. While that is
// over the size limit, it leaves out the largest scrape or, if the reports' values take more room, lowers the cap on those.
func (u *Uplink) encodeSample(s *topics.Sample, reports []topics.ReportValues) ([]byte, error) {
	maxBytes, maxValues := min(u.opts.MaxMessageBytes, topics.MaxSampleBytes), topics.MaxReportValues
	allScrapes := s.Scrapes
	s.Scrapes = slices.Clone(allScrapes)
	for {
		s.Reports, s.ReportValuesOmitted = topics.LimitReportValues(reports, maxValues)
		payload, err := topics.Encode(*s)
		if err == nil && len(payload) > maxBytes {
			if i, size := largestScrape(s.Scrapes); size > jsonSize(s.Reports) {
				s.Scrapes[i] = s.Scrapes[i].Failed(topics.ScrapeTooLarge)
				continue
			} else if len(s.Reports) > 0 {
				maxValues = maxValues * 3 / 4
				continue
			}
		}
		u.logOmittedScrapes(allScrapes, s.Scrapes, maxBytes)
		return payload, err
	}
}

func largestScrape(scrapes []topics.Scrape) (index, size int) {
	for i, s := range scrapes {
		if n := jsonSize(s.Metrics); len(s.Metrics) > 0 && n > size {
			index, size = i, n
		}
	}
	return index, size
}

func jsonSize[T any](value T) int {
	text, _ := json.Marshal(value) // it has just been encoded
	return len(text)
}

func (u *Uplink) logOmittedScrapes(scraped, kept []topics.Scrape, limit int) {
	before := u.live.sizeLimit.omittedJobs
	u.live.sizeLimit.omittedJobs = nil
	for i, s := range scraped {
		if len(s.Metrics) == len(kept[i].Metrics) && (s.Up != nil || !before[s.Job]) {
			continue
		}
		if !before[s.Job] {
			u.opts.Log.Warn().Str("job", s.Job).Int("bytes", jsonSize(s.Metrics)).Int("sampleLimit", limit).
				Msg("a sample has no room for a scrape: choose fewer series with keep or drop")
		}
		if u.live.sizeLimit.omittedJobs == nil {
			u.live.sizeLimit.omittedJobs = map[string]bool{}
		}
		u.live.sizeLimit.omittedJobs[s.Job] = true
	}
}

// trimForLink returns the form of a sample that is published live. As a rule that is the whole sample. If programs'
// data makes it too large for the link, the scrapes are left out, and if need be the reports' values too.
func (u *Uplink) trimForLink(s topics.Sample, wholePayload []byte) liveRecord {
	whole := liveRecord{seq: s.Seq, at: u.now(), payload: wholePayload}
	if len(s.Reports)+len(s.Scrapes) == 0 {
		return whole
	}
	withOnly := func(data topics.Programs) liveRecord {
		s := s
		s.Programs, s.Partial = data, true
		payload, _ := topics.Encode(s) // it cannot fail, since the whole sample has been encoded
		return liveRecord{seq: whole.seq, at: whole.at, payload: payload, partial: true}
	}
	hardwareOnly := withOnly(topics.Programs{})
	if !u.totalsSendable(s.Reports) { // a counter's new value is not on the disk yet, so after a crash the bridge would see it fall
		return hardwareOnly
	}
	whole.hasProgramData = true
	if u.fitsLink(len(whole.payload), len(hardwareOnly.payload)) {
		return whole
	}
	if len(s.Reports) > 0 && len(s.Scrapes) > 0 {
		noScrapes := withOnly(topics.Programs{Reports: s.Reports, ReportValuesOmitted: s.ReportValuesOmitted})
		noScrapes.hasProgramData = true
		if u.fitsLink(len(noScrapes.payload), len(hardwareOnly.payload)) {
			return noScrapes
		}
	}
	return hardwareOnly
}

// fitsLink reports whether a sample of this size may go live. Without programs' data it would have baseSize.
// A metered link takes little of that data live, since a batch is compressed, and waits for room in the daily budget.
func (u *Uplink) fitsLink(size, baseSize int) bool {
	learned := &u.live.sizeLimit
	testUnderWay := learned.testSample.seq != 0 && size > learned.limit.LargestCarried()
	if testUnderWay || u.nearLimit(size, &learned.limit, &u.link.disconnectLimit, &u.link.dropLimit) {
		return false
	}
	return size <= baseSize+smallProgramBytes || u.live.answered && !u.opts.metered() && size <= u.pieceBytes()
}

// nearLimit reports whether a size is close to one that did not get through. Samples differ by a few
// bytes, so without a margin each slightly smaller one would be tried, and lost.
func (u *Uplink) nearLimit(size int, limits ...*flow.Limit) bool {
	return slices.ContainsFunc(limits, func(l *flow.Limit) bool { return size > l.LargestCarried() && !l.Allows(u.now(), size*3/2) })
}

// published makes a record with programs' data the test sample, if there is none and it is larger than any known to get through.
func (s *sampleSizeLimit) published(record liveRecord) {
	if record.hasProgramData && s.testSample.seq == 0 && len(record.payload) > s.limit.LargestCarried() {
		s.testSample = record
	}
}

// answered notes a record's ack. The bridge answers in order, so the ack of a later record shows that the test sample was lost.
func (s *sampleSizeLimit) answered(now time.Duration, record liveRecord) {
	if s.testSample.seq != 0 && record.seq >= s.testSample.seq {
		s.endTest(now, record.seq > s.testSample.seq)
	}
	s.limit.Carried(len(record.payload))
}

// disconnected counts a test sample that was sent just now as lost, since a broker hangs up at once on a packet over its limit.
func (s *sampleSizeLimit) disconnected(now, timeout time.Duration) {
	if s.testSample.seq != 0 && now-s.testSample.at < timeout {
		s.endTest(now, true)
	}
	s.testSample = liveRecord{}
	s.limit.ForgetCarried()
}

func (s *sampleSizeLimit) endTest(now time.Duration, lost bool) {
	if lost {
		s.limit.Lost(now, len(s.testSample.payload))
	} else {
		s.limit.Carried(len(s.testSample.payload))
	}
	s.testSample = liveRecord{}
}
