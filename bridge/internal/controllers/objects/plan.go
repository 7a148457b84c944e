package objects

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rollout"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// plan is what becomes of an object on each of its devices.
type plan struct {
	assignmentRecord
	// counted are the devices whose reports make the status. Those that are also in send get the current object, and the others keep what they have.
	counted, send sets.Set[string]
	skipped       sets.Set[string]
	// recalled are the counted devices that are not to hold a Job, since it is suspended or finished.
	recalled sets.Set[string]
	// notSent says why some device does not get the current object. refused says that the object may not be assigned at all.
	notSent  *rules.Warning
	refused  bool
	warnings []rules.Warning
	// cached is true once the cache shows the assignment record, which proves that its watch uses the current CRD. No checkpoint is written
	// before that: a watch that began under an earlier release's CRD drops the new fields, and a total without its tallies would count twice.
	cached  bool
	version int // of the request

	// These are nil unless the object has a rollout. The manifests are by device.
	manifests map[string]*fleet.Manifest
	rollout   *rollout.Summary
}

// planFacts is what a plan needs to know of the devices.
type planFacts struct {
	stage jobStage
	// mayHaveStarted are the devices of a Job that are out of reach, and so may hold a report on it.
	mayHaveStarted sets.Set[string]
	hasEdgeDevice  func(name string) bool
}

// makePlan compares what an object asks for with the record of which devices have it. A device
// loses the object only if the object and the device's EdgeDevice show beyond doubt that it should.
func makePlan(r request, was assignmentRecord, facts planFacts) plan {
	wanted := r.Names.Difference(r.foreign).Union(r.selected)
	unwanted := was.devices.Difference(wanted)
	problem := cmp.Or(r.refusal, (*rules.Warning)(r.Unreadable), noMatch(r, was, unwanted))
	p := plan{assignmentRecord: was, notSent: cmp.Or(r.refusal, r.unsendable, problem), refused: r.refusal != nil, warnings: r.warnings()}
	noEdgeDevice := sets.New[string]()

	switch {
	case was.fixed:
		p.notSent = cmp.Or(r.refusal, r.unsendable)
		if !rules.Finished(r.object) {
			p.warnings = append(p.warnings, devicesFixed(unwanted.Difference(r.Skipped), wanted.Difference(was.devices))...)
		}
	case p.refused && was.stored:
	case problem != nil || facts.stage != notStarted:
		// A refused object with no record may have reached the wanted devices before records were kept, or before it was refused.
		p.devices, p.fixed = was.devices.Difference(r.foreign).Union(wanted), facts.stage == started && p.notSent == nil
	default:
		staying := sets.New[string]()
		for name := range unwanted {
			if facts.mayHaveStarted.Has(name) && !r.foreign.Has(name) {
				staying.Insert(name)
			} else if r.Selector != nil && !facts.hasEdgeDevice(name) {
				noEdgeDevice.Insert(name)
			}
		}
		p.devices, p.selector = wanted.Union(noEdgeDevice).Union(staying), r.SelectorText
		p.warnings = append(p.warnings, mayHaveStarted(staying.Difference(r.Skipped))...)
	}
	if p.fixed {
		wanted = p.devices
	}
	p.withdrawn = was.withdrawn.Union(was.devices).Difference(p.devices)
	p.skipped = p.devices.Intersection(r.Skipped)
	p.counted = p.devices.Difference(noEdgeDevice).Difference(p.skipped)
	if !p.refused && r.manifest != nil {
		p.send = p.counted.Intersection(wanted)
	}
	return p
}

// noMatch warns if an edited selector matches no device, and would take the object from some. Such an edit is treated as a typo.
func noMatch(r request, was assignmentRecord, unwanted sets.Set[string]) *rules.Warning {
	if r.Selector == nil || len(r.selected) > 0 || r.SelectorText == was.selector || len(unwanted) == 0 {
		return nil
	}
	remedy := "remove the annotation " + v1alpha1.SelectorAnnotation
	if placement.BySpec(r.object) {
		remedy = "delete it"
	}
	return &rules.Warning{
		Reason:  "NoMatch",
		Message: fmt.Sprintf("The selector %.200q matches no device, so those that have the object keep it. To take it from them, %s.", r.SelectorText, remedy),
	}
}

func mayHaveStarted(staying sets.Set[string]) []rules.Warning {
	if len(staying) == 0 {
		return nil
	}
	return []rules.Warning{{
		Reason: "MayHaveStarted",
		Message: fmt.Sprintf("These devices are out of reach and may have started the Job, so they stay until they are back: %s. To go on without one, name it in the annotation %s.",
			rules.Enumerate(sets.List(staying)), v1alpha1.SkipAnnotation),
	}}
}

func devicesFixed(staying, late sets.Set[string]) (warnings []rules.Warning) {
	const reason, opening = "DevicesFixed", "A Job's devices are fixed at its first report, so "
	if len(staying) > 0 {
		warnings = append(warnings, rules.Warning{
			Reason:  reason,
			Message: fmt.Sprintf("%sthese stay: %s. To go on without one, name it in the annotation %s.", opening, rules.Enumerate(sets.List(staying)), v1alpha1.SkipAnnotation),
		})
	}
	if len(late) > 0 {
		warnings = append(warnings, rules.Warning{Reason: reason, Message: fmt.Sprintf("%sthese are not added: %s.", opening, rules.Enumerate(sets.List(late)))})
	}
	return warnings
}

func (r request) warnings() (warnings []rules.Warning) {
	for _, problem := range r.Problems {
		warnings = append(warnings, rules.Warning(problem))
	}
	// The Events on a refused object must not reveal which devices exist.
	if len(r.foreign) > 0 && r.refusal == nil {
		warnings = append(warnings, rules.Warning{Reason: "OtherFleet", Message: "These devices are left out, because they are in another fleet: " + rules.Enumerate(sets.List(r.foreign))})
	}
	return warnings
}
