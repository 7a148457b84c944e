package objects

import (
	"context"

	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

// maxWarnings bounds the Events about unreadable reports on one object, in one reconcile.
const maxWarnings = 10

// aggregate reconciles one object's status.
func (c *Controller) aggregate(ctx context.Context, ref topics.ObjectRef) error {
	_, granted := c.granted.LoadAndDelete(ref)
	k := c.kinds[ref.Kind]
	if k == nil {
		return nil // an EdgeReport about a kind whose rule has been removed
	}
	object, p := c.assignments.planned(ref)
	saved := c.reports.about(ref)
	if object == nil {
		return c.release(ctx, k, ref, saved)
	}
	if p == nil {
		return nil // the new plan queues it again
	}
	if c.warn(object, p.warnings...); p.notSent != nil {
		c.warn(object, *p.notSent)
	}
	if k.Apply == nil {
		return nil
	}
	if wrote, err := c.setJobClock(ctx, k, object, p); wrote {
		return err // the cache queues it again
	}
	for key, report := range saved {
		retired := key.device != "" && !p.devices.Has(key.device) && c.o.Devices.Get(key.device) == nil
		if key.uid != object.GetUID() || retired {
			c.reports.discard(report)
		}
	}

	// Gathering takes time, so CanAggregate must hold both before and after it.
	couldAggregate := c.o.Fleet.CanAggregate()
	view := c.gather(k, object, p, saved)
	if k.Result != nil && wasEdited(object) {
		c.assignQueue.Add(ref)
	}
	if k.Result != nil && !p.fixed {
		// A Job's first report freezes its set of devices. No status is written from reports until assign has recorded that.
		if c.assignQueue.Add(ref); view.reported && p.notSent == nil {
			return nil
		}
	}
	if !couldAggregate || !view.settled || !c.o.Fleet.CanAggregate() {
		return nil // the fleet's watcher queues it again
	}
	w := c.newWrite(k, object, saved)
	switch {
	case view.reported, k.ApplyWithoutReports && (k.ours() || !p.refused):
	case p.fixed, len(p.skipped) > 0, rules.JobTimed(object) && !p.refused: // even without reports, a Job's status lists its awaited and failed devices
	case w.record == nil || view.complete && p.notSent == nil:
		return w.clear(ctx)
	}
	return c.writeStatus(ctx, w, view, granted)
}

// release clears the status of an object that has opted out, and deletes the EdgeReports of one that has opted out or gone.
// It asks the API server, because in a cache an opt-out, a deletion and a delay look the same.
func (c *Controller) release(ctx context.Context, k *kind, ref topics.ObjectRef, saved objectReports) error {
	if len(saved) == 0 || !k.readable(ref) {
		return nil
	}
	object, err := k.fetch(ctx, ref)
	if err != nil || k.optsIn(object) {
		return err
	}
	if object != nil && object.GetDeletionTimestamp() == nil {
		if err := c.newWrite(k, object, saved).clear(ctx); err != nil {
			return err
		}
	}
	for _, report := range saved {
		c.reports.discard(report)
	}
	return nil
}
