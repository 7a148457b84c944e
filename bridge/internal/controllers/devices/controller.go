// Package devices keeps an EdgeDevice for each device of the fleet.
package devices

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// Controller writes the EdgeDevices. Refreshes of usage, which [kube.Client.Budget]
// rate-limits, have a queue of their own, so that a change of condition never waits behind them.
type Controller struct {
	client *kube.Client
	fleet  *fleet.Fleet
	cache  *Cache
	events *kube.Events
	queues
	refresh *kube.Queue[string]
	// pendingEvents wait here until their EdgeDevice exists.
	pendingEvents pendingEvents
	enrolments    enrolments
	// verifyEarly names a device whose lastVerifiedTime is to be refreshed sooner than [verifyStep].
	verifyEarly atomic.Pointer[string]
}

// minRefreshGap is the least time between two refreshes of one device.
const minRefreshGap = 2 * time.Second

// New returns a controller, which tells the fleet to expect each device in the cache.
func New(client *kube.Client, f *fleet.Fleet, cache *Cache, events *kube.Events) *Controller {
	c := &Controller{client: client, fleet: f, cache: cache, events: events}
	c.makeQueues()
	c.refresh = kube.NewQueue(client, "device_usage", minRefreshGap, c.writeRefresh)
	f.Watch(fleet.Watcher{Device: c.changed, Usage: c.refresh.Add})
	cache.OnChange(c.objectChanged)
	return c
}

func (c *Controller) objectChanged(old, current *v1alpha1.EdgeDevice) {
	if old != nil && c.client.Owns(old) && (current == nil || current.UID != old.UID || !c.client.Owns(current)) {
		c.fleet.Forget(old.Name)
	}
	if current == nil || !c.client.Owns(current) {
		if old != nil && (current == nil || !maps.Equal(old.Labels, current.Labels)) {
			c.changed(old.Name) // another fleet may have let go of a name that a device here waits for
		}
		return
	}
	defer c.changed(current.Name)
	defer c.refresh.Add(current.Name) // a sample may have come before the object did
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
	running.Go(func() { c.refresh.Run(ctx, 1) })
	running.Wait()
}

func (c *Controller) writeChange(ctx context.Context, name string) error {
	d, known := c.fleet.Device(name)
	if !known {
		c.pendingEvents.take(name)
		if made := c.cache.Get(name); made == nil || !c.client.Owns(made) {
			return nil
		}
		d.Name = name // its object was made ahead of it
	}
	object, err := c.ensureObject(ctx, d)
	if object == nil || err != nil {
		return err
	}
	c.emitPending(object)
	status := withState(&object.Status, d, time.Now())
	if equality.Semantic.DeepEqual(status, &object.Status) {
		return nil
	}
	return c.write(ctx, object, status, d)
}

func (c *Controller) writeRefresh(ctx context.Context, name string) error {
	if object, _ := c.dueForRefresh(name); object == nil {
		return nil
	}
	if err := c.client.Budget.Wait(ctx); err != nil {
		return err
	}
	if object, d := c.dueForRefresh(name); object != nil {
		// A new lastVerifiedTime covers the whole status, so the rest must be current too.
		return c.write(ctx, object, withState(&object.Status, d, time.Now()), d)
	}
	return nil
}

// dueForRefresh returns a device's object if its usage has changed or its lastVerifiedTime is due, and otherwise nil.
func (c *Controller) dueForRefresh(name string) (*v1alpha1.EdgeDevice, fleet.Device) {
	d, _ := c.fleet.Device(name)
	object := c.cache.Get(name)
	if object == nil || !c.client.Owns(object) || len(object.Status.Conditions) == 0 {
		return nil, d
	}
	old := &object.Status
	status := *old
	setUsage(&status, d)
	if c.verificationDue(object, d) || !equality.Semantic.DeepEqual(&status, old) {
		return object, d
	}
	return nil, d
}

// write updates the status. It refreshes usage and lastVerifiedTime too, since that costs no further write.
func (c *Controller) write(ctx context.Context, object *v1alpha1.EdgeDevice, status *v1alpha1.EdgeDeviceStatus, d fleet.Device) error {
	setUsage(status, d)
	status.ObservedGeneration, status.LastVerifiedTime = object.Generation, Timestamp(Verified(c.fleet, status, d))
	updated := *object
	updated.Status = *status
	if _, err := c.client.Devices().UpdateStatus(ctx, &updated, metav1.UpdateOptions{}); err != nil {
		return kube.IgnoreGone(err)
	}
	c.emitLiveness(object, status)
	return nil
}
