package objects

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

// writeStatus applies the rule, and writes a change of state at once. A change to only the readings, lastVerifiedTime
// or the EdgeReport's list of faults waits for the budget. granted says that grantRefresh has waited for it already.
func (c *Controller) writeStatus(ctx context.Context, w *write, view deviceView, granted bool) error {
	ref, evidence := w.kind.ref(w.old), w.evidence()
	outcome := w.applyRule(view.Input, cmp.Or(evidence.LastVerifiedTime, view.evidence.LastVerifiedTime))
	c.warn(w.old, outcome.Warnings...)
	// A Job's numbers are results, and never wait.
	urgent := w.changes() && (w.kind.Result != nil || !onlyRefreshes(w.old, w.next))
	newGeneration := evidence.ObservedGeneration != view.evidence.ObservedGeneration
	due := w.record != nil && verificationDue(w.old, evidence, view.asOf)

	if !urgent && !newGeneration && (w.changes() || due) {
		if !c.withinBudget(ref, granted) {
			return nil
		}
		if granted = false; due {
			c.o.Client.RefreshBudget.Reserve() // for the second write, of the EdgeReport
		}
	}
	if due || newGeneration {
		evidence.ObservedGeneration = view.evidence.ObservedGeneration
		evidence.LastVerifiedTime = cmp.Or(view.evidence.LastVerifiedTime, evidence.LastVerifiedTime)
		outcome = w.applyRule(view.Input, evidence.LastVerifiedTime)
	}

	faults := w.faultRecord(outcome, len(view.Devices))
	saveFaults := !equality.Semantic.DeepEqual(faults, evidence.FaultRecord) &&
		(due || newGeneration || outcome.FaultsAreFinal || w.record != nil && c.faultPacer.allows(ref, time.Now()) && c.withinBudget(ref, granted))
	if saveFaults {
		evidence.FaultRecord = faults
	}
	err := w.saveAll(ctx, outcome, evidence)
	if saveFaults && err == nil {
		c.faultPacer.saved(ref, time.Now())
	}
	return err
}

// withinBudget takes one write from the budget, or else queues the object for its turn.
func (c *Controller) withinBudget(ref topics.ObjectRef, granted bool) bool {
	if granted || c.o.Client.RefreshBudget.Allow() {
		return true
	}
	c.refreshQueue.Add(ref)
	return false
}

func (c *Controller) grantRefresh(ctx context.Context, ref topics.ObjectRef) error {
	if err := c.o.Client.RefreshBudget.Wait(ctx); err != nil {
		return err
	}
	c.granted.Store(ref, true)
	c.aggregateQueue.Add(ref)
	return nil
}

func verificationDue(object *unstructured.Unstructured, last v1alpha1.ObjectEvidence, asOf time.Time) bool {
	return !asOf.IsZero() && !rules.Finished(object) && (last.LastVerifiedTime == nil || asOf.Sub(last.LastVerifiedTime.Time) >= v1alpha1.VerifyPeriod)
}
