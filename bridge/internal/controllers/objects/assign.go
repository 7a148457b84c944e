package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

// runAssigning assigns every object, oldest record first, so that a device at its limits gets
// the same objects after a restart. It then works assignQueue until ctx ends.
func (c *Controller) runAssigning(ctx context.Context) {
	for _, k := range c.kinds {
		select {
		case <-ctx.Done():
			return
		case <-k.firstReadDone:
		}
	}
	refs, since := c.allRefs(), map[topics.ObjectRef]time.Time{}
	for _, ref := range refs {
		since[ref] = time.Now()
		for _, p := range c.assignmentRecords.about(ref) {
			since[ref] = p.created()
		}
	}
	slices.SortFunc(refs, func(a, b topics.ObjectRef) int {
		return cmp.Or(since[a].Compare(since[b]), cmp.Compare(a.String(), b.String()))
	})
	for _, ref := range refs {
		passCtx, cancel := context.WithTimeout(ctx, discoveryTimeout)
		if c.assign(passCtx, ref) != nil {
			c.assignQueue.Add(ref)
		}
		cancel()
	}
	c.o.Fleet.StartAssigning()
	c.assignQueue.Run(ctx, workers)
}

// assign decides which devices get an object, saves that in the cluster, and then passes it to the fleet.
func (c *Controller) assign(ctx context.Context, ref topics.ObjectRef) error {
	a, stored := c.assignments.get(ref), c.assignmentRecords.about(ref)
	var p plan
	if a != nil {
		uid := a.object.GetUID()
		was := stored[uid].record()
		if !was.stored {
			// Just after a restore the cache can hold an object that the restored cluster lacks. Recording it would later withdraw it from its devices.
			if gone, _, err := c.kinds[ref.Kind].isGone(ctx, ref, uid); gone || err != nil {
				return err
			}
		}
		facts := planFacts{hasEdgeDevice: func(name string) bool { return c.o.Devices.Get(name) != nil }}
		if c.kinds[ref.Kind].Result != nil && !was.fixed {
			if !was.stored {
				was.devices = was.devices.Union(c.checkpointed(ref, uid))
			}
			facts.stage, facts.mayHaveStarted = c.jobStage(ref, a, was.devices, stored[uid].created())
		}
		var err error
		if !c.kinds[ref.Kind].rollsOut(a.object) {
			p = makePlan(a.request, was, facts)
		} else if p, err = c.planRollout(ctx, ref, a.request, was); err != nil {
			if p.notSent = refusalOf("the record of the rollout", err); p.notSent != nil {
				c.assignments.setPlan(ref, a, p)
			}
			return err
		}
		if c.kinds[ref.Kind].Result != nil {
			c.planJob(ref, a.object, &p)
		}
		p.cached = was.stored
		p.stored, p.withdrawn = true, c.mayStillHold(ref, p.withdrawn, stored[uid], was)
		if err := c.assignmentRecords.save(ctx, ref, uid, stored[uid], p.assignmentRecord); err != nil {
			if refusal := refusalOf("the record of the object's devices", err); refusal != nil {
				p.notSent, p.fixed = refusal, was.fixed
				c.assignments.setPlan(ref, a, p)
			}
			return err
		}
		delete(stored, uid)
	} else {
		c.aggregateQueue.Add(ref)
	}

	withdrawn := p.withdrawn.Union(p.skipped).Union(c.leftovers.unassigned(ref))
	for uid, old := range stored {
		left, err := c.withdrawGone(ctx, ref, uid, old, a != nil, p.send)
		if err != nil {
			return err
		}
		withdrawn = withdrawn.Union(left)
	}
	c.publish(ref, a, &p, withdrawn.Difference(p.send))
	if a != nil {
		c.assignments.setPlan(ref, a, p)
	}
	return c.dropRollouts(ctx, ref, a)
}

// withdrawGone withdraws an object that is gone, and returns the devices that have yet to delete it. If it was recreated,
// the new object proves that the old is gone, and overwrites it on the replaced devices, which need no withdrawal.
func (c *Controller) withdrawGone(ctx context.Context, ref topics.ObjectRef, uid types.UID, old pages, recreated bool, replaced sets.Set[string]) (sets.Set[string], error) {
	if old.copied() {
		return nil, c.assignmentRecords.save(ctx, ref, uid, old, assignmentRecord{})
	}
	was := old.record()
	if len(was.devices) > 0 && !recreated {
		gone, optedOut, err := c.kinds[ref.Kind].isGone(ctx, ref, uid)
		if !gone {
			c.keepUnread(ref, uid, was.devices)
			return was.withdrawn, err
		}
		if optedOut != nil {
			// A misspelt label looks like an opt-out, so tell the owner.
			c.o.Events.Emit(kube.Event{Object: reference(optedOut), Normal: true, Reason: "LeftFleet", Message: fmt.Sprintf(
				"The label %s is not %s any more, so the object is taken from that fleet's devices: %s", v1alpha1.FleetLabel, c.o.Client.Fleet, rules.Enumerate(sets.List(was.devices)))})
		}
	}
	left := c.mayStillHold(ref, was.withdrawn.Union(was.devices).Difference(replaced), old, was)
	return left, c.assignmentRecords.save(ctx, ref, uid, old, assignmentRecord{withdrawn: left})
}

