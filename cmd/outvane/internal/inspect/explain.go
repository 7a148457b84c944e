package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/show"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/topics"
)

// Explanation is what the cluster can prove about one object's aggregate.
type Explanation struct {
	Sheet show.Sheet
	// Devices are worst first.
	Devices []Verdict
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
		return nil, fmt.Errorf("an EdgeDevice is no aggregate: run outvane describe %s", ref.Name)
	}
	object, err := c.get(ctx, k, ref)
	if err != nil {
		return nil, err
	}
	var e Explanation
	sheet, fleet := &e.Sheet, optIn(object)
	sheet.Add("Object", "%s", ref)
	if fleet == "" {
		sheet.Add("Fleet", "none, so no bridge looks at it: add the label %s=%s", v1alpha1.FleetLabel, v1alpha1.DefaultFleet)
		return &e, nil
	}
	sheet.Add("Fleet", "%s", fleet)
	all, err := list[v1alpha1.EdgeDevice](ctx, c, devices, "", metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	place, saved := addPlacement(sheet, ref, object), records{}
	if ref.Kind != groupKind {
		if saved, err = c.records(ctx, object); err != nil {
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
		place = asAssigned(sheet, place, object, assigned, all)
	}
	current := addStatus(sheet, object, evidenceOf(object, saved.own), maxEvidenceAge(ref.Kind))
	j := judge{fleet: fleet, job: ref.Kind == kinds.Job.Name(), current: current, checkpoints: saved.checkpoints}
	j.sources = placement.Split(object.GetAnnotations()[v1alpha1.SourcesAnnotation])
	e.Devices = j.verdicts(place, all, conditionsOf(object))
	c.addEvents(ctx, sheet, "Events", object)
	sheet.Add("Devices", "%s", tally(e.Devices))
	return &e, nil
}

// resolve spells out the kind, and fills in the namespace.
func (c *Cluster) resolve(ctx context.Context, ref topics.ObjectRef) (topics.ObjectRef, kind, error) {
	served, err := c.kinds(ctx)
	if err != nil {
		return ref, kind{}, err
	}
	k, found := findKind(served, ref.Kind)
	switch {
	case !found:
		return ref, k, fmt.Errorf("the cluster has no kind %q: see kubectl api-resources", ref.Kind)
	case k.namespaced:
		ref.Namespace = cmp.Or(ref.Namespace, c.Namespace)
	default:
		ref.Namespace = ""
	}
	ref.Kind = k.name
	return ref, k, nil
}

func (c *Cluster) get(ctx context.Context, k kind, ref topics.ObjectRef) (*unstructured.Unstructured, error) {
	object, err := c.Dynamic.Resource(k.resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return object, nil
}

func addPlacement(sheet *show.Sheet, ref topics.ObjectRef, object *unstructured.Unstructured) placement.Placement {
	p := placement.Of(object, placement.DefaultDevices(object))
	if ref.Kind == groupKind {
		p = groupPlacement(object)
	}
	if len(p.Names) > 0 {
		sheet.Add("Placement", "%s by name", show.Plural(len(p.Names), "device"))
	}
	if p.Selector != nil {
		sheet.Add("Placement", "%s", show.Join(" that match ", "all devices", p.Selector.String()))
	}
	for _, problem := range p.Problems {
		sheet.Add("Placement", "%s", problem.Message)
	}
	return p
}

// asAssigned returns the devices that the bridge has given the object to. They
// differ from those that it asks for after a faulty edit, and for a Job under way.
func asAssigned(sheet *show.Sheet, asked placement.Placement, object metav1.Object, assigned assignments, all []v1alpha1.EdgeDevice) placement.Placement {
	names, fixed := assigned.devicesOf(object)
	if names == nil {
		return asked
	}
	if fixed {
		sheet.Add("Placement", "was fixed at the first report")
	}
	if fixed && len(asked.Skipped) > 0 {
		sheet.Add("Placement", "skips %s", strings.Join(sets.List(asked.Skipped), ", "))
		names = names.Difference(asked.Skipped)
	}
	// One that is named, but is in another fleet, is still worth a line.
	for _, device := range all {
		if asked.Names.Has(device.Name) && placement.FleetOf(&device) != placement.FleetOf(object) {
			names.Insert(device.Name)
		}
	}
	return placement.Placement{Names: names}
}

func groupPlacement(object *unstructured.Unstructured) (p placement.Placement) {
	var group v1alpha1.EdgeGroup
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &group)
	if err == nil {
		p.Selector, err = metav1.LabelSelectorAsSelector(&group.Spec.Selector)
	}
	if err != nil {
		p.Selector, p.Problems = nil, []placement.Problem{{Message: "spec.selector selects no device: " + err.Error()}}
	}
	return p
}

// addStatus reports whether the status is of this generation, and has been checked lately.
func addStatus(sheet *show.Sheet, object *unstructured.Unstructured, e evidence, maxAge time.Duration) (current bool) {
	status, _, _ := unstructured.NestedMap(object.Object, "status")
	var counts []string
	for _, field := range slices.Sorted(maps.Keys(status)) {
		if n, isCount := status[field].(int64); isCount && field != "observedGeneration" {
			counts = append(counts, fmt.Sprintf("%s=%d", field, n))
		}
	}
	sheet.AddList("Status", strings.Join(counts, " "))
	if delete(status, "observedGeneration"); len(status) == 0 {
		sheet.Add("Status", "empty: no device has reported on it, or no bridge runs for this fleet")
	}
	if e.generation > 0 && e.generation < object.GetGeneration() {
		sheet.Add("Status", "speaks of generation %d, and the object is at %d", e.generation, object.GetGeneration())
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

func conditionsOf(object *unstructured.Unstructured) (conditions []metav1.Condition) {
	items, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, item := range items {
		var condition metav1.Condition
		if fields, ok := item.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &condition) == nil {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}
