package brokers

import (
	"encoding/json"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

const resendAfter = 30 * time.Second

// moveSender sends the operator's order to each device, until its state says that it has it. The device then retries by itself.
type moveSender struct {
	fleet    string
	sequence int64
	payload  []byte
	// lacking says when each device that lacks the order is next sent it.
	lacking map[string]time.Time
}

func newMoveSender(fleet string, order topics.Move) *moveSender {
	payload, _ := json.Marshal(order) // it holds only text and whole numbers
	return &moveSender{fleet: fleet, sequence: order.Sequence, payload: payload, lacking: map[string]time.Time{}}
}

// noteState trusts a retained state only where it calls for an order, since a broker that the device has left has an old one.
func (o *moveSender) noteState(device string, m mqtt.Message) {
	var state struct {
		Broker topics.BrokerState `json:"broker"`
	}
	_, noted := o.lacking[device]
	switch err := json.Unmarshal(m.Payload, &state); {
	case err == nil && state.Broker.URL != "" && state.Broker.Move < o.sequence:
		if !noted {
			o.lacking[device] = time.Time{}
		}
	case !m.Retained:
		delete(o.lacking, device)
	}
}

func (o *moveSender) send(device string, out mqtt.Publisher, now time.Time) {
	if due, lacks := o.lacking[device]; lacks && !now.Before(due) {
		o.lacking[device] = now.Add(resendAfter)
		out.Publish(mqtt.Message{Topic: topics.MoveTopic(o.fleet, device), Payload: o.payload})
	}
}
