package objects

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

// maxWarnings bounds the Events of one sort on one object, in one pass.
const maxWarnings = 10

// aggregate is the pass over one object.
func (c *Controller) aggregate(ctx context.Context, ref topics.ObjectRef) error {
	_, granted := c.granted.LoadAndDelete(ref)
	k := c.kinds[ref.Kind]
	if k == nil {
		return nil // a record of a rule that has been taken out
	}
	object, devices, problems := c.assignments.get(ref)
	remembered := c.memory.about(ref)
	if object == nil {
		return c.release(ctx, k, ref, remembered)
	}
	c.warn(object, problems...)
	for at, record := range remembered {
		_, assigned := slices.BinarySearch(devices, at.device)
		retired := at.device != "" && !assigned && c.o.Devices.Get(at.device) == nil
		if at.uid != object.GetUID() || retired {
			c.memory.discard(record)
		}
	}

	// Gathering takes time, so the view must be sound on both sides of it.
	sighted := c.o.Fleet.Sighted()
	in, settled := c.gather(k, object, devices, remembered)
	if !sighted || !settled || !c.o.Fleet.Sighted() {
		return nil // the fleet's watcher brings on another pass
	}
	w := c.newWrite(k, object, remembered)
	if !k.Eager && !slices.ContainsFunc(in.Devices, func(d rules.Device) bool { return len(d.Reports) > 0 }) {
		return w.clear(ctx)
	}
	in.Written, in.Now = w.written(), time.Now()
	outcome := k.Apply(w.next, in)
	c.warn(object, outcome.Warnings...)
	// A Job's numbers are results, and never wait.
	if k.Result == nil && onlyRefreshes(object, w.next) && !granted && !c.o.Client.Budget.Allow() {
		c.refreshes.Add(ref)
		return nil
	}
	return w.apply(ctx, outcome.Written)
}

// gather reads what each device says, and asks for the checkpoints that are due.
func (c *Controller) gather(k *kind, object *unstructured.Unstructured, devices []string, remembered records) (in rules.Input, settled bool) {
	ref, uid := k.ref(object), object.GetUID()
	var unreadable []rules.Warning
	settled = true
	for _, device := range devices {
		holding := c.o.Fleet.Holding(device, ref, string(uid))
		settled = settled && holding.Settled
		saved := checkpointIn(remembered[slot{uid, device}])
		next, warnings := saved.advance(k.Rule, device, holding)
		unreadable = append(unreadable, warnings...)
		switch saved.changeTo(next) {
		case urgent:
			c.results.Add(checkpointKey{ref, device})
		case countersOnly:
			c.counters.Add(checkpointKey{ref, device})
		}
		in.Devices = append(in.Devices, rules.Device{Name: device, Reports: saved.reports(k.Rule, holding)})
	}
	c.warn(object, unreadable[:min(len(unreadable), maxWarnings)]...)
	return in, settled
}

func (c *Controller) grantRefresh(ctx context.Context, ref topics.ObjectRef) error {
	if err := c.o.Client.Budget.Wait(ctx); err != nil {
		return err
	}
	c.granted.Store(ref, true)
	c.aggregates.Add(ref)
	return nil
}

// release clears an object that is no longer ours, and forgets it. It asks the
// API server, because a cache cannot tell an opt-out from a deletion or a delay.
func (c *Controller) release(ctx context.Context, k *kind, ref topics.ObjectRef, remembered records) error {
	served := k.served.Load()
	if len(remembered) == 0 || served == nil {
		return nil
	}
	if served.resource != nil {
		object, err := served.resource.Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		switch {
		case vanished(err):
		case err != nil:
			return err
		case k.optsIn(object):
			return nil // its cache is behind
		case object.GetDeletionTimestamp() == nil:
			if err := c.newWrite(k, object, remembered).clear(ctx); err != nil {
				return err
			}
		}
	}
	for _, record := range remembered {
		c.memory.discard(record)
	}
	return nil
}
