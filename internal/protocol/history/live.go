package history

import (
	"context"
	"fmt"
	"time"

	"github.com/outvane/outvane/topics"
)

// A device dates a record anew if it is out by more than [topics.MaxClockSkew].
// A live one is taken only well within that, so that none is stored under two
// times. Its time in flight hides a clock that is ahead, so that side is narrower.
const maxLiveLead = topics.MaxClockSkew / 2

// InTime reports whether a live record that arrives now is dated well enough to be stored.
func InTime(stamp topics.Stamp, now time.Time) bool {
	age := now.Sub(stamp.Time)
	return -maxLiveLead <= age && age <= topics.MaxLiveAge+stamp.Delay()
}

// Live takes a record that was published as it was made.
func (r *Recorder) Live(record Record) {
	h := heard{record, r.o.Now()}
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

func (r *Recorder) answerLive(h heard, result Result) {
	ack, stamp := ackFor(result), h.Stamp()
	*rangesOf(&ack, result.Outcome) = topics.AppendRange(nil, stamp.RunID, stamp.Seq)
	ack.Columns = h.Sample != nil && h.Sample.LinkBytesToday != nil // its link is metered
	r.count(result)
	r.send(h.Device, ack)
	r.o.Metrics.AckSeconds.Observe(r.o.Now().Sub(h.at).Seconds())
}
