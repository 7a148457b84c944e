// Package objects sends Kubernetes objects to the devices that they are assigned
// to, and writes what those devices report back into their status.
package objects

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

const (
	// writePause follows each reconcile of an object or a Job result, and so bounds its writes.
	writePause = 250 * time.Millisecond
	// refreshPause follows each write that waited for the budget.
	refreshPause = time.Second
	workers      = 4
)

// Options configure a [Controller].
type Options struct {
	Client *kube.Client
	Fleet  *fleet.Fleet
	// Devices holds every fleet's devices. The caller runs both Devices and Events.
	Devices *kube.Cache[*v1alpha1.EdgeDevice]
	Events  *kube.Events
	Rules   []rules.Rule
	Limits  Limits
}

// Controller assigns and aggregates the objects of one fleet.
type Controller struct {
	o                 Options
	kinds             map[string]*kind // by [topics.ObjectRef.Kind]
	assignments       *assignments
	assignmentRecords *assignmentCache
	leftovers         *leftovers
	rollouts          *rollouts
	reports           *reportCache
	faultPacer        *faultPacer
	connectivity      chan struct{}

	// assignQueue decides which devices get each object. It is a separate queue, so that status writes do not delay it.
	assignQueue *kube.Queue[topics.ObjectRef]
	// publishing keeps two objects from both taking the last room within a device's limits. It guards the next two fields.
	publishing     sync.Mutex
	withdrawing    map[topics.ObjectRef]sets.Set[string]
	waitingForRoom sets.Set[topics.ObjectRef]

	// aggregateQueue is the only writer of objects. refreshQueue waits for the budget on its behalf, and then adds the object to it.
	aggregateQueue, refreshQueue *kube.Queue[topics.ObjectRef]
	granted                      sync.Map // the objects whose turn in the budget has come
	// resultQueue checkpoints Job results at once, and counterQueue checkpoints counters within the budget.
	resultQueue, counterQueue *kube.Queue[checkpointKey]
}

// New registers the controller's watchers. Call it before the Devices cache runs.
func New(o Options) *Controller {
	c := &Controller{
		o: o, kinds: map[string]*kind{}, connectivity: make(chan struct{}, 1),
		withdrawing: map[topics.ObjectRef]sets.Set[string]{}, waitingForRoom: sets.New[topics.ObjectRef](),
	}
	c.assignQueue = kube.NewQueue(o.Client, "assignments", writePause, c.assign)
	c.aggregateQueue = kube.NewQueue(o.Client, "objects", writePause, c.aggregate)
	c.refreshQueue = kube.NewQueue(o.Client, "object_refreshes", refreshPause, c.grantRefresh)
	c.resultQueue = kube.NewQueue(o.Client, "results", writePause, c.checkpoint)
	c.counterQueue = kube.NewQueue(o.Client, "counters", refreshPause, c.checkpointWithinBudget)
	c.assignments = newAssignments(o, c.assignQueue.Add, c.aggregateQueue.Add)
	c.reports = newReportCache(o.Client, c.aggregateQueue.Add)
	c.assignmentRecords = newAssignmentCache(o.Client, c.reports.cache, c.assignQueue.Add)
	c.rollouts = &rollouts{store: newRolloutStore(o.Client, c.reports.cache, c.assignQueue.Add), objects: map[topics.ObjectRef]*activeRollout{}}
	c.faultPacer = newFaultPacer(c.aggregateQueue.Add)
	c.leftovers = newLeftovers(o, c.assignQueue.Add)
	o.Fleet.SetTotals(c.totals)
	o.Fleet.WatchAssignments(c.assignQueue.Add, c.leftovers.checks.Add)
	for _, rule := range o.Rules {
		if rule.Kind.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
			o.Client.Log.Error().Msg("Secrets are never sent to devices, so their rule is ignored")
			continue
		}
		k := newKind(o.Client, rule, c.assignments, c.enqueueAll)
		c.kinds[k.name] = k
	}
	o.Fleet.Watch(fleet.Watcher{Object: c.rollouts.reportsChanged, Device: c.rollouts.deviceChanged})
	o.Fleet.Watch(fleet.Watcher{Object: c.aggregateQueue.Add, Connectivity: func() {
		select {
		case c.connectivity <- struct{}{}:
		default:
		}
	}})
	return c
}

// Run works until ctx ends. Call it once the Devices cache has synced and the fleet expects its devices.
func (c *Controller) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, k := range c.kinds {
		running.Go(func() { k.follow(ctx) })
	}
	running.Go(func() { c.reports.run(ctx) })

	// A total made without the checkpoints would be too low.
	if !c.reports.cache.WaitSynced(ctx) {
		return
	}
	running.Go(func() { c.runAssigning(ctx) })
	running.Go(func() { c.leftovers.checks.Run(ctx, 1) })
	running.Go(func() { c.aggregateQueue.Run(ctx, workers) })
	running.Go(func() { c.resultQueue.Run(ctx, workers) })
	running.Go(func() { c.watchDeadlines(ctx) })
	running.Go(func() { c.refreshQueue.Run(ctx, 1) })
	running.Go(func() { c.counterQueue.Run(ctx, 1) })
	for tick, step := time.Tick(v1alpha1.VerifyPeriod/4), time.Tick(rolloutTick); ; {
		select {
		case <-ctx.Done():
			return
		case <-c.connectivity:
			c.enqueueAll()
		case <-step:
			c.rollouts.queueDue(c.assignQueue.Add)
		case <-tick:
			c.queueDueForVerification()
			c.faultPacer.forgetQuiet(time.Now())
		}
	}
}

// allRefs returns every object that has opted in, or that an EdgeReport is about.
func (c *Controller) allRefs() []topics.ObjectRef {
	return sets.New(slices.Concat(c.assignments.refs(), c.reports.refs(), c.assignmentRecords.refs(), c.rollouts.store.refs())...).UnsortedList()
}

func (c *Controller) enqueueAll() {
	for _, ref := range c.allRefs() {
		c.assignQueue.Add(ref)
		c.aggregateQueue.Add(ref)
	}
}

// queueDueForVerification queues the objects whose lastVerifiedTime is due for a write, and those that are gone but still have records.
func (c *Controller) queueDueForVerification() {
	asOf, _ := c.o.Fleet.Verified()
	for _, ref := range c.allRefs() {
		object, _ := c.assignments.planned(ref)
		if object == nil {
			c.assignQueue.Add(ref) // a device that had yet to delete it may have been retired
		} else if own := c.reports.get(ref, reportKey{uid: object.GetUID()}); own != nil && verificationDue(object, own.Spec.ObjectEvidence, asOf) {
			c.aggregateQueue.Add(ref)
		}
	}
}

// warn makes Events on an object.
func (c *Controller) warn(object *unstructured.Unstructured, warnings ...rules.Warning) {
	for _, w := range warnings {
		c.o.Events.Emit(kube.Event{Object: reference(object), Reason: w.Reason, Message: w.Message})
	}
}

func reference(object *unstructured.Unstructured) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(),
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
	}
}
