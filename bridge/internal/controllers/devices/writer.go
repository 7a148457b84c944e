// Package devices keeps an EdgeDevice for each device in the fleet view.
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

// Cache holds the EdgeDevices of every fleet.
type Cache = kube.Cache[*v1alpha1.EdgeDevice]

// Writer has two queues, so that a change of condition never waits behind the
// refreshes of usage, which share the client's budget.
type Writer struct {
	client  *kube.Client
	fleet   *fleet.Fleet
	cache   *Cache
	events  *kube.Events
	changes *kube.Queue[string]
	refresh *kube.Queue[string]
	// pendingEvents wait here until their device has an object to be about.
	pendingEvents pendingEvents
	enrolments    enrolments
	// verifyEarly names a device whose time is to be moved on before its step is over.
	verifyEarly atomic.Pointer[string]
}

// NewWriter returns a writer, and makes the cache tell the fleet whom to expect.
func NewWriter(client *kube.Client, view *fleet.Fleet, cache *Cache, events *kube.Events) *Writer {
	w := &Writer{client: client, fleet: view, cache: cache, events: events}
	w.changes = kube.NewQueue(client, "devices", 250*time.Millisecond, w.writeChange)
	w.refresh = kube.NewQueue(client, "device_usage", 2*time.Second, w.writeRefresh)
	view.Watch(fleet.Watcher{Device: w.changes.Add, Usage: w.refresh.Add})
	cache.OnChange(w.objectChanged)
	return w
}

func (w *Writer) objectChanged(old, current *v1alpha1.EdgeDevice) {
	if old != nil && w.client.Owns(old) && (current == nil || current.UID != old.UID || !w.client.Owns(current)) {
		w.fleet.Forget(old.Name)
	}
	if current == nil || !w.client.Owns(current) {
		if old != nil && (current == nil || !maps.Equal(old.Labels, current.Labels)) {
			w.changes.Add(old.Name) // another fleet may have let go of a name that a device here waits for
		}
		return
	}
	defer w.changes.Add(current.Name)
	defer w.refresh.Add(current.Name) // a sample may have come before the object did
	liveness := Liveness(&current.Status)
	if liveness == fleet.Pending {
		return // made ahead of its device, which is not lost before it has ever connected
	}
	if liveness == fleet.Live {
		liveness = fleet.Pending
	}
	var heartbeat time.Duration
	if period := current.Status.HeartbeatPeriod; period != nil {
		heartbeat = period.Duration
	}
	w.fleet.Expect(current.Name, heartbeat, liveness)
}

// Run writes until ctx ends. The cache must have synced.
func (w *Writer) Run(ctx context.Context) {
	w.restoreFleet()
	var queues sync.WaitGroup
	queues.Go(func() { w.keepVerified(ctx) })
	queues.Go(func() { w.changes.Run(ctx, 4) })
	queues.Go(func() { w.refresh.Run(ctx, 1) })
	queues.Wait()
}

func (w *Writer) writeChange(ctx context.Context, name string) error {
	d, known := w.fleet.Device(name)
	if !known {
		w.pendingEvents.take(name)
		if made := w.cache.Get(name); made == nil || !w.client.Owns(made) {
			return nil
		}
		d.Name = name // its object was made ahead of it
	}
	object, err := w.ensureObject(ctx, d)
	if object == nil || err != nil {
		return err
	}
	w.emitPending(object)
	status := withState(&object.Status, d, time.Now())
	if equality.Semantic.DeepEqual(status, &object.Status) {
		return nil
	}
	return w.write(ctx, object, status, d)
}

func (w *Writer) writeRefresh(ctx context.Context, name string) error {
	if object, _ := w.dueForRefresh(name); object == nil {
		return nil
	}
	if err := w.client.Budget.Wait(ctx); err != nil {
		return err
	}
	if object, d := w.dueForRefresh(name); object != nil {
		// The new time vouches for the whole status.
		return w.write(ctx, object, withState(&object.Status, d, time.Now()), d)
	}
	return nil
}

// dueForRefresh returns a device's object if its usage has changed or its time is to move on, and else nil.
func (w *Writer) dueForRefresh(name string) (*v1alpha1.EdgeDevice, fleet.Device) {
	d, _ := w.fleet.Device(name)
	object := w.cache.Get(name)
	if object == nil || !w.client.Owns(object) || len(object.Status.Conditions) == 0 {
		return nil, d
	}
	old := &object.Status
	status := *old
	setUsage(&status, d)
	if w.timeIsDue(object, d) || !equality.Semantic.DeepEqual(&status, old) {
		return object, d
	}
	return nil, d
}

// write lets usage and the time ride along for free.
func (w *Writer) write(ctx context.Context, object *v1alpha1.EdgeDevice, status *v1alpha1.EdgeDeviceStatus, d fleet.Device) error {
	setUsage(status, d)
	status.ObservedGeneration, status.LastVerifiedTime = object.Generation, Timestamp(Verified(w.fleet, status, d))
	updated := *object
	updated.Status = *status
	if _, err := w.client.Devices().UpdateStatus(ctx, &updated, metav1.UpdateOptions{}); err != nil {
		return kube.IgnoreGone(err)
	}
	w.emitLiveness(object, status)
	return nil
}
