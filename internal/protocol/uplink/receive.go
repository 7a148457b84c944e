package uplink

import (
	"encoding/json"
	"errors"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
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
		err = receive(m.Payload, u.receiveAck)
	case topics.KindResync:
		err = receive(m.Payload, u.receiveResync)
	case topics.KindAssignment:
		err = u.receiveAssignment(m.Payload)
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

func (u *Uplink) receiveResync(ask topics.Resync) {
	if ask.State {
		u.publish(u.message(topics.KindState, u.statePayload))
	}
	if ask.Reports && !u.reportsUnknown() {
		u.resendReports()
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

// confirmable makes the broker's PUBACK count as the ack, if no bridge will send one.
func (u *Uplink) confirmable(m mqtt.Message, records []topics.Range) mqtt.Message {
	if u.o.BrokerDelivery {
		m.Confirmed = func() {
			u.mu.Lock()
			defer u.mu.Unlock()
			u.receiveAck(topics.Ack{Stored: records})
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

// verdictOn reports whether an ack speaks of a record, and whether the record may go.
func verdictOn(ack topics.Ack, runID string, seq uint64) (answered, settled bool) {
	settled = mentions(ack.Stored, runID, seq) || mentions(ack.Rejected, runID, seq)
	return settled || mentions(ack.Retry, runID, seq), settled
}
