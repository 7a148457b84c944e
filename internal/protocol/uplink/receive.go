package uplink

import (
	"encoding/json"
	"errors"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/topics"
)

// Received implements [mqtt.Session].
func (u *Uplink) Received(m mqtt.Message) {
	topic, err := topics.Parse(m.Topic)
	// The bridge retains nothing, so a retained message would be someone's mistake, repeated at each connect.
	if err != nil || m.Retained {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	defer u.opts.Wake()
	switch topic.Kind {
	case topics.KindAck:
		err = receive(m.Payload, func(ack topics.Ack) {
			if !u.isAckOfBrief(ack) {
				u.noteProgress(ack)
				u.receiveAck(ack)
			}
		})
	case topics.KindResync:
		err = receive(m.Payload, func(ask topics.Resync) {
			if u.receiveResync(ask); ask.Held != nil {
				u.link.receipt = &topics.Receipt{Digest: topics.DigestOf(m.Payload)}
			}
		})
	case topics.KindAssignment:
		err = u.receiveAssignmentOrPart(m.Payload)
	}
	if err != nil && topic.Kind != u.live.lastRefused {
		u.live.lastRefused = topic.Kind
		u.opts.Log.Warn().Err(err).Str("topic", m.Topic).Msg("refused a message from the bridge")
	}
}

var errOversized = errors.New("it is larger than --max-message-bytes")

func receive[P topics.Payload](payload []byte, handle func(P)) error {
	var p P
	err := json.Unmarshal(payload, &p)
	if err == nil {
		handle(p)
	}
	return err
}

func (u *Uplink) receiveAssignmentOrPart(payload []byte) error {
	l := &u.link
	l.receipt = &topics.Receipt{Digest: topics.DigestOf(payload)}
	var m struct {
		Part *topics.Part `json:"part"`
	}
	if json.Unmarshal(payload, &m) != nil || m.Part == nil {
		return u.receiveAssignment(payload)
	}
	has, whole, err := l.incoming.Add(*m.Part, int64(u.opts.MaxMessageBytes))
	l.receipt.Offset, l.bridgeTakesParts, l.batchesAfter = has, true, 0
	switch {
	case errors.Is(err, flow.ErrTooLarge):
		u.assignments.refuse(m.Part.Digest)
	case err != nil:
	case whole == nil:
		l.batchesAfter = u.now() + l.Timeout()
	case m.Part.Kind == topics.KindResync:
		return receive(whole, u.receiveResync)
	case m.Part.Kind == topics.KindAssignment:
		return u.receiveAssignment(whole)
	}
	return err
}

func (u *Uplink) receiveResync(ask topics.Resync) {
	u.link.bridgeTakesParts, u.link.bridgeKnown = ask.Parts, true
	if !ask.Parts {
		u.dropParts()
	}
	if ask.State {
		u.publish(u.message(topics.KindState, u.statePayload))
	}
	switch {
	case !ask.Reports || u.reportsMayBeIncomplete():
	case ask.Held != nil:
		u.resendDifference(ask)
	default:
		u.resendReports(ask)
	}
	if ask.Assigned {
		u.answerListing()
	}
	if u.opts.HeartbeatPeriod() > slowHeartbeat && ask.State {
		u.wantLiveSample() // a bridge that lacks the state lacks the readings too
	}
}

func (u *Uplink) receiveAck(ack topics.Ack) {
	u.buffer.Ack(ack.Stored)
	if n := u.buffer.Drop(ack.Rejected, topics.DropRejected); n > 0 {
		u.opts.Log.Warn().Int("records", n).Str("reason", input.Clip(ack.Reason)).Msg("the bridge rejected records for good")
	}
	u.refusalAnswered(ack)
	u.liveAnswered(ack)
	u.batchAnswered(ack)
}

// ackOnPuback returns a callback that acks a record as the bridge would have.
func (u *Uplink) ackOnPuback(record liveRecord) func() {
	ack := topics.Ack{Stored: u.rangeOf(record)}
	if record.partial {
		ack = topics.Ack{Partial: u.rangeOf(record)}
	}
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.receiveAck(ack)
		u.opts.Wake()
	}
}

func inRanges(ranges []topics.Range, runID string, seq uint64) bool {
	for _, r := range ranges {
		if r.Contains(runID, seq) {
			return true
		}
	}
	return false
}

// answerFor reports whether an ack names a record, and whether the record is settled: stored or rejected for good, so that the buffer may delete it.
func answerFor(ack topics.Ack, runID string, seq uint64) (answered, settled bool) {
	settled = inRanges(ack.Stored, runID, seq) || inRanges(ack.Rejected, runID, seq)
	return settled || inRanges(ack.Retry, runID, seq) || inRanges(ack.Partial, runID, seq), settled
}
