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
	defer u.o.Wake()
	switch topic.Kind {
	case topics.KindAck:
		err = receive(m.Payload, func(ack topics.Ack) {
			if !u.mistakenAck(ack) {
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
		u.o.Log.Warn().Err(err).Str("topic", m.Topic).Msg("refused a message from the bridge")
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
	has, whole, err := l.incoming.Add(*m.Part, int64(u.o.MaxMessageBytes))
	l.receipt.Offset, l.bridgeTakesParts, l.historyAfter = has, true, 0
	switch {
	case errors.Is(err, flow.ErrTooLarge):
		u.assignments.refuse(m.Part.Digest)
	case err != nil:
	case whole == nil:
		l.historyAfter = u.now() + l.Timeout()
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
	case !ask.Reports || u.reportsUnknown():
	case ask.Held != nil:
		u.resendDifference(ask)
	default:
		u.resendReports(ask)
	}
	if ask.Assigned {
		u.answerListing()
	}
	if u.o.Heartbeat() > slowHeartbeat && ask.State {
		u.wantLiveSample() // a bridge that lacks the state lacks the readings too
	}
}

func (u *Uplink) receiveAck(ack topics.Ack) {
	u.store.Ack(ack.Stored)
	if n := u.store.Drop(ack.Rejected, topics.DropRejected); n > 0 {
		u.o.Log.Warn().Int("records", n).Str("reason", input.Clip(ack.Reason)).Msg("the bridge rejected records for good")
	}
	u.refusalAnswered(ack)
	u.liveAnswered(ack)
	u.batchAnswered(ack)
}

// ackOnPuback makes the broker's PUBACK count as the ack, if no bridge will send one.
func (u *Uplink) ackOnPuback(m mqtt.Message, ack topics.Ack) mqtt.Message {
	if u.o.BrokerDelivery {
		m.Confirmed = func() {
			u.mu.Lock()
			defer u.mu.Unlock()
			u.receiveAck(ack)
			u.o.Wake()
		}
	}
	return m
}

func mentions(ranges []topics.Range, runID string, seq uint64) bool {
	for _, r := range ranges {
		if r.Contains(runID, seq) {
			return true
		}
	}
	return false
}

// answerFor reports whether an ack speaks of a record, and whether the record may go.
func answerFor(ack topics.Ack, runID string, seq uint64) (answered, settled bool) {
	settled = mentions(ack.Stored, runID, seq) || mentions(ack.Rejected, runID, seq)
	return settled || mentions(ack.Retry, runID, seq) || mentions(ack.Partial, runID, seq), settled
}
