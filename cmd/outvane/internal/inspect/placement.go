package inspect

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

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

// asAssigned returns the devices that the bridge has assigned the object to. They differ
// from the object's own placement after a faulty edit, and for a Job under way.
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
	// A device that is named, but is in another fleet, still gets a row in the table.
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
