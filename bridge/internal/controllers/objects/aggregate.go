package objects

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/objects/checkpoints"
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
	object, p := c.assignments.planned(ref)
	remembered := c.memory.about(ref)
	if object == nil {
		return c.release(ctx, k, ref, remembered)
	}
	if p == nil {
		return nil // the new plan brings on another pass
	}
	if c.warn(object, p.warnings...); p.held != nil {
		c.warn(object, *p.held)
	}
	for at, record := range remembered {
		retired := at.device != "" && !p.devices.Has(at.device) && c.o.Devices.Get(at.device) == nil
		if at.uid != object.GetUID() || retired {
			c.memory.discard(record)
		}
	}

	// Gathering takes time, so the view must be sound on both sides of it.
	sighted := c.o.Fleet.CanAggregate()
	view := c.gather(k, object, p, remembered)
	if k.Result != nil && !p.fixed {
		// A Job's first report fixes its devices, and no status may rest on them before that.
		if c.assigns.Add(ref); view.reported && p.held == nil {
			return nil
		}
	}
	if !sighted || !view.settled || !c.o.Fleet.CanAggregate() {
		return nil // the fleet's watcher brings on another pass
	}
	w := c.newWrite(k, object, remembered)
	switch {
	case view.reported, k.Eager && (k.ours() || !p.refused):
	case w.mark == nil || view.complete && p.held == nil:
		return w.clear(ctx)
	}
	return c.writeStatus(ctx, w, view, granted)
}

// writeStatus applies the rule, and writes at once what is news. Readings, and a later lastVerifiedTime, wait for the budget.
func (c *Controller) writeStatus(ctx context.Context, w *write, view deviceView, granted bool) error {
	evidence := w.evidence()
	outcome := w.run(view.Input, cmp.Or(evidence.LastVerifiedTime, view.evidence.LastVerifiedTime))
	c.warn(w.old, outcome.Warnings...)
	// A Job's numbers are results, and never wait.
	news := w.changes() && (w.kind.Result != nil || !onlyRefreshes(w.old, w.next))
	otherEvidence := evidence.ObservedGeneration != view.evidence.ObservedGeneration || (evidence.StaleDevices == nil) != (view.evidence.StaleDevices == nil)
	due := w.mark != nil && verificationDue(w.old, evidence, view.asOf)

	if !news && !otherEvidence && (w.changes() || due) {
		if !granted && !c.o.Client.Budget.Allow() {
			c.refreshes.Add(w.kind.ref(w.old))
			return nil
		}
		if due {
			c.o.Client.Budget.Reserve() // for the second write, of the EdgeReport
		}
	}
	if due || otherEvidence {
		view.evidence.LastVerifiedTime = cmp.Or(view.evidence.LastVerifiedTime, evidence.LastVerifiedTime)
		evidence = view.evidence
		outcome = w.run(view.Input, evidence.LastVerifiedTime)
	}
	return w.apply(ctx, outcome.Written, evidence)
}

func verificationDue(object *unstructured.Unstructured, last v1alpha1.ObjectEvidence, asOf time.Time) bool {
	return !asOf.IsZero() && !rules.Finished(object) && (last.LastVerifiedTime == nil || asOf.Sub(last.LastVerifiedTime.Time) >= v1alpha1.VerifyPeriod)
}

// deviceView is what an object's devices say, and how far that can be trusted.
type deviceView struct {
	rules.Input
	evidence v1alpha1.ObjectEvidence
	asOf     time.Time
	// settled is false while a device is awaited, and complete while one may hold a report that is not here.
	settled, complete bool
	reported          bool
}

// gather reads what each device says, and asks for the checkpoints that are due.
func (c *Controller) gather(k *kind, object *unstructured.Unstructured, p *plan, remembered records) deviceView {
	ref, uid := k.ref(object), object.GetUID()
	view := deviceView{Input: rules.Input{Held: p.held, Skipped: sets.List(p.skipped), CutOffCause: c.o.Fleet.CutOffCause()}, settled: true}
	view.asOf, view.CutOff = c.o.Fleet.Verified()
	view.complete, view.evidence.ObservedGeneration = !view.CutOff, object.GetGeneration()
	if !view.asOf.IsZero() {
		view.evidence.LastVerifiedTime = new(metav1.NewTime(view.asOf).Rfc3339Copy())
	}
	var unreadable []rules.Warning
	for _, name := range sets.List(p.counted) {
		holding := c.o.Fleet.DeviceReports(name, ref, string(uid))
		saved := checkpoints.In(remembered[slot{uid, name}])
		next, warnings := saved.Advance(k.Rule, name, holding)
		unreadable = append(unreadable, warnings...)
		switch saved.ChangeTo(next) {
		case checkpoints.Urgent:
			c.results.Add(checkpointKey{ref, name})
		case checkpoints.CountersOnly:
			c.counters.Add(checkpointKey{ref, name})
		}
		d, known := c.o.Fleet.Device(name)
		device := rules.Device{Name: name, Reports: saved.Reports(k.Rule, holding), Stale: d.Liveness.Stale()}
		view.settled, view.complete = view.settled && holding.Settled, view.complete && (holding.Complete || !known)
		view.reported = view.reported || len(device.Reports) > 0
		if p.refused && len(device.Reports) == 0 {
			continue // whoever may not assign may not learn which devices there are
		}
		view.Devices = append(view.Devices, device)
		if device.Stale && len(view.evidence.StaleDevices) < v1alpha1.MaxStaleDevices {
			view.evidence.StaleDevices = append(view.evidence.StaleDevices, name)
		}
	}
	c.warn(object, unreadable[:min(len(unreadable), maxWarnings)]...)
	return view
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
	if len(remembered) == 0 || !k.readable() {
		return nil
	}
	object, err := k.fetch(ctx, ref)
	if err != nil || k.optsIn(object) {
		return err
	}
	if object != nil && object.GetDeletionTimestamp() == nil {
		if err := c.newWrite(k, object, remembered).clear(ctx); err != nil {
			return err
		}
	}
	for _, record := range remembered {
		c.memory.discard(record)
	}
	return nil
}
