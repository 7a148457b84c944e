// Package aclcheck finds out whether a broker enforces its ACL, by publishing what no
// client may. mosquitto 2.0 enforces none after a reload that cannot read the file, and
// otherwise looks normal.
package aclcheck

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// forbidden returns a message that harms nobody if it gets through: it is empty, is not
// retained, and names no device. The bridge, the operator and viewers may read its topic.
func forbidden(fleet, sender string) mqtt.Message {
	return mqtt.Message{Topic: strings.TrimSuffix(topics.Probe(fleet), "bridge/probe") + "devices/_forbidden/" + sender}
}

// The ways in which [Try] fails after logging in.
var (
	ErrNotEnforced = errors.New("the broker passes on a message that no client may publish, so it enforces no ACL, or a wrong one")
	ErrHungUp      = errors.New("the broker hung up at a message that no client may publish, which is how some brokers refuse one")
)

// Fix says what to do about [ErrNotEnforced].
const Fix = "see its log, make sure that it can read its acl_file and has open files to spare, and reload it"

// deliveryWait is for a broker that confirms a message before it passes it on.
const deliveryWait = time.Second

// Try logs in, and returns nil if the broker refuses the forbidden message.
func Try(ctx context.Context, broker mqtt.Broker, fleet string) error {
	m, passed := forbidden(fleet, "tool"), make(chan struct{}, 1)
	conn, err := mqtt.Dial(ctx, mqtt.Options{
		Broker: broker, ClientID: mqtt.TemporaryClientID(), Subscribe: []string{m.Topic}, KeepAlive: time.Minute, QueueBytes: 1 << 10,
	}, nil, func(mqtt.Message) {
		select {
		case passed <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute+2*conn.RoundTrip())
	defer cancel()
	// A broker also confirms what it drops. By the second confirmation, it has passed on the first message or never will.
	for range 2 {
		if err := conn.Deliver(ctx, m); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return ErrHungUp
		}
	}
	select {
	case <-passed:
	case <-time.After(deliveryWait):
		if len(passed) == 0 {
			return nil
		}
	}
	return ErrNotEnforced
}
