package stack

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// Tap is one more client of the broker, which remembers all that it hears. It does not reconnect.
type Tap struct {
	stack *Stack
	conn  *mqtt.Conn

	mu    sync.Mutex
	heard []mqtt.Message
}

// Tap connects to the broker, and subscribes to the filters given.
func (s *Stack) Tap(filters ...string) *Tap {
	s.T.Helper()
	return s.TapAs(mqtt.Broker{URL: s.Broker.URL}, filters...)
}

// TapAs is [Stack.Tap] with a login.
func (s *Stack) TapAs(broker mqtt.Broker, filters ...string) *Tap {
	s.T.Helper()
	tap := &Tap{stack: s}
	options := mqtt.Options{Broker: broker, ClientID: "tap-" + rand.Text(), Subscribe: filters, KeepAlive: time.Minute, QueueBytes: 256 << 20}
	conn, err := mqtt.Dial(context.Background(), options, nil, func(m mqtt.Message) {
		tap.mu.Lock()
		defer tap.mu.Unlock()
		tap.heard = append(tap.heard, m)
	})
	if err != nil {
		s.T.Fatalf("connecting to the broker: %v", err)
	}
	s.T.Cleanup(conn.Close)
	tap.conn = conn
	return tap
}

// Topic returns one topic of a device in this fleet.
func (s *Stack) Topic(device string, kind topics.Kind) string {
	return topics.Topic{Fleet: s.Fleet, Device: device, Kind: kind}.String()
}

// Messages returns what has come so far.
func (t *Tap) Messages() []mqtt.Message {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.heard)
}

// Payloads returns what has come so far on one topic of a device.
func (t *Tap) Payloads(device string, kind topics.Kind) (payloads [][]byte) {
	topic := t.stack.Topic(device, kind)
	for _, m := range t.Messages() {
		if m.Topic == topic {
			payloads = append(payloads, m.Payload)
		}
	}
	return payloads
}

// Publish sends a message, and waits until the broker has it.
func (t *Tap) Publish(topic string, payload []byte) {
	t.stack.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), sandbox.Timeout)
	defer cancel()
	if err := t.conn.Deliver(ctx, mqtt.Message{Topic: topic, Payload: payload}); err != nil {
		t.stack.T.Fatalf("publishing to %s: %v", topic, err)
	}
}

// Send is [Tap.Publish] without the wait.
func (t *Tap) Send(topic string, payload []byte) {
	t.conn.Publish(mqtt.Message{Topic: topic, Payload: payload})
}
