package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rules"
)

// write takes one object from old to next. The mark is raised before the object
// is touched and lowered after, so a crash between them leaves nothing unmarked.
type write struct {
	c         *Controller
	kind      *kind
	old, next *unstructured.Unstructured
	mark      *v1alpha1.EdgeReport // nil if the object has not been written to
}

var errNoStatus = errors.New("the kind has no status subresource: add subresources: {status: {}} to its CRD")

func (c *Controller) newWrite(k *kind, object *unstructured.Unstructured, remembered records) *write {
	return &write{c: c, kind: k, old: object, next: object.DeepCopy(), mark: remembered[slot{uid: object.GetUID()}]}
}

func (w *write) written() []string {
	switch {
	case w.mark == nil:
		return nil
	case len(w.mark.Spec.Written) == 0 && w.mark.Spec.LastVerifiedTime == nil:
		return w.kind.Unrecorded
	}
	return w.mark.Spec.Written
}

// evidence returns what the status was last found to rest on.
func (w *write) evidence() v1alpha1.ObjectEvidence {
	if w.mark == nil {
		return v1alpha1.ObjectEvidence{}
	}
	return w.mark.Spec.ObjectEvidence
}

// run makes next what the rule makes of old.
func (w *write) run(in rules.Input, verified *metav1.Time) rules.Outcome {
	if w.next, in.Written, in.Now = w.old.DeepCopy(), w.written(), time.Now(); verified != nil {
		in.Verified = verified.Time
	}
	return w.kind.Apply(w.next, in)
}

func (w *write) differs(section string) bool {
	return !sameValue(w.old.Object[section], w.next.Object[section])
}

func (w *write) changes() bool { return w.differs("spec") || w.differs("status") }

// apply stores what a rule has made of next. The evidence follows the status, so that it never claims too much.
func (w *write) apply(ctx context.Context, written []string, evidence v1alpha1.ObjectEvidence) error {
	both := sets.List(sets.New(w.written()...).Insert(written...))
	if w.mark == nil && w.changes() || !slices.Equal(both, w.written()) {
		if err := w.saveMark(ctx, both, w.evidence()); err != nil {
			return w.c.explain(w.old, "the object's EdgeReport", err)
		}
	}
	after := len(written) < len(both) || w.mark != nil && !equality.Semantic.DeepEqual(evidence, w.evidence())
	if err := w.store(ctx, after); err != nil || !after {
		return w.c.explain(w.old, "the aggregate", err)
	}
	return w.c.explain(w.old, "the object's EdgeReport", w.saveMark(ctx, written, evidence))
}

// clear takes back what was written. Without a mark, the status is someone else's.
func (w *write) clear(ctx context.Context) error {
	if w.mark == nil {
		return nil
	}
	w.kind.Clear(w.next, w.written())
	if err := w.store(ctx, true); err != nil {
		return w.c.explain(w.old, "the cleared status", err)
	}
	return w.c.memory.deleteVersion(ctx, versionOf(w.mark))
}

func (w *write) saveMark(ctx context.Context, written []string, evidence v1alpha1.ObjectEvidence) (err error) {
	w.mark, err = w.c.memory.save(ctx, w.kind.ref(w.old), w.old, w.mark, v1alpha1.EdgeReportSpec{Written: written, ObjectEvidence: evidence})
	return err
}

// store writes the difference. With confirm, it makes sure that finding none was no trick of a lagging cache.
func (w *write) store(ctx context.Context, confirm bool) error {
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
		w.noticeDropped("spec", stored)
		w.next.SetResourceVersion(stored.GetResourceVersion())
	}
	if !w.differs("status") {
		return nil
	}
	stored, err := client.UpdateStatus(ctx, w.next, metav1.UpdateOptions{})
	if err == nil {
		w.noticeDropped("status", stored)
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

// noticeDropped speaks up when the API server accepts a difference and keeps none of it.
func (w *write) noticeDropped(section string, stored *unstructured.Unstructured) {
	if stored.GetResourceVersion() == w.next.GetResourceVersion() {
		w.c.warn(w.old, rules.Warning{
			Reason:  "FieldsDropped",
			Message: fmt.Sprintf("The API server drops part of the %s that the bridge writes: add the rule's fields to the CRD's schema", section),
		})
	}
}

// explain puts a refusal on the object, where its owner looks. The error that it
// returns makes the queue back off, and try again in case a schema or role is mended.
func (c *Controller) explain(object *unstructured.Unstructured, what string, err error) error {
	if err == nil || vanished(err) {
		return nil
	}
	if refusal := refusalOf(what, err); refusal != nil {
		c.warn(object, *refusal)
	}
	return err
}

// refusalOf returns nil for an error that may pass by itself.
func refusalOf(what string, err error) *rules.Warning {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || errors.Is(err, errNoStatus) {
		return &rules.Warning{Reason: "WriteRefused", Message: fmt.Sprintf("The API server refuses %s: %v", what, err)}
	}
	return nil
}

// vanished reports whether an object or its namespace is gone or going. The 404
// of an API server that does not serve the kind just now names no object.
func vanished(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		details := status.ErrStatus.Details
		return details != nil && details.Name != "" && !apierrors.IsUnexpectedServerError(err)
	}
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
