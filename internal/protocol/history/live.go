package history

import (
	"context"
	"fmt"
	"time"

	"github.com/outvane/outvane/topics"
)

// A device corrects a record's time if that is off by more than [topics.MaxClockSkew]. A live record
// is accepted only well within that limit, so that none is stored under two times. The bound for
// a clock that is ahead is the tighter one, since the time in flight hides part of the error.
const maxLiveLead = topics.MaxClockSkew / 2

// InTime reports whether the time of a live record that arrives now is close enough to now for it to be stored.
func InTime(stamp topics.Stamp, now time.Time) bool {
	age := now.Sub(stamp.Time)
	return -maxLiveLead <= age && age <= topics.MaxLiveAge+stamp.Delay()
}

// Live takes a record that was published as it was made.
func (r *Recorder) Live(record Record) {
	h := liveRecord{record, r.o.Now()}
	r.noteEvent(record)
	switch age := h.at.Sub(record.Stamp().Time); {
	case !InTime(record.Stamp(), h.at):
		r.answerLive(h, Result{Reason: fmt.Sprintf("when it arrived, the record's time was %.1f s from the bridge's, so it must come again in a batch", age.Abs().Seconds())})
	case r.o.Sink == nil:
		r.answerLive(h, Result{Outcome: Stored})
	case !r.live.add(h):
		r.answerLive(h, Result{Reason: "too many records wait for the history store"})
	}
}

// storeLive stores batches for as long as the queue gives any.
func (r *Recorder) storeLive(ctx context.Context) {
	for ctx.Err() == nil {
		batch, left := r.live.take()
		r.o.Metrics.QueueDepth.WithLabelValues("live").Set(float64(left))
		if batch == nil {
			return
		}
		records := make([]Record, len(batch))
		for i, h := range batch {
			records[i] = h.Record
		}
		for i, result := range r.store(ctx, records) {
			r.answerLive(batch[i], result)
		}
		r.live.done(batch)
	}
}

func (r *Recorder) answerLive(h liveRecord, result Result) {
	ack, stamp := ackFor(result), h.Stamp()
	*rangesOf(&ack, result.Outcome) = topics.AppendRange(nil, stamp.RunID, stamp.Seq)
	ack.Columns = h.Sample != nil && h.Sample.LinkBytesToday != nil // its link is metered
	r.count(result)
	r.send(h.Device, ack)
	r.o.Metrics.AckSeconds.Observe(r.o.Now().Sub(h.at).Seconds())
}
