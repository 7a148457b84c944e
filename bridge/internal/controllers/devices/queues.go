package devices

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// urgency chooses a device's queue. Each queue has workers of its own, since the
// first writes of a large fleet take many minutes, and no fault may wait behind them.
// Every device counts as new again after the bridge was cut off, since all return at once.
type urgency int

const (
	change     urgency = iota // of a device that already has a status
	newFault                  // the first writes of a device that is at fault
	newHealthy                // those of any other
)

var queueSettings = [...]struct {
	name    string
	workers int
}{change: {"devices", 4}, newFault: {"new_device_faults", 2}, newHealthy: {"new_devices", 4}}

const (
	changePause = 250 * time.Millisecond
	// maxLag is the [fleet.Fleet.Lag] past which the bridge has better use for its cores than new devices.
	maxLag = 300 * time.Millisecond
	// maxYield is the longest that one new device waits for other work, so that nothing stops them all for good.
	maxYield  = time.Second
	yieldStep = 20 * time.Millisecond
)

type queues struct {
	byUrgency [len(queueSettings)]*kube.Queue[string]
	// urgent counts the writes under way that are not newHealthy.
	urgent atomic.Int32
}

func (c *Controller) makeQueues() {
	for u, settings := range queueSettings {
		c.byUrgency[u] = kube.NewQueue(c.client, settings.name, changePause, func(ctx context.Context, name string) error {
			return c.reconcile(ctx, urgency(u), name)
		})
	}
}

// queueChange queues a device. The fleet may be locked, so a worker works out the urgency later.
func (c *Controller) queueChange(name string) { c.byUrgency[change].Add(name) }

// reconcile writes a device's change, or passes the device on if it belongs in another queue.
func (c *Controller) reconcile(ctx context.Context, queue urgency, name string) error {
	if due := c.urgencyOf(name); due != queue {
		c.byUrgency[due].Add(name)
		return nil
	}
	if queue == newHealthy {
		c.yield(ctx)
	} else {
		c.urgent.Add(1)
		defer c.urgent.Add(-1)
	}
	return c.writeChange(ctx, name)
}

func (c *Controller) urgencyOf(name string) urgency {
	object := c.cache.Get(name)
	if object != nil {
		if shown := Liveness(&object.Status); shown != fleet.Pending && shown != fleet.Unreachable {
			return change
		}
	}
	switch d, _ := c.fleet.Device(name); {
	case object == nil && d.State == nil: // there is nothing to write
		return change
	case atFault(d):
		return newFault
	}
	return newHealthy
}

// atFault leaves out a bridge that is cut off, which would put every device ahead of the real faults.
func atFault(d fleet.Device) bool {
	return d.Liveness.Offline() || d.Duplicate || d.StateOutdated ||
		d.State != nil && slices.ContainsFunc(d.State.Conditions, func(c topics.Condition) bool { return !c.Healthy() })
}

// yield waits while faults are being written, or the bridge is behind with its devices' messages.
func (c *Controller) yield(ctx context.Context) {
	for start := time.Now(); time.Since(start) < maxYield && (c.urgent.Load() > 0 || c.fleet.Lag() > maxLag); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(yieldStep):
		}
	}
}
