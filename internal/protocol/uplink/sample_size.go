package uplink

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// This file keeps programs' values from harming the sample that carries them. The buffer gets as many as
// a message can hold. The heartbeat gets only what the link is known to carry, and a batch brings the rest.

const (
	// smallAddition is what programs may add to the heartbeat on any link.
	smallAddition = 512
	// ordinaryBatch is the size up to which a batch is sent on any link.
	ordinaryBatch = 4000
)

// sampleSize is what the device knows of the size of live samples that get through.
type sampleSize struct {
	limit flow.Limit
	// probe is an unanswered sample that is larger than any that was acked. There is one at a time, so a limit costs single heartbeats.
	probe sent
	// crowdedOut has the jobs for which their last sample had no room.
	crowdedOut map[string]bool
}

// encodeSample adds the reports' values. While the sample is too large, it cuts down what takes the most room.
func (u *Uplink) encodeSample(s *topics.Sample, reports []topics.ReportValues) ([]byte, error) {
	limit, values, scraped := min(u.o.MaxMessageBytes, topics.MaxSampleBytes), topics.MaxReportValues, s.Scrapes
	for s.Scrapes = slices.Clone(scraped); ; {
		s.Reports, s.ReportValuesOmitted = topics.LimitReportValues(reports, values)
		payload, err := topics.Encode(*s)
		if err == nil && len(payload) > limit {
			if i, size := largestScrape(s.Scrapes); size > jsonSize(s.Reports) {
				s.Scrapes[i] = s.Scrapes[i].Failed(topics.ScrapeTooLarge)
				continue
			} else if len(s.Reports) > 0 {
				values = values * 3 / 4
				continue
			}
		}
		u.logCrowdedOut(scraped, s.Scrapes, limit)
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

func (u *Uplink) logCrowdedOut(scraped, kept []topics.Scrape, limit int) {
	before := u.live.size.crowdedOut
	u.live.size.crowdedOut = nil
	for i, s := range scraped {
		if len(s.Metrics) == len(kept[i].Metrics) && (s.Up != nil || !before[s.Job]) {
			continue
		}
		if !before[s.Job] {
			u.o.Log.Warn().Str("job", s.Job).Int("bytes", jsonSize(s.Metrics)).Int("sampleLimit", limit).
				Msg("a sample has no room for a scrape: choose fewer series with keep or drop")
		}
		if u.live.size.crowdedOut == nil {
			u.live.size.crowdedOut = map[string]bool{}
		}
		u.live.size.crowdedOut[s.Job] = true
	}
}

// trimForLink returns what is published at once of a sample that has been kept whole:
// all of it, or else all but the scrapes, or else none of the reports' metrics and counters either.
func (u *Uplink) trimForLink(s topics.Sample, whole sent) sent {
	if len(s.Reports)+len(s.Scrapes) == 0 {
		return whole
	}
	partial := func(p topics.Programs) sent {
		s := s
		s.Programs, s.Partial = p, true
		payload, _ := topics.Encode(s) // the whole of it has been encoded
		return sent{seq: whole.seq, at: whole.at, payload: payload, partial: true}
	}
	bare := partial(topics.Programs{})
	if !u.mayTell(s.Reports) {
		return bare
	}
	if whole.enlarged = true; u.suitsLink(len(whole.payload), len(bare.payload)) {
		return whole
	}
	if len(s.Reports) > 0 && len(s.Scrapes) > 0 {
		some := partial(topics.Programs{Reports: s.Reports, ReportValuesOmitted: s.ReportValuesOmitted})
		if some.enlarged = true; u.suitsLink(len(some.payload), len(bare.payload)) {
			return some
		}
	}
	return bare
}

// suitsLink sends little on a metered link, since a batch is compressed, and waits for room in the budget.
func (u *Uplink) suitsLink(size, bareSize int) bool {
	known := &u.live.size
	if known.probe.seq != 0 && size > known.limit.Largest() || u.nearLimit(size, &known.limit, &u.link.hangsUp, &u.link.drops) {
		return false
	}
	return size <= bareSize+smallAddition || u.live.answered && !u.o.metered() && size <= u.pieceBytes()
}

// nearLimit keeps a distance from a size that did not get through. Samples differ by a few bytes, and each would try again.
func (u *Uplink) nearLimit(size int, limits ...*flow.Limit) bool {
	return slices.ContainsFunc(limits, func(l *flow.Limit) bool { return size > l.Largest() && !l.Allows(u.now(), size*3/2) })
}

func (s *sampleSize) published(record sent) {
	if record.enlarged && s.probe.seq == 0 && len(record.payload) > s.limit.Largest() {
		s.probe = record
	}
}

// answered takes the answer to a later record for the loss of the probe, since the bridge answers in order.
func (s *sampleSize) answered(now time.Duration, record sent) {
	if s.probe.seq != 0 && record.seq >= s.probe.seq {
		s.endProbe(now, record.seq > s.probe.seq)
	}
	s.limit.Carried(len(record.payload))
}

// disconnected blames a probe that was sent just now: a broker hangs up at once.
func (s *sampleSize) disconnected(now, timeout time.Duration) {
	if s.probe.seq != 0 && now-s.probe.at < timeout {
		s.endProbe(now, true)
	}
	s.probe = sent{}
	s.limit.Forget()
}

func (s *sampleSize) endProbe(now time.Duration, lost bool) {
	if lost {
		s.limit.Lost(now, len(s.probe.payload))
	} else {
		s.limit.Carried(len(s.probe.payload))
	}
	s.probe = sent{}
}

// obstacle says why a batch of this size should not be sent, or returns "".
func (u *Uplink) obstacle(size int) string {
	switch {
	case u.nearLimit(size, &u.link.hangsUp, &u.link.drops):
		return fmt.Sprintf(overPacketLimit, size)
	case u.holdsUpLink(size):
		return fmt.Sprintf(overLinkRate, size)
	}
	return ""
}

// packPartial is for a batch of one record that meets an obstacle. It leaves out the scrapes, and if need be the
// reports, so that the rest is stored. A record with neither stays as it is.
func (u *Uplink) packPartial(records []store.Record, whole batch, payload []byte) (batch, []byte) {
	record := records[slices.IndexFunc(records, func(r store.Record) bool { return mentions(whole.records, r.RunID, r.Seq) })]
	s, _, err := topics.ParseRecord(record.Payload)
	if err != nil || s == nil || len(s.Reports)+len(s.Scrapes) == 0 {
		return whole, payload
	}
	var next batch
	// Every later sample would be kept too, for a report that gets through in parts. So its values are cut, and counted.
	if reports, omitted := s.Reports, s.ReportValuesOmitted; !slices.ContainsFunc(s.Scrapes, hasSeries) && !u.holdsUpLink(whole.packed) {
		for values := topics.MaxReportValues / 2; ; values /= 2 {
			s.Reports, s.ReportValuesOmitted = topics.LimitReportValues(reports, values)
			s.ReportValuesOmitted += omitted
			record.Payload, _ = topics.Encode(*s) // it has just been decoded
			next, payload, _ = u.pack([]store.Record{record})
			if next.packed = len(payload); u.obstacle(next.packed) == "" || values == 0 {
				return next, payload
			}
		}
	}
	for _, kept := range []topics.Programs{{Reports: s.Reports, ReportValuesOmitted: s.ReportValuesOmitted}, {}} {
		s.Programs, s.Partial = kept, true
		record.Payload, _ = topics.Encode(*s) // it has just been decoded
		if next, payload, _ = u.pack([]store.Record{record}); u.obstacle(len(payload)) == "" {
			break
		}
	}
	next.packed, next.obstacle = len(payload), u.obstacle(whole.packed)
	return next, payload
}

func hasSeries(s topics.Scrape) bool { return len(s.Metrics) > 0 }

// holdsUpLink reports whether a batch would keep the heartbeats behind it waiting until the device is nearly stale.
func (u *Uplink) holdsUpLink(size int) bool {
	rate, full := u.link.Rate()
	return full && size > ordinaryBatch && float64(size) > 1.5*rate*u.o.Heartbeat().Seconds()
}
