package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/show"
)

// Change is what pause, resume or undo does to an object.
type Change struct {
	// Outcome follows the object's name, as in "paused".
	Outcome string
	// Note says what the operator has to do next, if anything.
	Note string
	// Revision is the one that an undo goes back to.
	Revision int64

	annotations map[string]*string // nil removes one
}

var errUnobserved = errors.New("check that one runs")

// requireCurrentStatus fails if the status predates the latest spec, undo or resume.
func (o *Object) requireCurrentStatus() error {
	if unseen := o.Unobserved(); unseen != "" {
		return fmt.Errorf("%s: %s: %w", o, unseen, errUnobserved)
	}
	return nil
}

// Pause pauses the rollout. It needs no current status, so a rollout can be paused before a bridge starts.
func Pause(o *Object) (Change, error) {
	if err := o.requireWaves(); err != nil {
		return Change{}, err
	}
	if o.paused() {
		return Change{Outcome: "is already paused"}, nil
	}
	return Change{Outcome: "paused", annotations: map[string]*string{v1alpha1.PausedAnnotation: new("true")}}, nil
}

// Resume ends a pause, and lets a halted rollout go on in spite of its failures so far.
func Resume(o *Object) (Change, error) {
	change := Change{Outcome: "resumed", annotations: map[string]*string{}}
	if o.paused() {
		change.annotations[v1alpha1.PausedAnnotation] = nil
	} else if err := o.requireWaves(); err != nil {
		return Change{}, err
	} else if err := o.requireCurrentStatus(); err != nil {
		return Change{}, err
	}
	// Excuse failures only if the status is up to date: otherwise the halt may be of an earlier spec.
	if r := o.Status.Rollout; r != nil && stoppedByFailures(r) && o.Unobserved() == "" {
		change.annotations[v1alpha1.ResumeAnnotation] = new(time.Now().UTC().Format(time.RFC3339Nano))
		change.Outcome += fmt.Sprintf(": %s goes on in spite of %s", revisionName(r.Revision), show.Plural(r.Failed, "failure"))
	}
	if len(change.annotations) == 0 {
		change.Outcome = "is neither paused nor halted"
	}
	if o.undone() && o.Unobserved() == "" {
		change.Note = fmt.Sprintf("An undo is in effect. To end it, run: outvane rollout undo %s --to-revision %d", o, o.Status.Rollout.SpecRevision)
	}
	return change, nil
}

// stoppedByFailures reports whether the rollout has halted, or is past its last wave with failures that keep waiting devices from catching up.
func stoppedByFailures(r *v1alpha1.RolloutStatus) bool {
	return r.Phase == v1alpha1.RolloutHalted || r.Phase == v1alpha1.RolloutComplete && r.Waiting > 0 && r.Failed > r.Excused
}

// Undo goes back to a revision. Zero means the last complete revision, other than the one being rolled out.
func Undo(o *Object, to int64) (Change, error) {
	if err := o.requireWaves(); err != nil {
		return Change{}, err
	}
	if err := o.requireCurrentStatus(); err != nil {
		return Change{}, err
	}
	r := o.Status.Rollout
	var err error
	switch {
	case to != 0:
		_, err = o.revision(to)
	case o.undone(): // a script that runs twice must not go back twice
		return Change{Outcome: "is already undone, to " + revisionName(r.Revision), Note: "To go to another, give --to-revision."}, nil
	default:
		to, err = o.previous()
	}
	switch {
	case err != nil:
		return Change{}, err
	case to == r.Revision:
		return Change{Outcome: "is already at " + revisionName(to)}, nil
	}
	change := Change{Outcome: "goes back to " + revisionName(to), Revision: to, annotations: map[string]*string{v1alpha1.UndoAnnotation: nil}}
	if to == r.StableRevision {
		change.Outcome += ", on all devices at once"
	} else if change.Outcome += ", in waves"; o.paused() {
		change.Outcome += ", once it is resumed"
	}
	if to != r.SpecRevision {
		change.annotations[v1alpha1.UndoAnnotation] = new(v1alpha1.Undo{From: r.SpecRevision, To: to}.String())
		change.Note = fmt.Sprintf("The spec is still revision %d, and the undo holds until it changes. To follow it, run: outvane rollout status %s --undone", r.SpecRevision, o)
	}
	return change, nil
}

// previous returns the last revision, other than the one being rolled out, that is known to be good.
func (o *Object) previous() (int64, error) {
	if r := o.Status.Rollout; r != nil && r.StableRevision != r.Revision {
		return r.StableRevision, nil
	}
	for _, summary := range slices.Backward(o.history()) {
		if summary.Revision != o.Status.Rollout.Revision && summary.Outcome == string(v1alpha1.RolloutComplete) {
			return summary.Revision, nil
		}
	}
	return 0, fmt.Errorf("%s has no earlier revision that was complete: name one with --to-revision, or delete the object", o)
}

func (o *Object) history() []v1alpha1.RevisionSummary {
	if o.Status.Rollout == nil {
		return nil
	}
	return o.Status.Rollout.History
}

func (o *Object) revision(n int64) (v1alpha1.RevisionSummary, error) {
	var stored []string
	for _, summary := range o.history() {
		if summary.Revision == n {
			return summary, nil
		}
		stored = append(stored, fmt.Sprint(summary.Revision))
	}
	if len(stored) == 0 {
		return v1alpha1.RevisionSummary{}, fmt.Errorf("%s has no revisions: see outvane rollout status", o)
	}
	return v1alpha1.RevisionSummary{}, fmt.Errorf("%s has no revision %d: use one of %s", o, n, strings.Join(stored, ", "))
}
