package bridge

import (
	"context"
	"time"

	"github.com/outvane/outvane/bridge/internal/brokers"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// runMQTT keeps the bridge connected and subscribed to its devices' topics until ctx ends. The term is the [mqtt.Session].
// With one broker, brokerSet.Run hands it straight to [mqtt.Run]. There are more only while devices move to a new broker.
func (t *term) runMQTT(ctx context.Context, brokerSet *brokers.Set) {
	cfg := t.bridge.settings
	brokerSet.Run(ctx, mqtt.Options{
		Broker: cfg.broker, ClientID: "outvane-bridge_" + cfg.fleet, Subscribe: append(topics.FromDevices(cfg.fleet), topics.Probe(cfg.fleet)),
		KeepAlive: 15 * time.Second, MaxBackoff: 3 * time.Second, QueueBytes: 64 << 20, BorrowPayloads: true, Log: t.bridge.log,
	}, t)
}

// Connected implements [mqtt.Session].
func (t *term) Connected(out mqtt.Publisher) {
	t.connected.Store(true)
	t.connectedAt = time.Now()
	t.trustAuthority()
	t.Fleet.Connected(out)
	t.aclCheck.Connected(out)
}

// Received hands each message from the broker to the [fleet.Fleet].
func (t *term) Received(m mqtt.Message) {
	if t.aclCheck.Received(m) { // the bridge's own test of the broker's ACL
		return
	}
	t.Fleet.Received(m)
	t.knownDevices.Received(m) // it learns from retained states which devices exist, also those that are offline now
	// outvane retire removes a device from the fleet. With Kubernetes, it is forgotten when its EdgeDevice is deleted. Without, this message is the only sign.
	if name, retired := retiredDevice(m); retired && t.bridge.client == nil {
		t.Forget(name)
	}
}

// retiredDevice recognizes the message with which outvane retire clears a device's retained presence. A
// presence that is merely absent is no such evidence, since a broker can lose what it retains.
func retiredDevice(m mqtt.Message) (name string, retired bool) {
	if len(m.Payload) > 0 {
		return "", false
	}
	topic, err := topics.Parse(m.Topic)
	return topic.Device, err == nil && topic.Kind == topics.KindPresence
}

// A new leader has the same client id, so it throws this bridge off the broker again and
// again within seconds. These limits tell that from a broker that restarts now and then.
const (
	maxEvictions   = 3
	evictionWithin = 10 * time.Second
)

// Disconnected implements [mqtt.Session]. A leader that cannot see the Lease learns of its successor here.
func (t *term) Disconnected(err error) {
	t.Fleet.Disconnected(err)
	t.aclCheck.Disconnected(time.Now())
	if !t.connected.Swap(false) || t.bridge.elector == nil {
		return
	}
	t.evictions++
	if t.bridge.elector.LeaseReachable() || time.Since(t.connectedAt) > evictionWithin {
		t.evictions = 0
	}
	if t.evictions >= maxEvictions {
		t.bridge.log.Warn().Msg("standing down: the lease cannot be renewed, and another bridge seems to have taken over")
		t.resign()
	}
}
