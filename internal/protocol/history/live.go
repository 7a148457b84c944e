package history

import (
	"context"

	"github.com/outvane/outvane/topics"
)

// A device dates a record anew if it is out by more than [topics.MaxClockSkew].
// A live one is taken only well within that, so that none is stored under two
// times. Its time in flight hides a clock that is ahead, so that side is narrower.
const (
	maxLiveAge  = topics.MaxClockSkew * 8 / 10
	maxLiveLead = topics.MaxClockSkew / 2
)

// Live takes a record that was published as it was made.
func (r *Recorder) Live(record Record) {
	h := heard{record, r.o.Now()}
	r.noteEvent(record)
	switch age := h.at.Sub(record.Stamp().Time); {
	case age > maxLiveAge || age < -maxLiveLead:
		r.answerLive(h, Result{Reason: "the record's time is far from the bridge's, and will be corrected"})
	case r.o.Sink == nil:
		r.answerLive(h, Result{Outcome: Stored})
	case !r.enqueueLive(h):
		r.answerLive(h, Result{Reason: "the history sink is slow"})
	}
}

func (r *Recorder) enqueueLive(h heard) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.liveWaiting[h.Device] >= liveQueuePerDevice {
		return false
	}
	select {
	case r.live <- h:
		r.liveWaiting[h.Device]++
		return true
	default:
		return false
	}
}

// storeLive stores first together with whatever waits behind it.
func (r *Recorder) storeLive(ctx context.Context, first heard) {
	waiting := []heard{first}
	for len(waiting) < liveBatch && len(r.live) > 0 {
		waiting = append(waiting, <-r.live)
	}
	r.o.Metrics.QueueDepth.WithLabelValues("live").Set(float64(len(r.live)))
	records := make([]Record, len(waiting))
	r.mu.Lock()
	for i, h := range waiting {
		records[i] = h.Record
		if r.liveWaiting[h.Device]--; r.liveWaiting[h.Device] == 0 {
			delete(r.liveWaiting, h.Device)
		}
	}
	r.mu.Unlock()
	for i, verdict := range r.store(ctx, records) {
		r.answerLive(waiting[i], verdict)
	}
}

func (r *Recorder) answerLive(h heard, verdict Result) {
	var reply reply
	r.note(&reply, h.Stamp(), verdict)
	r.send(h.Device, reply.acks[0])
	r.o.Metrics.AckSeconds.Observe(r.o.Now().Sub(h.at).Seconds())
}
