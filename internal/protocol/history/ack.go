package history

import (
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

const (
	retryAfterSeconds = 2
	// refusedRetrySeconds is for agents that do not know [topics.Ack.Refused], and send the same batch again.
	refusedRetrySeconds = 120
)

// A reply gathers the results for the records of one batch.
type reply struct {
	acks []topics.Ack // one for each outcome and kind of refusal
	last topics.Stamp // of the batch's last record
}

// addResult adds one record's result to a reply.
func (r *Recorder) addResult(reply *reply, stamp topics.Stamp, result Result) {
	i := slices.IndexFunc(reply.acks, func(a topics.Ack) bool {
		return a.Refused == result.Refused && len(*rangesOf(&a, result.Outcome)) > 0
	})
	if i < 0 {
		i, reply.acks = len(reply.acks), append(reply.acks, ackFor(result))
	}
	ranges := rangesOf(&reply.acks[i], result.Outcome)
	*ranges = topics.AppendRange(*ranges, stamp.RunID, stamp.Seq)
	r.count(result)
}

// ackFor returns an ack that has yet to name its records.
func ackFor(result Result) topics.Ack {
	ack := topics.Ack{Refused: result.Refused, Reason: input.Clip(result.Reason)}
	if result.Refused.Defers() {
		ack.RetryAfterSeconds = refusedRetrySeconds
	} else if result.Outcome == Retry {
		ack.RetryAfterSeconds = retryAfterSeconds
	}
	return ack
}

func (r *Recorder) count(result Result) {
	outcome := [...]string{Retry: "retry", Stored: "stored", Rejected: "rejected", Partial: "partial"}[result.Outcome]
	if result.Refused != "" {
		outcome = "refused"
	} else if result.Outcome == Stored && r.o.Sink == nil {
		outcome = "discarded"
	}
	r.o.Metrics.Records.WithLabelValues(outcome).Inc()
}

func rangesOf(ack *topics.Ack, outcome Outcome) *[]topics.Range {
	return [...]*[]topics.Range{Retry: &ack.Retry, Stored: &ack.Stored, Rejected: &ack.Rejected, Partial: &ack.Partial}[outcome]
}

// split cuts a reply into acks no larger than the batch, a size that the broker is known
// to carry. A thinned backlog needs a range for each record, and a broker may
// disconnect the bridge for a packet that is too large.
func (reply reply) split(batchBytes int) (parts []topics.Ack) {
	const rangeBytes = 96
	var closing []topics.Ack // sent last, since the device sends its next batch as soon as its last record is answered
	for _, ack := range reply.acks {
		maxRanges := max(4, (batchBytes-len(ack.Reason))/rangeBytes)
		for _, outcome := range []Outcome{Stored, Rejected, Retry, Partial} {
			for ranges := range slices.Chunk(*rangesOf(&ack, outcome), maxRanges) {
				part := ack
				*rangesOf(&part, outcome) = ranges
				if slices.ContainsFunc(ranges, func(r topics.Range) bool { return r.Contains(reply.last.RunID, reply.last.Seq) }) {
					closing = append(closing, part)
				} else {
					parts = append(parts, part)
				}
			}
		}
	}
	return append(parts, closing...)
}

func (r *Recorder) send(device string, ack topics.Ack) {
	ack.Time = r.o.Now().UTC().Truncate(time.Millisecond)
	payload, err := topics.Encode(ack)
	r.mu.Lock()
	out := r.out
	r.mu.Unlock()
	if err == nil && out != nil {
		out.Publish(mqtt.Message{Topic: topics.Topic{Fleet: r.o.Fleet, Device: device, Kind: topics.KindAck}.String(), Payload: payload})
	}
}
