package mqtt

import (
	"crypto/rand"
	"time"

	"github.com/outvane/outvane/topics"
)

// ForDevice returns the options of a device's link.
func ForDevice(broker Broker, fleet, device string, heartbeat time.Duration) Options {
	return Options{
		Broker:    broker,
		ClientID:  "outvane_" + fleet + "_" + device,
		Subscribe: []string{topics.ToDevice(fleet, device)},
		// Longer than the heartbeat, so that a working link needs no pings.
		KeepAlive: min(max(3*heartbeat, minAnnouncedKeepAlive), 10*time.Minute),
		Heartbeat: heartbeat,
		// Within the grace that the bridge gives a device after an outage of the broker.
		MaxBackoff: min(max(2*heartbeat, 2*time.Second), 5*time.Minute),
		QueueBytes: 1 << 20,
	}
}

// TemporaryClientID returns a client id that evicts nobody, for a tool. Some brokers take no more than its 23 characters.
func TemporaryClientID() string { return "outvane-" + rand.Text()[:15] }
