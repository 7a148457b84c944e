package uplink

import (
	"slices"

	"github.com/outvane/outvane/topics"
)

// This file spares a metered link. Its batches are in columns, and a sending is one packet with one ack:
// a brief heartbeat, and behind it a batch that ends in the whole sample.

// metered is the state of that.
type metered struct {
	// columns is what the bridge said with its answer to the last whole sample.
	columns bool
	// columnsLost has gzip used from the loss of a batch until another is answered, in case the bridge could not read it.
	columnsLost bool
	// announced is the record of the last brief heartbeat, until an ack has named it alone.
	announced uint64
}

func (m metered) useColumns() bool { return m.columns && !m.columnsLost }

func (u *Uplink) setColumns(taken, lost bool) {
	before := u.metered.useColumns()
	u.metered.columns, u.metered.columnsLost = taken, lost
	if before && !u.metered.useColumns() {
		u.backlog.ratio = firstRatio
	}
}

// maySendBriefly is true while all goes well. A sample that someone has asked for is sent whole.
func (u *Uplink) maySendBriefly() bool {
	l, b := &u.live, &u.backlog
	return u.metered.useColumns() && u.o.SendInterval > u.o.Interval && !u.o.WholeHeartbeats && l.nextSample != 0 &&
		l.answered && l.sampleAnswered && l.problem == "" &&
		len(b.inFlight) == 0 && u.link.InFlight() == 0 && u.now() >= max(b.notBefore, u.link.historyAfter) && u.canReadBacklog()
}

// sendBriefly sends a heartbeat and all the records since the last, unless older ones wait or the link has no room for them.
func (u *Uplink) sendBriefly(sample *topics.Sample) bool {
	if !u.maySendBriefly() || !u.mayTell(sample.Reports) {
		return false
	}
	records := u.recordsThrough(sample.Seq, min(u.backlog.limit, topics.MaxBriefBatchBytes))
	if len(records) < 2 || records[0].RunID != u.runID || records[0].Seq <= u.live.lastSentSample || records[len(records)-1].Seq != sample.Seq {
		return false
	}
	next, payload, hopeless := u.pack(records)
	next.packed, next.confirmed, next.since = len(payload), true, u.now()
	if len(hopeless) > 0 || next.unpacked > topics.MaxBriefBatchBytes || next.packed > min(u.pieceBytes(), u.historyRoom()) || u.obstacle(next.packed) != "" {
		return false
	}
	heartbeat, _ := topics.Encode(sample.Briefly()) // the whole of it has been encoded
	if !u.sendLive(topics.KindSample, sent{seq: sample.Seq, payload: heartbeat, brief: true}) {
		return false
	}
	// One piece needs no pacing, and a PUBACK would cost two packets more. If this fails, the wait for the ack runs out.
	if u.publish(u.message(topics.KindBacklog, payload)) {
		u.backlog.inFlight = append(u.backlog.inFlight, &next)
	}
	u.metered.announced, u.live.late = sample.Seq, nil
	return true
}

// mistakenAck reports whether an ack may be that of a bridge which has been rolled back, and took a brief heartbeat for
// the record. Such an ack names that record alone, comes once, and comes before the ack of any later sample.
func (u *Uplink) mistakenAck(ack topics.Ack) bool {
	settled := ack.Stored
	if len(settled) == 0 {
		settled = ack.Rejected
	}
	switch {
	case len(settled) != 1 || settled[0].First != settled[0].Last:
		return false
	case settled[0].RunID != u.runID:
		return u.live.lastAck.IsZero() // this run has sent no batch yet, so it answers an earlier run's message
	case settled[0].First != u.metered.announced:
		return false
	}
	u.metered.announced = 0
	if u.endBriefWait() {
		u.setColumns(false, false)
		u.batchesFailed(nil, nil)
		u.wantLiveSample()
	}
	return true
}

// endBriefWait reports whether a brief heartbeat was waiting for its ack.
func (u *Uplink) endBriefWait() bool {
	before := len(u.live.waiting)
	u.live.waiting = slices.DeleteFunc(u.live.waiting, func(record sent) bool { return record.brief })
	return len(u.live.waiting) < before
}
