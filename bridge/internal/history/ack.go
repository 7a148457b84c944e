package history

import (
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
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
		ack.Reason = input.Clip(verdict.Reason)
	}
	r.o.Metrics.Records.WithLabelValues(fate).Inc()
}

// split cuts an ack into parts no larger than the batch, which the broker has
// shown that it carries. A thinned backlog needs a range for each record, and a
// broker may hang up on the bridge for a packet that is too large.
func split(ack topics.Ack, batchBytes int) (parts []topics.Ack) {
	const rangeBytes = 96
	most := max(4, batchBytes/rangeBytes)
	if n := len(ack.Stored) + len(ack.Rejected) + len(ack.Retry); 0 < n && n <= most {
		return []topics.Ack{ack}
	}
	for ranges := range slices.Chunk(ack.Rejected, most) {
		parts = append(parts, topics.Ack{Rejected: ranges, Reason: ack.Reason})
	}
	for ranges := range slices.Chunk(ack.Stored, most) {
		parts = append(parts, topics.Ack{Stored: ranges})
	}
	for ranges := range slices.Chunk(ack.Retry, most) {
		parts = append(parts, topics.Ack{Retry: ranges, Reason: ack.Reason, RetryAfterSeconds: ack.RetryAfterSeconds})
	}
	return parts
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
