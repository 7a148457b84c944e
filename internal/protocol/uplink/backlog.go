package uplink

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// A batch starts small, so that it does not starve the heartbeat on a slow
// link, and doubles while acks come quickly. Sizes are before compression.
const (
	firstBatchBytes = 32 << 10
	maxBatchBytes   = 512 << 10
	// smallBatchBytes is the size below which a slow ack shows latency, and not a narrow link.
	smallBatchBytes = 4 << 10
	// soloTries is how often one record alone must fail before it is deferred.
	soloTries  = 5
	maxBackoff = 2 * time.Minute
	// maxBusyDoublings bounds how far a device stretches the wait that a busy bridge asks for.
	maxBusyDoublings = 4
)

const (
	overMessageLimit = "a record is over the agent's --max-message-bytes"
	overPacketLimit  = "the broker does not carry a record of %d bytes: raise its packet limit"
)

// backlog sends what was not acked live, one batch at a time.
type backlog struct {
	open       bool // a live record has just been stored, and there may be more to send
	notBefore  time.Duration
	inFlight   *batch
	limit      int
	failures   int // in a row
	turnedAway int // by a busy bridge, in a row
	solo       int // failures in a row of a batch of one
	// After each failure, more quick acks are needed before the limit grows again.
	quick, quickNeeded int
	largestCarried     int // the largest payload that was ever answered
	lastReason         string

	refused refused
}

func newBacklog() backlog { return backlog{limit: firstBatchBytes, quickNeeded: 1} }

type batch struct {
	records          []topics.Range
	count            int
	unpacked, packed int
	at               time.Duration
	trial            bool // of refused records
}

func (b *batch) endsIn(ranges []topics.Range) bool {
	last := b.records[len(b.records)-1]
	return mentions(ranges, last.RunID, last.Last)
}

func (u *Uplink) tickBacklog() time.Duration {
	b := &u.backlog
	if b.inFlight != nil {
		if left := b.inFlight.at + u.ackTimeout() - u.now(); left > 0 {
			return left
		}
		u.batchFailed()
	}
	if !b.open || !u.canReadBacklog() {
		return never
	}
	if left := b.notBefore - u.now(); left > 0 {
		return left
	}
	if u.sendBatch(); b.inFlight == nil && b.open {
		return 0 // it found only records to drop
	}
	return u.ackTimeout()
}

func (u *Uplink) sendBatch() {
	if u.store.Accounts().Pending == 0 {
		u.backlog.open = false
		u.forgetOtherBoots()
		return
	}
	room := u.historyRoom()
	if room == 0 {
		u.backlog.open = false // the next live ack asks again
		return
	}
	records := u.nextRecords(min(u.backlog.limit, room))
	trial := len(records) == 0
	if trial {
		records = u.trialRecords()
	}
	if len(records) == 0 {
		u.backlog.open = false
		return
	}
	next, payload, hopeless := u.pack(records)
	next.trial = trial
	for _, reason := range []topics.DropReason{topics.DropClock, topics.DropDamaged} {
		if n := u.store.Drop(hopeless[reason], reason); n > 0 {
			u.o.Log.Warn().Int("records", n).Str("reason", string(reason)).Msg("dropped records from the backlog")
			u.reviewRefused()
			u.requestCommit()
		}
	}
	if next.count == 0 {
		u.backlog.open = len(hopeless) > 0
		return
	}
	next.packed, next.at = len(payload), u.now()
	if len(payload) > u.o.MaxMessageBytes {
		switch {
		case trial:
			u.backlog.refused.unanswered = true
		case next.count > 1:
			u.backlog.limit = next.unpacked / 2
		default:
			u.keepRefused(next.records, overMessageLimit)
		}
		return
	}
	if u.backlog.open = u.publish(u.confirmable(u.message(topics.KindBacklog, payload), next.records)); u.backlog.open {
		u.backlog.inFlight = &next
	}
}

// nextRecords returns the oldest records that are neither deferred nor awaiting a live ack, up to the limit.
func (u *Uplink) nextRecords(limit int) (records []store.Record) {
	size := 0
	for record := range u.store.Pending() {
		if u.awaitsSave(record) || record.RunID == u.runID && slices.ContainsFunc(u.live.waiting, func(s sent) bool { return s.seq == record.Seq }) {
			continue
		}
		if size += len(record.Payload) + 1; size > limit && len(records) > 0 {
			break
		}
		records = append(records, record)
	}
	return records
}

