package objects

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/objects/checkpoints"
	"github.com/outvane/outvane/bridge/internal/rules"
)

// deviceView is what an object's devices say, and how far that can be trusted.
type deviceView struct {
	rules.Input
	evidence v1alpha1.ObjectEvidence
	asOf     time.Time
	// settled is false while some device is expected to be heard soon. complete is false while some device may hold a report that the bridge lacks.
	settled, complete bool
	reported          bool
}

// gather reads what each device says, and asks for the checkpoints that are due.
func (c *Controller) gather(k *kind, object *unstructured.Unstructured, p *plan, saved objectReports) deviceView {
	ref, uid := k.ref(object), object.GetUID()
	view := deviceView{Input: rules.Input{NotSent: p.notSent, Skipped: sets.List(p.skipped), CutOffCause: c.o.Fleet.CutOffCause()}, settled: true}
	if view.Rollout = p.rollout; p.rollout != nil {
		view.settled = p.rollout.Settled
	}
	view.asOf, view.CutOff = c.o.Fleet.Verified()
	view.complete, view.evidence.ObservedGeneration = !view.CutOff, object.GetGeneration()
	if !view.asOf.IsZero() {
		view.evidence.LastVerifiedTime = new(metav1.NewTime(view.asOf).Rfc3339Copy())
	}
	view.PastDeadline = c.pastDeadline(k, object, p, saved)
	var unreadable []rules.Warning
	for _, name := range sets.List(p.counted) {
		reported := c.o.Fleet.DeviceReports(name, ref, string(uid))
		checkpoint := checkpoints.In(saved[reportKey{uid, name}])
		next, warnings := advance(k, object, checkpoint, name, reported)
		unreadable = append(unreadable, warnings...)
		switch checkpoint.ChangeTo(next) {
		case checkpoints.Urgent:
			c.resultQueue.Add(checkpointKey{ref, name})
		case checkpoints.CountersOnly:
			c.counterQueue.Add(checkpointKey{ref, name})
		}
		d, known := c.o.Fleet.Device(name)
		device := rules.Device{Name: name, Reports: checkpoint.Reports(k.Rule, reported), Stale: d.Liveness.Stale()}
		view.settled, view.complete = view.settled && reported.Settled, view.complete && (reported.Complete || !known)
		view.reported = view.reported || len(device.Reports) > 0
		if p.refused && len(device.Reports) == 0 {
			continue // the status of a refused object must not reveal which devices exist
		}
		view.Devices = append(view.Devices, device)
	}
	c.warn(object, unreadable[:min(len(unreadable), maxWarnings)]...)
	return view
}
