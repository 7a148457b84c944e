package localapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/outvane/outvane/topics"
)

const edgeServiceKind = "edgeservice.outvane.dev"

// wellKnown are the kinds whose group a device knows before it is assigned anything.
var wellKnown = []string{
	edgeServiceKind,
	"configmap",
	"daemonset.apps",
	"deployment.apps",
	"featureextractionservice" + sednaGroup,
	"ingress.networking.k8s.io",
	"job.batch",
	"jointinferenceservice" + sednaGroup,
	"service",
	"serviceprofiledescriptor.workload.katalyst.kubewharf.io",
	"statefulset.apps",
}

func objectInPath(r *http.Request) (topics.ObjectRef, error) {
	ref, err := topics.ParseObjectRef(strings.ToLower(r.PathValue("kind")) + "/" + r.PathValue("namespace") + "/" + r.PathValue("name"))
	if err != nil {
		return ref, invalid("%v", err)
	}
	return ref, nil
}

// resolveKind gives a bare kind its group, if that is known.
func (a *api) resolveKind(ref topics.ObjectRef, assignments []topics.Assignment) (full topics.ObjectRef, known bool, err error) {
	// A kind of the core group has no longer spelling, so it is never ambiguous.
	if strings.Contains(ref.Kind, ".") || slices.Contains(wellKnown, ref.Kind) {
		return ref, true, nil
	}
	var kinds, namesakes []string
	consider := func(other topics.ObjectRef) {
		if bare, _, _ := strings.Cut(other.Kind, "."); bare == ref.Kind {
			kinds = append(kinds, other.Kind)
			if other.Namespace == ref.Namespace && other.Name == ref.Name {
				namesakes = append(namesakes, other.Kind)
			}
		}
	}
	for _, kind := range wellKnown {
		consider(topics.ObjectRef{Kind: kind})
	}
	for _, assignment := range assignments {
		consider(assignment.Object)
	}
	for _, report := range a.device.Status().Reports {
		consider(report.Object)
	}
	if len(namesakes) > 0 && !slices.Contains(kinds, ref.Kind) {
		kinds = namesakes
	}
	slices.Sort(kinds)
	switch kinds = slices.Compact(kinds); {
	case len(kinds) == 0:
		return ref, false, nil
	case len(kinds) > 1 && kinds[0] != ref.Kind:
		return ref, false, refuse(http.StatusConflict, "kind: %q is ambiguous: use %s", ref.Kind, strings.Join(kinds, " or "))
	}
	ref.Kind = kinds[0]
	return ref, true, nil
}

func find(assignments []topics.Assignment, ref topics.ObjectRef) (topics.Assignment, bool) {
	for _, assignment := range assignments {
		if assignment.Object == ref {
			return assignment, true
		}
	}
	return topics.Assignment{}, false
}