// pack makes a batch of records, but for those that can never be sent.
func (u *Uplink) pack(records []store.Record) (next batch, payload []byte, hopeless map[topics.DropReason][]topics.Range) {
	var packed bytes.Buffer // it takes every write
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&packed)
	hopeless = map[topics.DropReason][]topics.Range{}
	for _, record := range records {
		line, drop := u.dated(record.Payload)
		if drop != "" {
			hopeless[drop] = topics.AppendRange(hopeless[drop], record.RunID, record.Seq)
			continue
		}
		n, _ := writer.Write(append(line, '\n'))
		next.records = topics.AppendRange(next.records, record.RunID, record.Seq)
		next.count, next.unpacked = next.count+1, next.unpacked+n
	}
	_ = writer.Close()
	return next, packed.Bytes(), hopeless
}

// A compressor takes most of a megabyte. The pool lets go of it after the drain.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func (u *Uplink) batchAnswered(ack topics.Ack) {
	b := &u.backlog
	if b.inFlight == nil {
		return
	}
	last := b.inFlight.records[len(b.inFlight.records)-1]
	answered, _ := verdictOn(ack, last.RunID, last.Last)
	busy := ack.RetryAfterSeconds > 0 && len(ack.Stored)+len(ack.Rejected)+len(ack.Retry) == 0
	if !answered && !busy {
		return
	}
	done := b.inFlight
	b.inFlight, b.solo = nil, 0
	b.refused.unanswered = b.refused.unanswered && !done.trial
	// A late ack of the last record alone does not show that the broker carried the batch.
	if whole, _ := verdictOn(ack, done.records[0].RunID, done.records[0].First); whole && answered {
		b.largestCarried = max(b.largestCarried, done.packed)
	}
	// Removals wait for the commit interval or the end of the drain, when a new file is cheaper than deleting.
	u.disk.urgent = u.disk.urgent || u.store.Accounts().Pending <= uint64(len(u.live.waiting))

	retryAfter := time.Duration(min(ack.RetryAfterSeconds, maxBackoff.Seconds()) * float64(time.Second))
	switch {
	case busy:
		// A batch that is turned away has still cost the link, and in a storm most are.
		b.notBefore = u.now() + u.jitter(2*min(retryAfter<<b.turnedAway, maxBackoff))
		b.turnedAway = min(b.turnedAway+1, maxBusyDoublings)
	case len(ack.Retry) > 0 && !ack.Refused.Defers():
		u.backOff(retryAfter)
		if reason := input.Clip(ack.Reason); reason != b.lastReason {
			b.lastReason = reason
			u.o.Log.Warn().Str("cause", reason).Msg("the bridge cannot store the backlog yet")
		}
	default:
		b.failures, b.turnedAway, b.lastReason = 0, 0, ""
		b.resize(done, u.now()-done.at, u.o.Heartbeat())
	}
}

// resize keeps the time that a batch holds up the link well under a heartbeat.
func (b *backlog) resize(done *batch, took, heartbeat time.Duration) {
	switch room := min(max(heartbeat, time.Second), 10*time.Second); {
	case took > room:
		b.limit = max(b.limit/2, smallBatchBytes)
	case (took < room/3 || b.limit < smallBatchBytes) && 2*done.unpacked > b.limit:
		if b.quick++; b.quick >= b.quickNeeded {
			b.quick, b.limit = 0, min(2*max(b.limit, done.unpacked), maxBatchBytes)
		}
	}
}

// batchFailed halves the batch, since a broker drops one that is too large without a word.
func (u *Uplink) batchFailed() {
	b := &u.backlog
	failed := b.inFlight
	if failed == nil {
		return
	}
	b.inFlight, b.open = nil, false
	// Size is to blame only if nothing so large has ever got through.
	tooLarge := failed.packed > b.largestCarried
	if failed.trial {
		b.refused.unanswered = true
		if tooLarge && failed.count == 1 {
			u.tryRarely()
		}
		return
	}
	b.limit, b.quick = failed.unpacked/2, 0
	if tooLarge {
		b.quickNeeded = min(2*b.quickNeeded, 64)
	}
	u.backOff(0)
	if failed.count > 1 {
		return
	}
	if b.solo++; b.solo >= soloTries && tooLarge {
		b.solo, b.failures = 0, 0 // the records behind it are not to blame
		u.keepRefused(failed.records, fmt.Sprintf(overPacketLimit, failed.packed))
		u.tryRarely()
	} else if b.solo == soloTries {
		u.o.Log.Warn().Msg("live records are acked, but the backlog is not: check that the broker's ACL covers the backlog topic")
	}
}

func (u *Uplink) backOff(atLeast time.Duration) {
	b := &u.backlog
	b.failures = min(b.failures+1, 12)
	b.notBefore = u.now() + max(atLeast, u.jitter(min(100*time.Millisecond<<b.failures, maxBackoff)))
}
