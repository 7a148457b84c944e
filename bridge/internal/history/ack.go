package history

import (
	"time"

	"github.com/outvane/outvane/internal/link"
	"github.com/outvane/outvane/topics"
)

const retryAfterSeconds = 2

// note adds one record's verdict to an ack.
func (r *Recorder) note(ack *topics.Ack, stamp topics.Stamp, verdict Verdict) {
	ranges, fate := &ack.Stored, "stored"
	switch verdict.Fate {
	case Rejected:
		ranges, fate = &ack.Rejected, "rejected"
	case Retry:
		ranges, fate, ack.RetryAfterSeconds = &ack.Retry, "retry", retryAfterSeconds
	}
	*ranges = topics.AppendRange(*ranges, stamp.RunID, stamp.Seq)
	if ack.Reason == "" {
		ack.Reason = topics.Clip(verdict.Reason)
	}
	r.o.Metrics.Records.WithLabelValues(fate).Inc()
}

func (r *Recorder) send(device string, ack topics.Ack) {
	ack.Time = r.o.Now().UTC().Truncate(time.Millisecond)
	payload, err := topics.Encode(ack)
	r.mu.Lock()
	out := r.out
	r.mu.Unlock()
	if err == nil && out != nil {
		out.Publish(link.Message{Topic: topics.Topic{Fleet: r.o.Fleet, Device: device, Kind: topics.KindAck}.String(), Payload: payload})
	}
}
