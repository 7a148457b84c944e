package objects

import (
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rollout"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// rollsOut reports whether the object's changes go in waves.
func (k *kind) rollsOut(object *unstructured.Unstructured) bool {
	spec, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "rollout")
	return k.Health != nil && (spec != nil || k.name == kinds.EdgeConfigName)
}

// rolloutRequest reads an object that [kind.rollsOut].
func rolloutRequest(r request) (rollout.Request, *rules.Warning) {
	spec, _ := r.object.Object["spec"].(map[string]any)
	fields, _ := spec["rollout"].(map[string]any)
	var typed v1alpha1.Rollout
	var policy rollout.Policy
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed)
	if err == nil {
		policy, err = rollout.NewPolicy(typed)
	}
	if err != nil {
		return rollout.Request{}, &rules.Warning{Reason: "InvalidRollout", Message: fmt.Sprintf("Devices keep the version that they have, because spec.rollout cannot be read: %v", err)}
	}

	spec = maps.Clone(spec)
	delete(spec, "rollout")
	delete(spec, "selector")
	var selector *string
	if r.Selector != nil {
		selector = &r.SelectorText
	}
	annotations := r.object.GetAnnotations()
	paused, hasPaused := annotations[v1alpha1.PausedAnnotation]
	return rollout.Request{
		Content: rollout.NewContent(spec, r.Names.UnsortedList(), selector), Generation: r.object.GetGeneration(), Policy: policy,
		Paused: hasPaused && paused != "false", Resume: annotations[v1alpha1.ResumeAnnotation], Undo: annotations[v1alpha1.UndoAnnotation],
		ChangeCause: annotations[v1alpha1.ChangeCauseAnnotation],
	}, nil
}

// revisionManifest returns the object as it was at a revision. Pausing, resuming or undoing the rollout does not change the result.
func (c *Controller) revisionManifest(k *kind, object *unstructured.Unstructured, m *rollout.Machine, number int64) (*fleet.Manifest, error) {
	text, generation := m.Revision(number)
	var spec map[string]any
	if err := utiljson.Unmarshal(text, &spec); err != nil {
		return nil, err
	}
	revision := k.stub(k.ref(object), object.GetUID())
	revision.Object["spec"] = spec
	revision.SetGeneration(generation)
	revision.SetCreationTimestamp(object.GetCreationTimestamp())
	if k.name != kinds.EdgeConfigName { // the agent reads neither annotations nor labels of an EdgeConfig
		annotations := object.GetAnnotations()
		for _, key := range []string{v1alpha1.PausedAnnotation, v1alpha1.ResumeAnnotation, v1alpha1.UndoAnnotation, v1alpha1.ChangeCauseAnnotation} {
			delete(annotations, key)
		}
		revision.SetAnnotations(annotations)
		revision.SetLabels(object.GetLabels())
	}
	manifest, err := manifestOf(revision)
	if err != nil {
		return nil, err
	}
	return c.o.Fleet.NewManifest(k.ref(object), string(object.GetUID()), manifest, k.Inputs...)
}
