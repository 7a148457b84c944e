package objects

import (
	"context"

	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

// maxWarnings bounds the Events of one sort on one object, in one reconcile.
const maxWarnings = 10

// aggregate reconciles one object's status.
func (c *Controller) aggregate(ctx context.Context, ref topics.ObjectRef) error {
	_, granted := c.granted.LoadAndDelete(ref)
	k := c.kinds[ref.Kind]
	if k == nil {
		return nil // an EdgeReport of a rule that has been taken out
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

	// Gathering takes time, so the view must be sound on both sides of it.
	couldAggregate := c.o.Fleet.CanAggregate()
	view := c.gather(k, object, p, saved)
	if k.Result != nil && wasEdited(object) {
		c.assigns.Add(ref)
	}
	if k.Result != nil && !p.fixed {
		// A Job's first report fixes its devices, and no status may rest on them before that.
		if c.assigns.Add(ref); view.reported && p.notSent == nil {
			return nil
		}
	}
	if !couldAggregate || !view.settled || !c.o.Fleet.CanAggregate() {
		return nil // the fleet's watcher queues it again
	}
	w := c.newWrite(k, object, saved)
	switch {
	case view.reported, k.ApplyWithoutReports && (k.ours() || !p.refused):
	case p.fixed, len(p.skipped) > 0, rules.JobTimed(object) && !p.refused: // a Job shows whom it waits for, and who failed, with or without reports
	case w.record == nil || view.complete && p.notSent == nil:
		return w.clear(ctx)
	}
	return c.writeStatus(ctx, w, view, granted)
}

// release clears an object that is no longer ours, and forgets it. It asks the
// API server, because a cache cannot tell an opt-out from a deletion or a delay.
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
