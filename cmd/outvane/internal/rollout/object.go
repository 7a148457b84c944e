// Package rollout follows and steers the rollout of an EdgeConfig or an EdgeService, for the operator's tool.
package rollout

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
)

// Object is what an EdgeConfig and an EdgeService have in common.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Rollout *v1alpha1.Rollout `json:"rollout"`
	} `json:"spec"`
	// An EdgeConfig's status has every field of an EdgeService's that matters here.
	Status v1alpha1.EdgeConfigStatus `json:"status"`
}

// String names the object as the tool's commands take it.
func (o *Object) String() string {
	if o.Namespace == "" {
		return strings.ToLower(o.Kind) + "/" + o.Name
	}
	return strings.ToLower(o.Kind) + "/" + o.Namespace + "/" + o.Name
}

// hasWaves is false for an object whose changes go to all devices at once.
func (o *Object) hasWaves() bool { return o.Kind == "EdgeConfig" || o.Spec.Rollout != nil }

func (o *Object) requireWaves() error {
	if o.hasWaves() {
		return nil
	}
	return fmt.Errorf("%s has no rollout, so a change reaches all its devices at once and no revision is kept: give it spec.rollout", o)
}

func (o *Object) paused() bool {
	value, set := o.Annotations[v1alpha1.PausedAnnotation]
	return set && value != "false"
}

// undone says whether the devices are given another revision than the spec.
func (o *Object) undone() bool {
	r := o.Status.Rollout
	return r != nil && r.Revision != r.SpecRevision
}

// Unobserved describes the change that the status does not reflect yet. It is empty if the status is up to date.
func (o *Object) Unobserved() string {
	switch r := o.Status.Rollout; {
	case o.Status.ObservedGeneration != o.Generation:
		return fmt.Sprintf("no bridge of the fleet %s has checked generation %d yet", cmp.Or(o.Labels[v1alpha1.FleetLabel], v1alpha1.DefaultFleet), o.Generation)
	case r != nil && r.ObservedUndo != o.Annotations[v1alpha1.UndoAnnotation]:
		return "no bridge has seen the last undo yet"
	case r != nil && r.ObservedResume != o.Annotations[v1alpha1.ResumeAnnotation]:
		return "no bridge has seen the last resume yet"
	}
	return ""
}

// revisionName puts a revision in words.
func revisionName(n int64) string {
	if n == 0 {
		return "revision 0 (no object)"
	}
	return fmt.Sprint("revision ", n)
}
