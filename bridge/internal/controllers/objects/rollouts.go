package objects

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/bridge/internal/rollout"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

const (
	// rolloutTick is the least time between two steps of a rollout, unless an edit causes the step.
	rolloutTick = 500 * time.Millisecond
	// After a step, a rollout pauses for rolloutPauseFactor times the step's duration, up to maxRolloutPause. That bounds the CPU that a large fleet takes.
	rolloutPauseFactor = 20
	maxRolloutPause    = 5 * time.Second
)

// rollouts holds the state machine of each object that has a rollout, and schedules its steps.
type rollouts struct {
	store *rolloutStore

	mu      sync.Mutex
	objects map[topics.ObjectRef]*activeRollout
}

type activeRollout struct {
	// saved is used only by the object's reconcile.
	saved *savedRollout
	// idle is true while time alone can change nothing. dirty is true if a device or a report has changed since the last step began.
	idle, dirty bool
	notBefore   time.Time
}

// reportsChanged and deviceChanged run with the fleet locked.
func (r *rollouts) reportsChanged(ref topics.ObjectRef) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if active := r.objects[ref]; active != nil {
		active.dirty = true
	}
}

func (r *rollouts) deviceChanged(string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, active := range r.objects {
		active.dirty = true
	}
}

// queueDue calls step for each object that is due.
func (r *rollouts) queueDue(step func(topics.ObjectRef)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ref, active := range r.objects {
		if (active.dirty || !active.idle) && !time.Now().Before(active.notBefore) {
			step(ref)
		}
	}
}

// begin returns the object's machine, or nil if it must be loaded.
func (r *rollouts) begin(ref topics.ObjectRef) *savedRollout {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.objects[ref] == nil {
		r.objects[ref] = &activeRollout{}
	}
	active := r.objects[ref]
	saved := active.saved
	// Only end puts the machine back, so after a step that fails, the next loads it from the cluster.
	active.saved, active.idle, active.dirty = nil, true, false
	return saved
}

func (r *rollouts) end(ref topics.ObjectRef, saved *savedRollout, idle bool, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	active := r.objects[ref]
	active.saved, active.idle, active.notBefore = saved, idle, time.Now().Add(min(rolloutPauseFactor*took, maxRolloutPause))
}

func (r *rollouts) forget(ref topics.ObjectRef) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.objects, ref)
}

// planRollout is [makePlan] for an object whose changes go in waves. What it decides is saved before it returns.
func (c *Controller) planRollout(ctx context.Context, ref topics.ObjectRef, r request, was assignmentRecord) (plan, error) {
	k, uid := c.kinds[ref.Kind], r.object.GetUID()
	wanted := r.Names.Difference(r.foreign).Union(r.selected)
	p := plan{assignmentRecord: was, counted: was.devices, refused: r.refusal != nil, warnings: r.warnings()}
	request, invalid := rolloutRequest(r)
	if p.notSent = cmp.Or(r.refusal, r.unsendable, (*rules.Warning)(r.Unreadable), invalid, noMatch(r, was, was.devices.Difference(wanted))); p.notSent != nil {
		c.rollouts.forget(ref)
		return p, nil
	}

	var err error
	saved := c.rollouts.begin(ref)
	if saved == nil || saved.uid != uid {
		if saved, err = c.rollouts.store.load(ctx, ref, uid, len(was.devices) > 0); err != nil {
			return p, err
		}
	}
	began := time.Now()
	_, cutOff := c.o.Fleet.Verified()
	d := saved.Step(rollout.Input{
		Now: c.o.Fleet.Now(), BrokerUnreachable: cutOff || !c.o.Fleet.BrokerReachable(), Request: request,
		Fleet: rolloutFleet{o: c.o, kind: k, ref: ref, uid: string(uid), was: was},
	})
	took := time.Since(began)
	if d.Save != nil {
		c.o.Client.RefreshBudget.Reserve() // this write cannot wait for the budget, so it delays the refreshes instead
		if err := c.rollouts.store.save(ctx, ref, r.object, saved, d.Save); err != nil {
			return p, err
		}
	}
	c.rollouts.end(ref, saved, d.Idle, took)
	if d.BadUndo != nil {
		p.notSent = &rules.Warning{Reason: "InvalidUndo", Message: fmt.Sprintf("The undo is not carried out: %v", d.BadUndo)}
	}

	p.rollout, p.selector, p.counted = &d.Summary, r.SelectorText, sets.New(d.Counted...)
	p.devices, p.send, p.manifests = sets.New[string](), sets.New[string](), map[string]*fleet.Manifest{}
	byRevision := map[int64]*fleet.Manifest{rollout.Keep: nil}
	for name, number := range d.RevisionByDevice {
		if number == 0 {
			continue
		}
		if _, made := byRevision[number]; !made {
			if byRevision[number], err = c.revisionManifest(k, r.object, saved.Machine, number); err != nil {
				p.notSent = &rules.Warning{Reason: "TooLarge", Message: fmt.Sprintf("Revision %d is not sent, because %v", number, err)}
			}
		}
		if p.devices.Insert(name); byRevision[number] != nil {
			p.send.Insert(name)
			p.manifests[name] = byRevision[number]
		}
	}
	for name := range was.devices {
		// A device with no EdgeDevice keeps the object, since nothing shows that the selector no longer matches it.
		if _, decided := d.RevisionByDevice[name]; !decided && r.Selector != nil && c.o.Devices.Get(name) == nil {
			p.devices.Insert(name)
		}
	}
	p.withdrawn = was.withdrawn.Union(was.devices).Difference(p.devices)
	return p, nil
}

// dropRollouts deletes the records of objects that are gone, or have no rollout any more. The assignment may be nil.
func (c *Controller) dropRollouts(ctx context.Context, ref topics.ObjectRef, a *assignment) error {
	k := c.kinds[ref.Kind]
	rollsOut := a != nil && k.rollsOut(a.object)
	if !rollsOut {
		c.rollouts.forget(ref)
	}
	for _, report := range c.rollouts.store.about(ref) {
		current := a != nil && a.object.GetUID() == report.Spec.UID
		if current && rollsOut {
			continue
		}
		if !current {
			if gone, _, err := k.isGone(ctx, ref, report.Spec.UID); !gone {
				return err
			}
		}
		if err := c.rollouts.store.delete(ctx, report); err != nil {
			return err
		}
	}
	return nil
}
