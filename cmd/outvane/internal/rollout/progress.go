package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// Goal says what counts as success.
type Goal struct {
	// Revision, unless zero, is the only one that will do.
	Revision int64
	// Undone accepts the end of an undo, although the devices then do not run the spec.
	Undone bool
	// MaxAge is how long ago a bridge may last have checked the status.
	MaxAge time.Duration
}

// Check polls once. An error means that waiting longer is of no use. The object is nil if it could not be read.
func (c *Client) Check(ctx context.Context, goal Goal) (*Object, inspect.Progress, error) {
	o, err := c.Get(ctx)
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
		return nil, inspect.Progress{}, err
	case err != nil:
		return nil, inspect.Progress{Message: err.Error()}, nil //nolint:nilerr // the API server may be back at the next look
	}
	progress, err := o.progress(goal, time.Now())
	return o, progress, err
}

func (o *Object) progress(goal Goal, now time.Time) (inspect.Progress, error) {
	waiting := func(message string) (inspect.Progress, error) { return inspect.Progress{Message: message}, nil }
	if o.DeletionTimestamp != nil {
		return inspect.Progress{}, fmt.Errorf("%s is being deleted", o)
	}
	if unseen := o.Unobserved(); unseen != "" {
		return waiting(unseen)
	}
	if err := o.failure(goal); err != nil {
		return inspect.Progress{}, err
	}
	r, ready := o.Status.Rollout, meta.FindStatusCondition(o.Status.Conditions, topics.Ready)
	switch verified := o.Status.LastVerifiedTime; {
	case verified == nil || now.Sub(verified.Time) > goal.MaxAge:
		return waiting("no bridge has checked its status in the last " + show.Age(goal.MaxAge))
	case ready == nil || r == nil && o.hasWaves():
		return waiting("no bridge has begun its rollout")
	case r == nil:
		return inspect.Progress{Done: ready.Status == metav1.ConditionTrue, Message: show.Join(": ", ready.Reason, ready.Message)}, nil
	case ready.Status == metav1.ConditionUnknown:
		return waiting(show.Join(": ", ready.Reason, ready.Message))
	case r.Phase != v1alpha1.RolloutComplete || r.Updating+r.Waiting > 0:
		return waiting(progressLine(r))
	case o.undone() && !goal.Undone && goal.Revision == 0:
		return inspect.Progress{}, fmt.Errorf("%s is undone: its devices are given %s, and the spec is revision %d. Fix the spec, or accept that with --undone",
			o, revisionName(r.Revision), r.SpecRevision)
	case !o.undone() && ready.Status != metav1.ConditionTrue:
		return waiting(show.Join(": ", ready.Reason, ready.Message))
	case r.Updated == 0 && r.Failed == 0 && r.Revision != 0:
		return waiting(progressLine(r))
	case o.undone() && (r.Failed-r.Excused > r.MaxFailures || r.Failed > 0 && r.Updated == 0):
		return inspect.Progress{}, fmt.Errorf("%s of %s failed on %s", show.Plural(r.Failed, "device"), o, revisionName(r.Revision))
	}
	return inspect.Progress{Done: true, Message: revisionName(r.Revision) + ": " + counts(r.RolloutCounts)}, nil
}

// failure returns why the rollout cannot reach the goal, or nil. The status may be of any age, since only a person can clear these states.
func (o *Object) failure(goal Goal) error {
	r, stalled := o.Status.Rollout, meta.FindStatusCondition(o.Status.Conditions, "Stalled")
	switch {
	case r != nil && goal.Revision != 0 && goal.Revision != r.Revision:
		return fmt.Errorf("%s is at %s, and not at revision %d", o, revisionName(r.Revision), goal.Revision)
	case r != nil && r.Phase == v1alpha1.RolloutHalted:
		return fmt.Errorf("%s has halted, with %s on %s: fix the spec, or run outvane rollout undo or resume",
			o, show.Plural(r.Failed-r.Excused, "failure"), revisionName(r.Revision))
	case stalled != nil && stalled.Status == metav1.ConditionTrue && stalled.Reason != v1alpha1.ReasonRolloutUndone:
		return errors.New(show.Join(": ", o.String()+" is stalled", stalled.Reason, stalled.Message))
	case goal.Revision != 0:
		return o.requireWaves()
	}
	return nil
}

// progressLine changes only when a device or a wave does, so that a log of it stays short.
func progressLine(r *v1alpha1.RolloutStatus) string {
	stage := "before the first wave"
	if r.Phase == v1alpha1.RolloutComplete {
		stage = "after the last wave"
	} else if r.Wave > 0 {
		stage = fmt.Sprintf("wave %d of %d", r.Wave, len(r.Waves))
	}
	if r.Phase == v1alpha1.RolloutPaused {
		stage += ", paused"
	} else if soaking(r) {
		stage += ", soaking for " + show.Duration(float64(r.SoakSeconds))
	}
	return fmt.Sprintf("%s, %s: %s", revisionName(r.Revision), stage, counts(r.RolloutCounts))
}

// soaking says whether the wave in progress has nothing left to do but stay healthy.
func soaking(r *v1alpha1.RolloutStatus) bool {
	if r.Phase != v1alpha1.RolloutProgressing || r.Wave < 1 || int(r.Wave) > len(r.Waves) {
		return false
	}
	w := r.Waves[r.Wave-1]
	return w.Updated > 0 && w.Updated+w.Failed >= w.Size
}

// counts formats the device counts. Offline and unsupported devices are listed apart from the total.
func counts(c v1alpha1.RolloutCounts) string {
	some := func(n int32, what string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprint(n, " ", what)
	}
	if c.Devices == 0 {
		return "no devices"
	}
	updated := fmt.Sprintf("%d of %d updated", c.Updated, c.Devices-c.Offline-c.Unsupported)
	apart := show.Join(" and ", some(c.Offline, "more offline"), some(c.Unsupported, "more unsupported"))
	return show.Join("; ", show.Join(", ", updated, some(c.Updating, "updating"), some(c.Failed, "failed"), some(c.Waiting, "waiting")), apart)
}
