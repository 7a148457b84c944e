package localapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// hasRule reports whether the bridge is known to have a rule for the kind. The bridge assigns no object whose kind has none.
func hasRule(kind string, assignments []topics.Assignment) bool {
	_, builtin := kinds.Find(kind)
	return builtin || slices.ContainsFunc(assignments, func(a topics.Assignment) bool { return a.Object.Kind == kind })
}

func noRule(kind string) string {
	return "the kind " + kind + " has no built-in rule, so its objects are assigned only if the bridge's config has a rule for it"
}

// checkReport refuses what the bridge would leave out.
func checkReport(object topics.ObjectRef, report topics.ReportBody, assignments []topics.Assignment) error {
	var inputs []topics.RuleInput
	if i := slices.IndexFunc(assignments, func(a topics.Assignment) bool { return a.Object.Kind == object.Kind }); i >= 0 {
		inputs = assignments[i].Inputs
	}
	_, countersErr := kinds.ParseCounters(report) // they are checkpointed, whatever the kind
	if err := cmp.Or(kinds.Check(object.Kind, inputs, report), countersErr); err != nil {
		return invalid("%v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(report.Counters)) {
		if report.Counters[name] < 0 {
			return invalid("counters: %.80q is negative: a number that can fall belongs in metrics", name)
		}
	}
	return nil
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
	if _, builtin := kinds.Find(ref.Kind); builtin || strings.Contains(ref.Kind, ".") {
		return ref, true, nil
	}
	var candidates, sameName []string
	consider := func(other topics.ObjectRef) {
		if bare, _, _ := strings.Cut(other.Kind, "."); bare == ref.Kind {
			if !slices.Contains(candidates, other.Kind) {
				candidates = append(candidates, other.Kind)
			}
			if other.Namespace == ref.Namespace && other.Name == ref.Name {
				sameName = append(sameName, other.Kind)
			}
		}
	}
	for _, kind := range kinds.Builtin() {
		consider(topics.ObjectRef{Kind: kind.Name()})
	}
	for _, assignment := range assignments {
		consider(assignment.Object)
	}
	a.device.EachReported(consider)
	if len(sameName) > 0 && !slices.Contains(candidates, ref.Kind) {
		candidates = sameName
	}
	slices.Sort(candidates)
	switch candidates = slices.Compact(candidates); {
	case len(candidates) == 0:
		return ref, false, nil
	case len(candidates) > 1 && candidates[0] != ref.Kind:
		return ref, false, refuse(http.StatusConflict, "kind: %q is ambiguous: use %s", ref.Kind, strings.Join(candidates, " or "))
	}
	ref.Kind = candidates[0]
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
