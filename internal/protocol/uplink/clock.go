package uplink

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// Clock is a device's two clocks.
type Clock interface {
	// Now may be years out, and may jump.
	Now() time.Time
	// Monotonic is the time since boot, and never jumps.
	Monotonic() time.Duration
}

// An anchor is the true time at which a boot began, learned from acks. With it,
// any record of that boot can be dated, whatever the wall clock said.
const (
	anchorPrefix = "anchor/"
	// anchorSlack keeps the anchor, and so every record's time, from moving with each ack.
	anchorSlack = 2 * time.Second
	// slowLinkAfter is how long acks must stay too slow to tell the time before they are taken anyway.
	slowLinkAfter = time.Minute
)

// maxJitter is how much earlier a sample may be dated than its readings were complete.
const maxJitter = 50 * time.Millisecond

// updateAnchor takes the bridge's time from the ack of a record. It reports whether the anchor moved.
func (u *Uplink) updateAnchor(bridge time.Time, sentAt time.Duration) bool {
	if !plausibleTime(bridge) {
		return false
	}
	// An ack that was held up could be wrong by as much, and would misdate the whole backlog.
	if u.now()-sentAt <= 2*anchorSlack+u.brokerRoundTrip() {
		u.live.lastQuickAck = u.now()
	} else if sentAt-u.live.lastQuickAck < slowLinkAfter {
		return false
	}
	// The bridge read its clock at some moment between the sending and now.
	earliest, latest := bridge.Add(-u.now()), bridge.Add(-sentAt)
	anchor, known := u.anchors[u.bootID()]
	if known && !anchor.Before(earliest.Add(-anchorSlack)) && !anchor.After(latest.Add(anchorSlack)) {
		return false
	}
	// Queues on the way up and the sink make most of a long round trip.
	anchor = earliest.Add(min(latest.Sub(earliest)/2, max(anchorSlack, u.oneWay())))
	// Over a long link the device's own clock, if it fits, is the better guess.
	if own := u.opts.Clock.Now().Add(-u.now()); u.oneWay() > anchorSlack && own.After(earliest) && own.Before(latest) {
		anchor = own
	}
	u.putAnchor(u.bootID(), anchor)
	u.disk.anchorCommit = u.requestCommit()
	return true
}

func (u *Uplink) putAnchor(bootID string, anchor time.Time) {
	anchor = anchor.UTC().Truncate(time.Millisecond)
	u.anchors[bootID] = anchor
	u.buffer.Put(anchorPrefix+bootID, []byte(anchor.Format(time.RFC3339Nano)))
}

// plausibleTime also rules out the years near 9999, past which no record could be encoded.
func plausibleTime(bridge time.Time) bool { return input.PlausibleTime(bridge) && bridge.Year() < 9000 }

// timesAreFinal reports whether the backlog's times need no more correction. A broker's ack tells no time.
func (u *Uplink) timesAreFinal(ack topics.Ack) bool {
	_, known := u.anchors[u.bootID()]
	return known || !plausibleTime(ack.Time)
}

// ClockOffset returns how far the wall clock is ahead of the bridge's, or nil if that is unknown.
func (u *Uplink) ClockOffset() *time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	anchor, known := u.anchors[u.bootID()]
	if !known {
		return nil
	}
	return new(u.opts.Clock.Now().Sub(anchor.Add(u.now())))
}

// TimeAt dates a moment of this boot as a record would be, and reports whether the bridge's time is known.
func (u *Uplink) TimeAt(sinceBoot time.Duration) (_ time.Time, known bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	anchor, known := u.anchors[u.bootID()]
	if own := u.opts.Clock.Now().Add(-u.now()); !known || own.Sub(anchor).Abs() <= topics.MaxClockSkew/4 {
		anchor = own
	}
	return anchor.Add(sinceBoot).UTC(), known
}

func (u *Uplink) nextStamp() topics.Stamp {
	u.watchClock()
	s := topics.Stamp{
		RunID: u.runID, Seq: u.seq + 1, Time: u.opts.Clock.Now().UTC().Truncate(time.Millisecond),
		BootID: u.bootID(), MonotonicMillis: u.now().Milliseconds(),
	}
	// Well within the limit, so that neither the bridge nor a later resend sees cause to date it anew.
	truth, known := u.trueTime(s)
	if known && truth.Sub(s.Time).Abs() > topics.MaxClockSkew/4 {
		s.Time = truth
	}
	if known {
		s.DelayMillis = u.liveDelay().Milliseconds()
	}
	return s
}

// nextSampleStamp keeps samples apart on both clocks, since history has room for one reading a millisecond.
// It dates one that is barely late at its due time, since history stores an even step in a bit, and any other in two bytes.
func (u *Uplink) nextSampleStamp() topics.Stamp {
	s, last := u.nextStamp(), u.live.lastSampleStamp
	if last.Seq > 0 {
		s.MonotonicMillis = max(s.MonotonicMillis, last.MonotonicMillis+1)
	}
	if due := last.Time.Add(u.opts.Interval).Truncate(time.Millisecond); s.Time.After(due) && s.Time.Sub(due) <= min(u.opts.Interval/10, maxJitter) {
		s.Time = due
	}
	if behind := last.Time.Sub(s.Time); behind >= 0 && behind < time.Second {
		s.Time = last.Time.Add(time.Millisecond)
	}
	u.live.lastSampleStamp = s
	return s
}

func (u *Uplink) trueTime(s topics.Stamp) (time.Time, bool) {
	anchor, known := u.anchors[s.BootID]
	return anchor.Add(millis(s.MonotonicMillis)), known
}

// stampOf cuts a record off after the last field of its stamp. Parsing the rest would be a third of a drain's work.
func stampOf(payload []byte) []byte {
	_, number, _ := bytes.Cut(payload, []byte(`,"monotonicMillis":`))
	_, rest, found := bytes.Cut(number, []byte(","))
	if !found {
		return payload
	}
	return slices.Concat(payload[:len(payload)-len(rest)-1], []byte("}"))
}

func parseStamp(payload []byte) (s topics.Stamp, ok bool) {
	err := json.Unmarshal(stampOf(payload), &s)
	return s, err == nil && s.Validate() == nil
}

// dated returns a record with its true or its estimated time, or why it must be dropped.
func (u *Uplink) dated(payload []byte) ([]byte, topics.DropReason) {
	s, ok := parseStamp(payload)
	if !ok {
		return nil, topics.DropDamaged
	}
	truth, known := u.trueTime(s)
	estimated := u.boots.byID[s.BootID].Estimated
	if !known || !estimated && truth.Sub(s.Time).Abs() <= topics.MaxClockSkew {
		return payload, "" // with no anchor there is no bridge, and nothing to compare the clock with
	}
	field := `"time":"` + truth.Format(time.RFC3339Nano) + `"`
	if estimated {
		field += `,"timeEstimated":true`
	}
	// The stamp comes first, and editing the text keeps the fields that another release wrote.
	return bytes.Replace(payload, []byte(`"time":"`+s.Time.Format(time.RFC3339Nano)+`"`), []byte(field), 1), ""
}
