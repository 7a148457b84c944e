package uplink

import (
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

const (
	// These sizes are before compression.
	firstBatchBytes = 32 << 10
	maxBatchBytes   = 512 << 10
	smallBatchBytes = 4 << 10
	// firstRatio is a cautious guess at how well records compress.
	firstRatio = 8
	// roundTripPerBatch keeps a device on a quick link, which gains nothing by more, to one batch at a time.
	roundTripPerBatch = 50 * time.Millisecond
	// singleRecordTries is how often one record alone must fail before it is deferred.
	singleRecordTries = 5
	maxBackoff        = 2 * time.Minute
	// maxBusyDoublings bounds how far a device stretches the wait that a busy bridge asks for.
	maxBusyDoublings = 4
)

const (
	overMessageLimit = "a record is over the agent's --max-message-bytes"
	overPacketLimit  = "the broker does not carry a record of %d bytes: raise its packet limit"
	overLinkRate     = "a record of %d bytes would hold up the heartbeats on this link: scrape fewer series, or lengthen --interval"
)

// backlog sends, in batches, what was not acked live. The link's window sets their
// size and pace. The bridge's acks set how many may be unanswered.
type backlog struct {
	open           bool // a live record has just been stored, and there may be more to send
	notBefore      time.Duration
	inFlight       []*batch // unanswered, oldest first
	limit          int      // on a batch's size. It doubles when one is stored, and halves when one is lost.
	ratio          float64  // of the last batch's sizes before and after compression
	stored         int      // batches stored in a row; it starts at 1
	failures       int      // in a row
	busyAnswers    int      // in a row
	singleFailures int      // failures in a row of a batch of one
	lastReason     string

	refused refused
}

func newBacklog() backlog { return backlog{limit: firstBatchBytes, ratio: firstRatio, stored: 1} }

type batch struct {
	records          []topics.Range
	count            int
	unpacked, packed int
	confirmed        bool          // by the broker
	since            time.Duration // when the broker confirmed it, or the bridge answered the batch before it
	trial            bool          // of refused records
	// partialReason, if set, says why its one record is partial. The whole is deferred once that is stored.
	partialReason string
}

func (b *batch) endsIn(ranges []topics.Range) bool {
	last := b.records[len(b.records)-1]
	return inRanges(ranges, last.RunID, last.Last)
}

// unconfirmed returns the largest batch that the broker has not confirmed, or nil.
func (b *backlog) unconfirmed() (largest *batch) {
	for _, sent := range b.inFlight {
		if !sent.confirmed && (largest == nil || sent.packed > largest.packed) {
			largest = sent
		}
	}
	return largest
}

// untilOverdue is for a batch that has crossed the link. Until then the window keeps its time.
func (u *Uplink) untilOverdue() time.Duration {
	if sent := u.backlog.inFlight; len(sent) > 0 && sent[0].confirmed {
		return sent[0].since + u.link.Timeout() - u.now()
	}
	return never
}

func (u *Uplink) expireBatches() {
	if u.untilOverdue() <= 0 {
		lost := u.backlog.inFlight[0]
		u.batchesFailed(lost, &u.link.dropLimit)
		u.noteLoss(&u.link.dropLimit, lost.packed)
	}
}

// untilBacklog returns how long it is until time alone could let the backlog go on.
func (u *Uplink) untilBacklog() time.Duration {
	if left := max(u.backlog.notBefore, u.link.batchesAfter) - u.now(); u.backlog.open && left > 0 {
		return min(left, u.untilOverdue())
	}
	return u.untilOverdue()
}

func (u *Uplink) mayBatch() bool {
	b, most := &u.backlog, 1
	if u.link.bridgeTakesParts || u.opts.BrokerDelivery {
		most = min(1+b.stored, 1+int(u.link.BaseRoundTrip()/roundTripPerBatch), topics.MaxBatches)
	}
	return b.open && len(b.inFlight) < most && u.now() >= max(b.notBefore, u.link.batchesAfter) && u.canReadBacklog()
}

// sendBatch sends the next batch. It also returns true if it only found records to drop or to defer.
func (u *Uplink) sendBatch() bool {
	if !u.mayBatch() {
		return false
	}
	b := &u.backlog
	records, trial := u.nextBatch()
	if len(records) == 0 {
		b.open = len(b.inFlight) > 0 // if it closes, the next live ack opens it again
		return false
	}
	next, payload, unsendable := u.pack(records)
	u.dropUnsendable(unsendable)
	if next.count == 0 {
		return true
	}
	next.trial, next.packed = trial, len(payload)
	if !trial {
		b.ratio = float64(next.unpacked) / float64(next.packed)
	}
	switch overOwnLimit, tooSlow := next.packed > u.opts.MaxMessageBytes, u.delaysHeartbeats(next.packed); {
	case (overOwnLimit || tooSlow) && trial:
		b.refused.unanswered = true
	case overOwnLimit && next.count == 1:
		u.deferRefused(next.records, overMessageLimit)
	case next.count == 1 && !trial && u.whyTooLarge(next.packed) != "":
		next, payload = u.packPartial(records, next, payload)
		return u.publishBatch(&next, payload)
	case (overOwnLimit || tooSlow || !u.brokerAllows(next.packed)) && next.count > 1 && !trial:
		b.limit = next.unpacked / 2
	default:
		return u.publishBatch(&next, payload)
	}
	return true
}

func (u *Uplink) publishBatch(next *batch, payload []byte) bool {
	u.backlog.open = u.publishPaced(topics.KindBacklog, payload, func() {
		next.confirmed, next.since = true, u.now()
		if u.opts.BrokerDelivery && next.partialReason != "" {
			u.receiveAck(topics.Ack{Partial: next.records})
		} else if u.opts.BrokerDelivery {
			u.receiveAck(topics.Ack{Stored: next.records})
		}
	})
	if u.backlog.open {
		u.link.Sent(u.now(), payload)
		u.backlog.inFlight = append(u.backlog.inFlight, next)
		u.link.reportBytes, u.live.overdue = 0, nil // an ack of those may now be the batch's
	}
	return u.backlog.open
}

// nextBatch returns the oldest records or, with none left, those of a trial.
func (u *Uplink) nextBatch() (records []store.Record, trial bool) {
	b := &u.backlog
	if u.buffer.Counts().Pending == 0 {
		u.forgetOtherBoots()
		return nil, false
	}
	room := u.backlogBudget() - u.link.InFlight()
	if room <= 0 {
		return nil, false
	}
	records = u.nextRecords(min(b.limit, int(float64(u.pieceBytes())*b.ratio), room))
	if len(records) > 0 || len(b.inFlight) > 0 {
		return records, false
	}
	return u.trialRecords(), true
}

// nextRecords leaves out those that wait for the next send interval. Otherwise a long round trip would have each go in a batch of its own.
func (u *Uplink) nextRecords(limit int) []store.Record {
	if u.opts.SendInterval > u.opts.Interval {
		return u.recordsThrough(u.live.lastSentSeq, limit)
	}
	return u.recordsThrough(u.seq, limit)
}

// recordsThrough returns the oldest records that are neither deferred nor awaiting an ack, up to one of this run and to the limit.
func (u *Uplink) recordsThrough(last uint64, limit int) (records []store.Record) {
	type id struct {
		runID string
		seq   uint64
	}
	awaited := map[id]bool{}
	for _, record := range u.live.awaitingAck {
		awaited[id{u.runID, record.seq}] = true
	}
	for _, sent := range u.backlog.inFlight {
		for _, r := range sent.records {
			for seq := r.First; seq <= r.Last; seq++ {
				awaited[id{r.RunID, seq}] = true
			}
		}
	}
	size := 0
	for record := range u.buffer.Pending() {
		if awaited[id{record.RunID, record.Seq}] || u.awaitsSave(record) {
			continue
		}
		if record.RunID == u.runID && record.Seq > last {
			break
		}
		if size += len(record.Payload) + 1; size > limit && len(records) > 0 {
			break
		}
		records = append(records, record)
	}
	return records
}

func (u *Uplink) dropUnsendable(unsendable map[topics.DropReason][]topics.Range) {
	for reason, records := range unsendable {
		if n := u.buffer.Drop(records, reason); n > 0 {
			u.opts.Log.Warn().Int("records", n).Str("reason", string(reason)).Msg("dropped records from the backlog")
			u.reviewRefused()
			u.requestCommit()
		}
	}
}

// answeredBy returns the batch whose last record an ack names, or nil.
func (b *backlog) answeredBy(ack topics.Ack) *batch {
	for _, sent := range b.inFlight {
		if sent.endsIn(ack.Stored) || sent.endsIn(ack.Rejected) || sent.endsIn(ack.Retry) || sent.endsIn(ack.Partial) {
			return sent
		}
	}
	return nil
}

func (u *Uplink) batchAnswered(ack topics.Ack) {
	b := &u.backlog
	retryAfter := time.Duration(min(ack.RetryAfterSeconds, maxBackoff.Seconds()) * float64(time.Second))
	if len(b.inFlight) > 0 && ack.RetryAfterSeconds > 0 && len(ack.Stored)+len(ack.Rejected)+len(ack.Retry) == 0 {
		// A busy bridge does not say which batch it has turned away. That has still cost the link, and in a storm most are.
		b.inFlight, b.stored, b.singleFailures = nil, 0, 0
		b.open = u.endBriefWait() || b.open
		b.notBefore = u.now() + u.jitter(2*min(retryAfter<<b.busyAnswers, maxBackoff))
		b.busyAnswers = min(b.busyAnswers+1, maxBusyDoublings)
		return
	}
	done := b.answeredBy(ack)
	if done == nil {
		return
	}
	if b.inFlight[0] == done && len(b.inFlight) > 1 {
		b.inFlight[1].since = u.now() // it has waited its turn at the bridge
	}
	b.inFlight, b.singleFailures = slices.DeleteFunc(b.inFlight, func(sent *batch) bool { return sent == done }), 0
	b.refused.unanswered = b.refused.unanswered && !done.trial
	u.setColumns(u.metered.columns, false)
	// A late ack of the last record alone does not show that the broker carried the batch.
	if whole, _ := answerFor(ack, done.records[0].RunID, done.records[0].First); whole {
		u.noteCarried(done.packed)
	}
	// Removals wait for the commit interval or the end of the drain, when a new file is cheaper than deleting.
	u.disk.urgent = u.disk.urgent || u.buffer.Counts().Pending <= uint64(len(u.live.awaitingAck))

	if done.partialReason != "" && done.endsIn(ack.Partial) {
		u.deferRefused(done.records, done.partialReason)
		ack.Partial = nil
	}
	if len(ack.Retry)+len(ack.Partial) == 0 || ack.Refused.Defers() {
		b.failures, b.busyAnswers, b.lastReason = 0, 0, ""
		if b.stored++; 2*done.unpacked > b.limit {
			b.limit = min(2*max(b.limit, done.unpacked), maxBatchBytes)
		}
		return
	}
	u.backOff(retryAfter)
	if reason := input.Clip(ack.Reason); reason != b.lastReason && len(ack.Retry) > 0 {
		b.lastReason = reason
		u.opts.Log.Warn().Str("cause", reason).Msg("the bridge cannot store the backlog yet")
	}
}

// batchesFailed gives up the batches in flight, until the next live ack. If one of them may have met a limit, the next is half its size.
func (u *Uplink) batchesFailed(suspect *batch, limit *flow.Limit) {
	b := &u.backlog
	if len(b.inFlight) == 0 {
		return
	}
	b.inFlight, b.open, b.stored = nil, false, 0
	if suspect == nil {
		return
	}
	// Size is to blame only if nothing so large has got through.
	tooLarge := suspect.packed > limit.LargestCarried()
	if suspect.trial {
		b.refused.unanswered = true
		if tooLarge && suspect.count == 1 {
			u.postponeTrialLongest()
		}
		return
	}
	b.limit = suspect.unpacked / 2
	u.setColumns(u.metered.columns, true)
	u.backOff(0)
	if suspect.count > 1 {
		return
	}
	if b.singleFailures++; b.singleFailures >= singleRecordTries && tooLarge {
		b.singleFailures, b.failures = 0, 0 // the records behind it are not to blame
		u.deferRefused(suspect.records, fmt.Sprintf(overPacketLimit, suspect.packed))
		u.postponeTrialLongest()
	} else if b.singleFailures == singleRecordTries {
		u.opts.Log.Warn().Msg("live records are acked, but the backlog is not: check that the broker's ACL covers the backlog topic")
	}
}

func (u *Uplink) backOff(atLeast time.Duration) {
	b := &u.backlog
	b.stored, b.failures = 0, min(b.failures+1, 12)
	b.notBefore = u.now() + max(atLeast, u.jitter(min(100*time.Millisecond<<b.failures, maxBackoff)))
}
