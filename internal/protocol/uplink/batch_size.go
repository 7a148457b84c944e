package uplink

import (
	"fmt"
	"slices"

	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// This file deals with a batch that is too large for the broker or the link, although it has only one record.

// anyLinkBatchBytes is the size up to which a batch is sent however slow the link is.
const anyLinkBatchBytes = 4000

// whyTooLarge says why a batch of this size should not be sent, or returns "".
func (u *Uplink) whyTooLarge(size int) string {
	switch {
	case u.nearLimit(size, &u.link.disconnectLimit, &u.link.dropLimit):
		return fmt.Sprintf(overPacketLimit, size)
	case u.delaysHeartbeats(size):
		return fmt.Sprintf(overLinkRate, size)
	}
	return ""
}

// packPartial packs a record that is too large for a batch of its own. It leaves out the scrapes, and if need be the
// reports, so that the rest is stored. A record with neither stays as it is.
func (u *Uplink) packPartial(records []store.Record, whole batch, payload []byte) (batch, []byte) {
	record := records[slices.IndexFunc(records, func(r store.Record) bool { return inRanges(whole.records, r.RunID, r.Seq) })]
	s, _, err := topics.ParseRecord(record.Payload)
	if err != nil || s == nil || len(s.Reports)+len(s.Scrapes) == 0 {
		return whole, payload
	}
	var next batch
	// A large report gets through in parts, but would make every later sample too large as well. So the
	// sample is not deferred: it loses some of the report's values, and counts them as omitted.
	if reports, omitted := s.Reports, s.ReportValuesOmitted; !slices.ContainsFunc(s.Scrapes, hasSeries) && !u.delaysHeartbeats(whole.packed) {
		for values := topics.MaxReportValues / 2; ; values /= 2 {
			s.Reports, s.ReportValuesOmitted = topics.LimitReportValues(reports, values)
			s.ReportValuesOmitted += omitted
			record.Payload, _ = topics.Encode(*s) // it has just been decoded
			next, payload, _ = u.pack([]store.Record{record})
			if next.packed = len(payload); u.whyTooLarge(next.packed) == "" || values == 0 {
				return next, payload
			}
		}
	}
	for _, kept := range []topics.Programs{{Reports: s.Reports, ReportValuesOmitted: s.ReportValuesOmitted}, {}} {
		s.Programs, s.Partial = kept, true
		record.Payload, _ = topics.Encode(*s) // it has just been decoded
		if next, payload, _ = u.pack([]store.Record{record}); u.whyTooLarge(len(payload)) == "" {
			break
		}
	}
	next.packed, next.partialReason = len(payload), u.whyTooLarge(whole.packed)
	return next, payload
}

func hasSeries(s topics.Scrape) bool { return len(s.Metrics) > 0 }

// delaysHeartbeats reports whether a batch would keep the heartbeats behind it waiting until the device is nearly stale.
func (u *Uplink) delaysHeartbeats(size int) bool {
	rate, full := u.link.Rate()
	return full && size > anyLinkBatchBytes && float64(size) > 1.5*rate*u.opts.HeartbeatPeriod().Seconds()
}
