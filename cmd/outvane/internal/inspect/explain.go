package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// Explanation is what the cluster shows of one object and its devices.
type Explanation struct {
	Sheet show.Sheet
	// Devices are worst first.
	Devices []DeviceState
}

const (
	deviceKind = "edgedevice.outvane.dev"
	groupKind  = "edgegroup.outvane.dev"
)

// Explain reads an object, its devices, its checkpoints and its Events. The
// kind is as kubectl takes it, and no namespace means the kubeconfig's.
func (c *Cluster) Explain(ctx context.Context, typed topics.ObjectRef) (*Explanation, error) {
	ref, k, err := c.resolve(ctx, typed)
	if err != nil {
		return nil, err
	}
	if ref.Kind == deviceKind {
		return nil, fmt.Errorf("an EdgeDevice has no devices of its own: run outvane describe %s", ref.Name)
	}
	object, err := c.get(ctx, k, ref)
	if err != nil {
		return nil, err
	}
	var e Explanation
	sheet, fleet := &e.Sheet, fleetOf(object)
	sheet.Add("Object", "%s", ref)
	if fleet == "" {
		sheet.Add("Fleet", "none, so no bridge looks at it: add the label %s=%s", v1alpha1.FleetLabel, v1alpha1.DefaultFleet)
		return &e, nil
	}
	if ref.Kind == kinds.ConfigMap.Name() && strings.HasPrefix(ref.Name, kinds.IssuerStatePrefix) {
		sheet.Add("Fleet", "none: a name that starts with %s is for an issuer's state, which is never sent", kinds.IssuerStatePrefix)
		return &e, nil
	}
	sheet.Add("Fleet", "%s", fleet)
	all, err := list[v1alpha1.EdgeDevice](ctx, c, deviceResource, "", metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	place, saved := addPlacement(sheet, ref, object), objectReports{}
	if ref.Kind != groupKind {
		if saved, err = c.reportsAbout(ctx, object); err != nil {
			return nil, err
		}
		assigned, err := c.assignments(ctx)
		assigned = assigned.inFleet(fleet)
		if _, builtin := kinds.Find(ref.Kind); err != nil {
			sheet.Add("Placement", "is as the object asks, and may not be what the bridge did: %v", err)
		} else if !builtin && saved.own == nil && !assigned.haveKind(ref.Kind) {
			sheet.Add("Rule", "none: the kind %s has no built-in rule, and no bridge of this fleet has used one of its own, "+
				"so nothing is sent or written. Add one under rules in the bridge's --config file.", ref.Kind)
			return &e, nil
		}
		if given, _ := assigned.devicesOf(object); err == nil && given == nil && ref.Kind == kinds.ConfigMap.Name() {
			sheet.Add("Placement", "no bridge has assigned it: one must run, have %s in its --namespaces, and be allowed to list ConfigMaps in each of those", ref.Namespace)
		}
		// A device whose wave has not come may have been given nothing yet.
		if _, rollsOut, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "rollout"); !rollsOut || !isOutvaneKind(object) {
			place = asAssigned(sheet, place, object, assigned, all)
		}
	}
	current := addStatus(sheet, object, evidenceOf(object, saved.own), maxEvidenceAge(ref.Kind))
	facts := objectFacts{fleet: fleet, job: ref.Kind == kinds.Job.Name(), checkpoints: saved.checkpoints}
	facts.sources = placement.Split(object.GetAnnotations()[v1alpha1.SourcesAnnotation])
	if ref.Kind != groupKind { // a group's fault list adds nothing to its EdgeDevices
		facts.faults = faultsOf(object, goalConditionType(ref.Kind), saved.own)
		facts.faults.othersReady = facts.faults.othersReady && current
	}
	e.Devices = facts.deviceStates(place, all)
	c.addEvents(ctx, sheet, "Events", object)
	sheet.Add("Devices", "%s", countStates(e.Devices))
	return &e, nil
}

// addStatus adds the object's status to the sheet, and reports whether it is of this generation and was checked within maxAge.
func addStatus(sheet *show.Sheet, object *unstructured.Unstructured, e evidence, maxAge time.Duration) (current bool) {
	if object.GetAPIVersion() == kinds.ConfigMap.Version && object.GetKind() == kinds.ConfigMap.Kind {
		sheet.Add("Status", "none: a ConfigMap has no status, so the cluster does not show which version a device holds")
		return false
	}
	status, _, _ := unstructured.NestedMap(object.Object, "status")
	var counts []string
	for _, field := range slices.Sorted(maps.Keys(status)) {
		if n, isCount := status[field].(int64); isCount && field != "observedGeneration" && field != "moreAtFault" {
			counts = append(counts, fmt.Sprintf("%s=%d", field, n))
		}
	}
	sheet.AddList("Status", strings.Join(counts, " "))
	if rollout, _ := status["rollout"].(map[string]any); rollout != nil && isOutvaneKind(object) {
		sheet.Add("Rollout", "%v: %v updated, %v updating, %v waiting, %v failed, %v offline, %v unsupported", rollout["phase"],
			rollout["updated"], rollout["updating"], rollout["waiting"], rollout["failed"], rollout["offline"], rollout["unsupported"])
	}
	if delete(status, "observedGeneration"); len(status) == 0 {
		sheet.Add("Status", "empty: no device has reported on it, or no bridge runs for this fleet")
	}
	if e.generation > 0 && e.generation < object.GetGeneration() {
		sheet.Add("Status", "is about generation %d, and the object is at %d", e.generation, object.GetGeneration())
	}
	age := time.Since(e.verified)
	if age <= maxAge {
		sheet.Add("Verified", "%s ago", show.Age(age))
	} else if !e.verified.IsZero() {
		sheet.Add("Verified", "%s ago, so it may no longer be true: check that a bridge runs, and reaches the broker", show.Age(age))
	}
	for _, condition := range conditionsOf(object) {
		sheet.Add("Conditions", "%s", conditionLine(condition))
	}
	return age <= maxAge && e.generation >= object.GetGeneration()
}