// keepUnread leaves an object that the bridge cannot read on its devices.
func (c *Controller) keepUnread(ref topics.ObjectRef, uid types.UID, devices sets.Set[string]) {
	for name := range devices {
		c.o.Fleet.Keep(name, ref, string(uid))
	}
	if k := c.kinds[ref.Kind]; k != nil && k.forbidden.Load() {
		c.warn(k.stub(ref, uid), rules.Warning{
			Reason:  "KindForbidden",
			Message: "The bridge may not list this kind, so devices keep the version that they have, and the status is not updated: add the kind to the bridge's role",
		})
	}
}

// mayStillHold returns the withdrawn devices that must stay on record, since they may still hold the object.
func (c *Controller) mayStillHold(ref topics.ObjectRef, withdrawn sets.Set[string], p pages, was assignmentRecord) sets.Set[string] {
	left := sets.New[string]()
	for name := range withdrawn {
		// A withdrawal can end only once it is on record. A device that was left out sooner would never be told to delete the object.
		if !was.withdrawn.Has(name) || !c.o.Fleet.Deleted(name, ref) && c.mayReturnWith(name, p.created()) {
			left.Insert(name)
		}
	}
	return left
}

// mayReturnWith reports whether a device may come back holding an object that was first assigned at created.
// It is false for a device that is retired, or has been offline since before then.
func (c *Controller) mayReturnWith(name string, created time.Time) bool {
	d, known := c.o.Fleet.Device(name)
	object := c.o.Devices.Get(name)
	if object != nil && !c.o.Client.Owns(object) {
		return true // only its own fleet's bridge knows when it was last seen
	}
	if object == nil || len(object.Status.Conditions) == 0 {
		return known
	}
	lastSeen := object.Status.LastSeenTime
	// A margin for the clocks of the bridge and the API server.
	return !d.Liveness.Stale() || lastSeen == nil || !created.After(lastSeen.Add(time.Hour))
}

// publish passes a saved plan to the fleet. It does not send the object to a device whose limits that would exceed.
func (c *Controller) publish(ref topics.ObjectRef, a *assignment, p *plan, withdrawn sets.Set[string]) {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	withdrawn = withdrawn.Union(p.recalled)
	for name := range c.withdrawing[ref].Difference(withdrawn) {
		c.o.Fleet.EndWithdrawal(name, ref)
	}
	for name := range withdrawn {
		if p.recalled.Has(name) {
			c.o.Fleet.Recall(name, ref, string(a.object.GetUID()))
		} else {
			c.o.Fleet.Unassign(name, ref)
		}
	}
	if c.withdrawing[ref] = withdrawn; len(withdrawn) == 0 {
		delete(c.withdrawing, ref)
	}

	var full []string
	for name := range p.devices.Difference(p.skipped) {
		if p.send.Has(name) {
			manifest := cmp.Or(p.manifests[name], a.manifest)
			if objects, bytes := c.o.Fleet.Load(name, ref); objects < c.o.Limits.Assignments && bytes+manifest.Size() <= c.o.Limits.Bytes {
				c.o.Fleet.Assign(name, manifest)
				continue
			}
			full = append(full, name)
		}
		c.o.Fleet.Keep(name, ref, string(a.object.GetUID()))
	}
	if len(full) > 0 {
		slices.Sort(full)
		c.waitingForRoom.Insert(ref)
		p.notSent = cmp.Or(p.notSent, &rules.Warning{
			Reason: "TooManyAssignments",
			Message: fmt.Sprintf("Not sent to %s: a device may be assigned %d objects, of %d bytes in all. Delete some, or raise the bridge's --max-assignments or --max-assigned-bytes.",
				rules.Enumerate(full), c.o.Limits.Assignments, c.o.Limits.Bytes),
		})
		return
	}
	c.waitingForRoom.Delete(ref)
	for other := range c.waitingForRoom {
		c.assignQueue.Add(other)
	}
}
