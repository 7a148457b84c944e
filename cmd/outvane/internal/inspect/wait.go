package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// goalConditionType returns the type of the condition that says that all is well, or nothing if the kind has none.
func goalConditionType(kind string) string {
	if kind == deviceKind || kind == groupKind {
		return topics.Ready
	}
	builtin, _ := kinds.Find(kind)
	return builtin.Goal
}

// Progress is how far an object has come.
type Progress struct {
	Done    bool
	Message string
}

// Waiter polls one object.
type Waiter struct {
	Ref           topics.ObjectRef
	cluster       *Cluster
	kind          kind
	maxAge        time.Duration
	ownReportName string // the name of the object's own EdgeReport, once found
}

// NewWaiter resolves a reference as [Cluster.Explain] does. A status that was last verified
// more than maxAge ago does not count. Zero means [MaxAge].
func (c *Cluster) NewWaiter(ctx context.Context, typed topics.ObjectRef, maxAge time.Duration) (*Waiter, error) {
	ref, k, err := c.resolve(ctx, typed)
	if err != nil {
		return nil, err
	}
	if ref.Kind == kinds.ConfigMap.Name() {
		return nil, errors.New("a ConfigMap has no status to wait for: wait for the EdgeService or Job whose program reads it")
	}
	if goalConditionType(ref.Kind) == "" {
		return nil, fmt.Errorf("the bridge writes no condition to wait for on a %s: use kubectl wait --for=jsonpath", ref.Kind)
	}
	return &Waiter{Ref: ref, cluster: c, kind: k, maxAge: cmp.Or(maxAge, maxEvidenceAge(ref.Kind))}, nil
}

// Check polls once. An error means that waiting longer is of no use.
func (w *Waiter) Check(ctx context.Context) (Progress, error) {
	object, own, err := w.read(ctx)
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
		return Progress{}, err
	case err != nil:
		return Progress{Message: err.Error()}, nil //nolint:nilerr // the API server may be back at the next look
	case fleetOf(object) == "":
		return Progress{}, fmt.Errorf("no bridge looks at %s: add the label %s=%s", w.Ref, v1alpha1.FleetLabel, v1alpha1.DefaultFleet)
	case w.Ref.Kind == kinds.Job.Name():
		return jobProgress(conditionsOf(object))
	}
	return w.progress(object, evidenceOf(object, own))
}

// Faults returns the devices that the object waits for, or that have failed it.
func (w *Waiter) Faults(ctx context.Context) (v1alpha1.DeviceFaults, error) {
	object, err := w.cluster.get(ctx, w.kind, w.Ref)
	var own *v1alpha1.EdgeReport
	if err == nil && !isOutvaneKind(object) {
		own, err = w.ownReport(ctx, object)
	}
	if err != nil {
		return v1alpha1.DeviceFaults{}, err
	}
	return faultsOf(object, goalConditionType(w.Ref.Kind), own).DeviceFaults, nil
}

// read gets the object again after its EdgeReport. The bridge writes the EdgeReport last,
// so the object's status is then of the EdgeReport's generation or later.
func (w *Waiter) read(ctx context.Context) (object *unstructured.Unstructured, own *v1alpha1.EdgeReport, err error) {
	if object, err = w.cluster.get(ctx, w.kind, w.Ref); err != nil || isOutvaneKind(object) || w.Ref.Kind == kinds.Job.Name() ||
		meta.FindStatusCondition(conditionsOf(object), goalConditionType(w.Ref.Kind)) == nil {
		return object, nil, err
	}
	if own, err = w.ownReport(ctx, object); err != nil {
		return nil, nil, err
	}
	object, err = w.cluster.get(ctx, w.kind, w.Ref)
	return object, own, err
}

// ownReport returns the object's own EdgeReport. It remembers the name, since a search also lists an EdgeReport for each device.
func (w *Waiter) ownReport(ctx context.Context, object *unstructured.Unstructured) (*v1alpha1.EdgeReport, error) {
	if w.ownReportName != "" {
		var own v1alpha1.EdgeReport
		stored, err := w.cluster.Dynamic.Resource(reportResource).Namespace(w.Ref.Namespace).Get(ctx, w.ownReportName, metav1.GetOptions{})
		if err == nil {
			return &own, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &own)
		}
	}
	found, err := w.cluster.reportsAbout(ctx, object)
	if found.own != nil {
		w.ownReportName = found.own.Name
	}
	return found.own, err
}

func (w *Waiter) progress(object *unstructured.Unstructured, e evidence) (Progress, error) {
	conditions := conditionsOf(object)
	goal := meta.FindStatusCondition(conditions, goalConditionType(w.Ref.Kind))
	switch age := time.Since(e.verified); {
	case goal == nil:
		return Progress{Message: "no device has reported on it, or no bridge runs for its fleet"}, nil
	case e.generation < object.GetGeneration():
		return Progress{Message: fmt.Sprintf("no bridge has checked generation %d yet", object.GetGeneration())}, nil
	case steeredSince(object):
		return Progress{Message: "no bridge has seen the last resume or undo yet"}, nil
	case goal.Status == metav1.ConditionTrue && age > w.maxAge:
		return Progress{Message: fmt.Sprintf("no bridge has checked its status in the last %s", show.Age(w.maxAge))}, nil
	case goal.Status == metav1.ConditionTrue:
		return Progress{Done: true, Message: goal.Message}, nil
	case meta.IsStatusConditionTrue(conditions, "Stalled") || !isOutvaneKind(object) && goal.Reason == v1alpha1.ReasonDevicesFailed:
		return Progress{}, errors.New(conditionLine(*goal))
	}
	return Progress{Message: show.Join(": ", goal.Reason, goal.Message)}, nil
}

// steeredSince reports whether a rollout's status is from before a resume or an undo, which change no generation.
func steeredSince(object *unstructured.Unstructured) bool {
	rollout, _, _ := unstructured.NestedMap(object.Object, "status", "rollout")
	resume, _ := rollout["observedResume"].(string)
	undo, _ := rollout["observedUndo"].(string)
	annotations := object.GetAnnotations()
	return rollout != nil && isOutvaneKind(object) && (resume != annotations[v1alpha1.ResumeAnnotation] || undo != annotations[v1alpha1.UndoAnnotation])
}

// jobProgress needs no recent evidence, because a Job's end is final.
func jobProgress(conditions []metav1.Condition) (Progress, error) {
	for _, failure := range []string{kinds.JobFailed, "FailedAfterComplete"} {
		if meta.IsStatusConditionTrue(conditions, failure) {
			return Progress{}, errors.New(conditionLine(*meta.FindStatusCondition(conditions, failure)))
		}
	}
	if c := meta.FindStatusCondition(conditions, kinds.JobComplete); c != nil && c.Status == metav1.ConditionTrue {
		return Progress{Done: true, Message: c.Message}, nil
	}
	if c := meta.FindStatusCondition(conditions, "EdgeWaiting"); c != nil {
		return Progress{Message: c.Message}, nil
	}
	return Progress{Message: "it has not ended"}, nil
}
