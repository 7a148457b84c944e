package objects

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rules"
)

// write is one update of an object, from old to next. The object's own EdgeReport gains the new owned entries before
// the update, and loses the old ones after it, so a crash in between leaves nothing in the object that is not on record.
type write struct {
	c         *Controller
	kind      *kind
	old, next *unstructured.Unstructured
	record    *v1alpha1.EdgeReport // the object's own; nil if the object has not been written to
}

var errNoStatus = errors.New("the kind has no status subresource: add subresources: {status: {}} to its CRD")

func (c *Controller) newWrite(k *kind, object *unstructured.Unstructured, saved objectReports) *write {
	return &write{c: c, kind: k, old: object, next: object.DeepCopy(), record: saved[reportKey{uid: object.GetUID()}]}
}

// state returns the rule's state as it was last saved.
func (w *write) state() rules.State {
	if w.record == nil {
		return rules.State{}
	}
	spec := w.record.Spec
	if len(spec.Written) == 0 && spec.LastVerifiedTime == nil {
		spec.Written = w.kind.AssumedEntries
	}
	return rules.State{OwnedEntries: spec.Written, Faults: spec.DeviceFaults, WorkerFailures: spec.WorkerFailures}
}

// faultRecord is empty for our own kinds, whose status has the list.
func (w *write) faultRecord(outcome rules.Outcome, devices int) v1alpha1.FaultRecord {
	if w.kind.ours() {
		return v1alpha1.FaultRecord{}
	}
	return v1alpha1.FaultRecord{DeviceFaults: outcome.Faults, Assigned: int32(devices), ConditionDigest: rules.GoalDigest(w.next)}
}

// evidence returns the generation, lastVerifiedTime and faults that were last saved for the status.
func (w *write) evidence() v1alpha1.ObjectEvidence {
	if w.record == nil {
		return v1alpha1.ObjectEvidence{}
	}
	return w.record.Spec.ObjectEvidence
}

// applyRule applies the rule to a copy of old, which becomes next.
func (w *write) applyRule(in rules.Input, verified *metav1.Time) rules.Outcome {
	if w.next, in.Previous, in.Now = w.old.DeepCopy(), w.state(), time.Now(); verified != nil {
		in.Verified = verified.Time
	}
	return w.kind.Apply(w.next, in)
}

func (w *write) differs(section string) bool {
	return !sameValue(w.old.Object[section], w.next.Object[section])
}

func (w *write) changes() bool { return w.differs("spec") || w.differs("status") }

// saveAll writes next and the object's EdgeReport. The evidence is saved after the status, so that it never vouches for a status that was not written.
func (w *write) saveAll(ctx context.Context, outcome rules.Outcome, evidence v1alpha1.ObjectEvidence) error {
	saved := recordSpec(w.state(), w.evidence())
	during, after := recordSpec(w.state().Union(outcome.State), w.evidence()), recordSpec(outcome.State, evidence)
	if outcome.FaultsAreFinal && outcome.Faults.Count() > 0 {
		during.FaultRecord = evidence.FaultRecord
	}
	if w.record == nil && w.changes() || !equality.Semantic.DeepEqual(during, saved) {
		if err := w.saveRecord(ctx, during); err != nil {
			return w.c.warnIfRefused(w.old, "the object's EdgeReport", err)
		}
	}
	saveAfter := w.record != nil && !equality.Semantic.DeepEqual(after, during)
	if err := w.updateObject(ctx, saveAfter); err != nil || !saveAfter {
		return w.c.warnIfRefused(w.old, "the aggregate", err)
	}
	return w.c.warnIfRefused(w.old, "the object's EdgeReport", w.saveRecord(ctx, after))
}

func recordSpec(state rules.State, evidence v1alpha1.ObjectEvidence) v1alpha1.EdgeReportSpec {
	return v1alpha1.EdgeReportSpec{Written: state.OwnedEntries, WorkerFailures: state.WorkerFailures, ObjectEvidence: evidence}
}

// clear removes what the bridge wrote to the object. If the object has no EdgeReport of its own, another writer made its status, which is left alone.
func (w *write) clear(ctx context.Context) error {
	if w.record == nil {
		return nil
	}
	w.kind.Clear(w.next, w.state().OwnedEntries)
	if err := w.updateObject(ctx, true); err != nil {
		return w.c.warnIfRefused(w.old, "the cleared status", err)
	}
	return w.c.reports.deleteVersion(ctx, versionOf(w.record))
}

func (w *write) saveRecord(ctx context.Context, spec v1alpha1.EdgeReportSpec) (err error) {
	w.record, err = w.c.reports.save(ctx, w.kind.ref(w.old), w.old, w.record, spec)
	return err
}

// updateObject writes the spec and the status, where they differ. If neither does and confirm is set, it checks that the cached object is current.
func (w *write) updateObject(ctx context.Context, confirm bool) error {
	served := w.kind.served.Load()
	if served.resource == nil {
		return nil
	}
	client := served.resource.Namespace(w.old.GetNamespace())
	if !w.changes() {
		if confirm {
			return w.checkCurrent(ctx, client)
		}
		return nil
	}
	if w.differs("spec") {
		stored, err := client.Update(ctx, w.next, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
		w.warnIfDropped("spec", stored)
		w.next.SetResourceVersion(stored.GetResourceVersion())
	}
	if !w.differs("status") {
		return nil
	}
	stored, err := client.UpdateStatus(ctx, w.next, metav1.UpdateOptions{})
	if err == nil {
		w.warnIfDropped("status", stored)
	} else if apierrors.IsNotFound(err) && w.checkCurrent(ctx, client) == nil {
		return errNoStatus
	}
	return err
}

func (w *write) checkCurrent(ctx context.Context, client dynamic.ResourceInterface) error {
	current, err := client.Get(ctx, w.old.GetName(), metav1.GetOptions{})
	if err == nil && current.GetResourceVersion() != w.next.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{Resource: w.kind.name}, w.old.GetName(), errors.New("the cache is behind"))
	}
	return err
}

// warnIfDropped warns if the API server accepted a write and stored no change, which means that it pruned the changed fields.
func (w *write) warnIfDropped(section string, stored *unstructured.Unstructured) {
	if stored.GetResourceVersion() == w.next.GetResourceVersion() {
		w.c.warn(w.old, rules.Warning{
			Reason:  "FieldsDropped",
			Message: fmt.Sprintf("The API server drops part of the %s that the bridge writes: add the rule's fields to the CRD's schema", section),
		})
	}
}
