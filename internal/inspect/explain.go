package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/placement"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// Explanation is what the cluster can prove about one object's aggregate.
type Explanation struct {
	Sheet show.Sheet
	// Devices are worst first.
	Devices []Verdict
}

const groupKind = "edgegroup.outvane.dev"

// Explain reads an object, its devices, its checkpoints and its Events. The
// kind is as kubectl takes it, and no namespace means the kubeconfig's.
func (c *Cluster) Explain(ctx context.Context, typed topics.ObjectRef) (*Explanation, error) {
	ref, object, err := c.find(ctx, typed)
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
	place := addPlacement(sheet, ref, object)
	addStatus(sheet, object)

	all, err := list[v1alpha1.EdgeDevice](ctx, c, devices, "", metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	checkpoints, err := c.checkpoints(ctx, ref, object)
	if err != nil {
		return nil, err
	}
	j := judge{fleet: fleet, job: ref.Kind == "job.batch", checkpoints: checkpoints}
	e.Devices = j.verdicts(place, all, conditionsOf(object))
	c.addEvents(ctx, sheet, "Events", object)
	sheet.Add("Devices", "%s", tally(e.Devices))
	return &e, nil
}

func (c *Cluster) find(ctx context.Context, ref topics.ObjectRef) (topics.ObjectRef, *unstructured.Unstructured, error) {
	served, err := c.kinds(ctx)
	if err != nil {
		return ref, nil, err
	}
	k, found := findKind(served, ref.Kind)
	switch {
	case !found:
		return ref, nil, fmt.Errorf("the cluster has no kind %q: see kubectl api-resources", ref.Kind)
	case k.resource == devices:
		return ref, nil, fmt.Errorf("an EdgeDevice is no aggregate: run outvane describe %s", ref.Name)
	case k.namespaced:
		ref.Namespace = cmp.Or(ref.Namespace, c.Namespace)
	default:
		ref.Namespace = ""
	}
	ref.Kind = k.name
	object, err := c.Dynamic.Resource(k.resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return ref, nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return ref, object, nil
}

func addPlacement(sheet *show.Sheet, ref topics.ObjectRef, object *unstructured.Unstructured) placement.Placement {
	p := placementOf(object)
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

func addStatus(sheet *show.Sheet, object *unstructured.Unstructured) {
	status, _, _ := unstructured.NestedMap(object.Object, "status")
	var counts []string
	for _, field := range slices.Sorted(maps.Keys(status)) {
		if n, isCount := status[field].(int64); isCount && field != "observedGeneration" {
			counts = append(counts, fmt.Sprintf("%s=%d", field, n))
		}
	}
	sheet.AddList("Status", strings.Join(counts, " "))
	if len(status) == 0 {
		sheet.Add("Status", "empty: no device has reported on it, or no bridge runs for this fleet")
	}
	if seen, has := status["observedGeneration"].(int64); has && seen < object.GetGeneration() {
		sheet.Add("Status", "speaks of generation %d, and the object is at %d", seen, object.GetGeneration())
	}
	for _, condition := range conditionsOf(object) {
		sheet.Add("Conditions", "%s", conditionLine(condition))
	}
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

// checkpoints returns what the bridge has saved about the object, by device.
func (c *Cluster) checkpoints(ctx context.Context, ref topics.ObjectRef, object metav1.Object) (map[string][]v1alpha1.SourceCheckpoint, error) {
	if ref.Kind == groupKind {
		return nil, nil
	}
	records, err := list[v1alpha1.EdgeReport](ctx, c, reports, ref.Namespace, metav1.ListOptions{})
	saved := map[string][]v1alpha1.SourceCheckpoint{}
	for _, record := range records {
		if record.Spec.UID == object.GetUID() {
			saved[record.Spec.Device] = record.Spec.Sources
		}
	}
	return saved, err
}
