// Package devices keeps an EdgeDevice for each device of the fleet.
package devices

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// Controller writes the EdgeDevices. A change of a device's state or liveness is written at once. A refresh, which is due only
// because usage, buffer or lastVerifiedTime is out of date, is rate-limited. So refreshes have their own queue, and no change waits behind them.
type Controller struct {
	client       *kube.Client
	fleet        *fleet.Fleet
	cache        *Cache
	events       *kube.Events
	queues       // of changes
	refreshQueue *kube.Queue[string]
	// pendingEvents wait here until their EdgeDevice exists.
	pendingEvents pendingEvents
	// enrolments verifies the labels that are signed into devices' certificates.
	enrolments enrolments
	// verifyEarly names a device whose lastVerifiedTime is to be refreshed sooner than [verifyStep].
	verifyEarly atomic.Pointer[string]
}

// New returns a controller that watches the fleet, and the cache of EdgeDevices.
func New(client *kube.Client, f *fleet.Fleet, cache *Cache, events *kube.Events) *Controller {
	c := &Controller{client: client, fleet: f, cache: cache, events: events}
	c.makeQueues()
	c.refreshQueue = kube.NewQueue(client, "device_usage", minRefreshGap, c.writeRefresh)
	f.Watch(fleet.Watcher{Device: c.queueChange, Sample: c.refreshQueue.Add})
	cache.OnChange(c.objectChanged)
	return c
}

// objectChanged follows each change of an EdgeDevice in the cluster. It tells the fleet which devices to expect.
func (c *Controller) objectChanged(old, current *v1alpha1.EdgeDevice) {
	if old != nil && c.client.Owns(old) && (current == nil || current.UID != old.UID || !c.client.Owns(current)) {
		c.fleet.Forget(old.Name)
	}
	if current == nil || !c.client.Owns(current) {
		if old != nil && (current == nil || !maps.Equal(old.Labels, current.Labels)) {
			c.queueChange(old.Name) // another fleet may have let go of a name that a device here waits for
		}
		return
	}
	defer c.queueChange(current.Name)
	defer c.refreshQueue.Add(current.Name) // a sample may have come before the object did
	liveness := Liveness(&current.Status)
	if liveness == fleet.Pending {
		return // the object was created in advance, and a device that has never connected is not lost
	}
	if liveness == fleet.Online {
		liveness = fleet.Pending
	}
	var heartbeat time.Duration
	if period := current.Status.HeartbeatPeriod; period != nil {
		heartbeat = period.Duration
	}
	c.fleet.Expect(current.Name, heartbeat, liveness)
}

// Run writes until ctx ends. The cache must have synced.
func (c *Controller) Run(ctx context.Context) {
	c.restoreFleet()
	var running sync.WaitGroup
	running.Go(func() { c.keepVerified(ctx) })
	for u, queue := range c.byUrgency {
		running.Go(func() { queue.Run(ctx, queueSettings[u].workers) })
	}
	running.Go(func() { c.refreshQueue.Run(ctx, 1) })
	running.Wait()
}

// writeChange creates a device's EdgeDevice if need be, and writes its status if that has changed.
func (c *Controller) writeChange(ctx context.Context, name string) error {
	d, known := c.fleet.Device(name)
	if !known {
		c.pendingEvents.take(name)
		if object := c.cache.Get(name); object == nil || !c.client.Owns(object) {
			return nil
		}
		d.Name = name // someone has created the EdgeDevice before the device has ever connected
	}
	object, err := c.ensureObject(ctx, d)
	if object == nil || err != nil {
		return err
	}
	c.emitPendingEvents(object)
	status := currentStatus(&object.Status, d, time.Now())
	if equality.Semantic.DeepEqual(status, &object.Status) {
		return nil
	}
	return c.writeStatus(ctx, object, status, d)
}
