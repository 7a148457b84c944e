package uplink

import (
	"slices"

	"github.com/outvane/outvane/topics"
)

// This file saves bytes on a metered link. Its batches are encoded by column, and each send interval costs one
// packet and one ack. The packet has a brief heartbeat, and behind it a batch that ends in the whole sample.

// metered tracks which of these savings the bridge supports.
type metered struct {
	// columns is true if the bridge's ack of the last whole sample said that it reads batches in columns.
	columns bool
	// columnsLost is true from the loss of a batch until another is answered. Batches use gzip meanwhile, in case the bridge could not read it.
	columnsLost bool
	// lastBriefSeq is the number of the last brief heartbeat's sample, until an ack has named that sample alone.
	lastBriefSeq uint64
}

func (m metered) useColumns() bool { return m.columns && !m.columnsLost }

func (u *Uplink) setColumns(taken, lost bool) {
	before := u.metered.useColumns()
	u.metered.columns, u.metered.columnsLost = taken, lost
	if before && !u.metered.useColumns() {
		u.backlog.ratio = firstRatio
	}
}

// maySendBrief is true on a metered link on which acks come, and nothing else is in flight. A sample that was asked for is sent whole.
func (u *Uplink) maySendBrief() bool {
	l, b := &u.live, &u.backlog
	return u.metered.useColumns() && u.opts.SendInterval > u.opts.Interval && !u.opts.WholeHeartbeats && l.nextSampleAt != 0 &&
		l.answered && l.sampleAnswered && l.problem == "" &&
		len(b.inFlight) == 0 && u.link.InFlight() == 0 && u.now() >= max(b.notBefore, u.link.batchesAfter) && u.canReadBacklog()
}

// sendBrief publishes a brief heartbeat, and a batch of the records since the last heartbeat. It returns false,
// and publishes nothing, if the link is not metered, older records wait, or the batch is too large.
func (u *Uplink) sendBrief(sample *topics.Sample) bool {
	if !u.maySendBrief() || !u.totalsSendable(sample.Reports) {
		return false
	}
	records := u.recordsThrough(sample.Seq, min(u.backlog.limit, topics.MaxBriefBatchBytes))
	if len(records) < 2 || records[0].RunID != u.runID || records[0].Seq <= u.live.lastSentSampleSeq || records[len(records)-1].Seq != sample.Seq {
		return false
	}
	next, payload, unsendable := u.pack(records)
	next.packed, next.confirmed, next.since = len(payload), true, u.now()
	if len(unsendable) > 0 || next.unpacked > topics.MaxBriefBatchBytes || next.packed > min(u.pieceBytes(), u.backlogBudget()) || u.whyTooLarge(next.packed) != "" {
		return false
	}
	heartbeat, _ := topics.Encode(sample.Briefly()) // the whole of it has been encoded
	if !u.sendLive(topics.KindSample, liveRecord{seq: sample.Seq, payload: heartbeat, brief: true}) {
		return false
	}
	// One piece needs no pacing, and a PUBACK would cost two packets more. If this fails, the wait for the ack runs out.
	if u.publish(u.message(topics.KindBacklog, payload)) {
		u.backlog.inFlight = append(u.backlog.inFlight, &next)
	}
	u.metered.lastBriefSeq, u.live.overdue = sample.Seq, nil
	return true
}

// isAckOfBrief reports whether an ack may be that of a bridge which has been rolled back, and took a brief heartbeat for
// the record. Such an ack names that record alone, comes once, and comes before the ack of any later sample.
func (u *Uplink) isAckOfBrief(ack topics.Ack) bool {
	settled := ack.Stored
	if len(settled) == 0 {
		settled = ack.Rejected
	}
	switch {
	case len(settled) != 1 || settled[0].First != settled[0].Last:
		return false
	case settled[0].RunID != u.runID:
		return u.live.lastAck.IsZero() // this run has sent no batch yet, so it answers an earlier run's message
	case settled[0].First != u.metered.lastBriefSeq:
		return false
	}
	u.metered.lastBriefSeq = 0
	if u.endBriefWait() {
		u.setColumns(false, false)
		u.batchesFailed(nil, nil)
		u.wantLiveSample()
	}
	return true
}

// endBriefWait reports whether a brief heartbeat was waiting for its ack.
func (u *Uplink) endBriefWait() bool {
	before := len(u.live.awaitingAck)
	u.live.awaitingAck = slices.DeleteFunc(u.live.awaitingAck, func(record liveRecord) bool { return record.brief })
	return len(u.live.awaitingAck) < before
}
