package objects

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// assignments tracks the objects that have opted in, and the devices that each
// asks for. It makes no API request, so it can run in the caches' handlers.
type assignments struct {
	o Options
	// reassign asks for a new plan, and reaggregate for a new status.
	reassign, reaggregate func(topics.ObjectRef)

	mu      sync.Mutex
	objects map[topics.ObjectRef]*assignment
}

// assignment is one object that has opted in.
type assignment struct {
	request
	// version counts the changes of the request.
	version int
	plan    *plan // nil until assign first sets it
}

// request is what an object asks for.
type request struct {
	placement.Placement
	object   *unstructured.Unstructured
	manifest *fleet.Manifest // nil if it cannot be sent
	// refusal says why the object may not be assigned at all, and unsendable why it has no manifest.
	refusal, unsendable *rules.Warning
	selected            sets.Set[string]
	foreign             sets.Set[string] // named, but in another fleet
}

func newAssignments(o Options, reassign, reaggregate func(topics.ObjectRef)) *assignments {
	a := &assignments{o: o, reassign: reassign, reaggregate: reaggregate, objects: map[topics.ObjectRef]*assignment{}}
	o.Devices.OnChange(a.deviceChanged)
	return a
}

func (a *assignments) newRequest(k *kind, object *unstructured.Unstructured) request {
	r := request{Placement: placement.Of(object, placement.DefaultDevices(object)), object: object, selected: sets.New[string](), foreign: sets.New[string]()}
	if k.Result == nil {
		r.Skipped = nil
	}
	switch namespace := object.GetNamespace(); {
	case !a.o.Limits.admits(namespace, a.o.Client.Namespace):
		r.refusal = &rules.Warning{
			Reason:  "NamespaceNotAllowed",
			Message: fmt.Sprintf("Nothing is sent to devices, because the bridge's --namespaces does not list %s. A device that has the object keeps it as it was.", namespace),
		}
	case r.Ambiguous != nil:
		r.refusal = (*rules.Warning)(r.Ambiguous)
	}
	manifest, err := manifestOf(object)
	if err == nil {
		r.manifest, err = a.o.Fleet.ManifestOf(topics.Assignment{Object: k.ref(object), Manifest: manifest, Inputs: k.Inputs, Deadline: rules.JobDeadline(object)}, string(object.GetUID()))
	}
	if err != nil {
		r.unsendable = &rules.Warning{Reason: "TooLarge", Message: fmt.Sprintf("Devices keep the version that they have, because %v", err)}
	}
	return r
}

func (a *assignments) put(k *kind, object *unstructured.Unstructured) {
	ref, next := k.ref(object), a.newRequest(k, object)
	a.mu.Lock()
	defer a.mu.Unlock()
	found := a.objects[ref]
	if found == nil || found.object.GetUID() != object.GetUID() {
		found = &assignment{}
		a.objects[ref] = found
	} else if reflect.DeepEqual(found.manifest, next.manifest) && reflect.DeepEqual(found.Placement, next.Placement) && rules.JobStopped(found.object) == rules.JobStopped(object) {
		found.object = object
		a.reaggregate(ref)
		return
	}
	for name := range next.Names {
		a.match(&next, name, a.o.Devices.Get(name))
	}
	if next.Selector != nil {
		for device := range a.o.Devices.All() {
			a.match(&next, device.Name, device)
		}
	}
	found.request = next
	found.version++
	a.reassign(ref)
}

// match updates r's selected and foreign sets for one device, and reports whether either changed. device is nil if it has no EdgeDevice.
func (a *assignments) match(r *request, name string, device *v1alpha1.EdgeDevice) bool {
	ours := device != nil && a.o.Client.Owns(device)
	foreign := setMember(r.foreign, name, device != nil && !ours && r.Names.Has(name))
	selected := setMember(r.selected, name, ours && r.Selects(device))
	return foreign || selected
}

func setMember(set sets.Set[string], name string, member bool) (changed bool) {
	changed = set.Has(name) != member
	if member {
		set.Insert(name)
	} else {
		set.Delete(name)
	}
	return changed
}

func (a *assignments) deviceChanged(old, current *v1alpha1.EdgeDevice) {
	if old != nil && current != nil && maps.Equal(old.Labels, current.Labels) {
		return
	}
	name := cmp.Or(current, old).Name
	a.mu.Lock()
	defer a.mu.Unlock()
	// The cache may be ahead of this event, and put may have read it.
	device := a.o.Devices.Get(name)
	for ref, found := range a.objects {
		if a.match(&found.request, name, device) || found.plan != nil && found.plan.devices.Has(name) && !found.selected.Has(name) {
			found.version++
			a.reassign(ref)
		} else if device == nil {
			a.reaggregate(ref) // the deleted device's checkpoint may have to be discarded
		}
	}
}

func (a *assignments) remove(ref topics.ObjectRef) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.objects, ref)
	a.reassign(ref)
}

// keepOnly removes the objects of a kind that keep rejects.
func (a *assignments) keepOnly(k *kind, keep func(topics.ObjectRef) bool) {
	for _, ref := range a.refs() {
		if ref.Kind == k.name && !keep(ref) {
			a.remove(ref)
		}
	}
}

func (a *assignments) refs() []topics.ObjectRef {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.objects))
}

// get returns a copy of an object's assignment, or nil if it has not opted in.
func (a *assignments) get(ref topics.ObjectRef) *assignment {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.objects[ref] == nil {
		return nil
	}
	found := *a.objects[ref]
	found.selected, found.foreign = found.selected.Clone(), found.foreign.Clone()
	return &found
}

// setPlan stores an object's plan and, if it differs, queues the object's status. The plan must not be modified afterwards.
func (a *assignments) setPlan(ref topics.ObjectRef, from *assignment, p plan) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p.version = from.version
	if found := a.objects[ref]; found != nil && found.object.GetUID() == from.object.GetUID() && !reflect.DeepEqual(found.plan, &p) {
		found.plan = &p
		a.reaggregate(ref)
	}
}

// planned returns an object and its plan. The object is nil if it has not opted in, and the plan is nil if it is missing or out of date.
func (a *assignments) planned(ref topics.ObjectRef) (*unstructured.Unstructured, *plan) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch found := a.objects[ref]; {
	case found == nil:
		return nil, nil
	case found.plan == nil || found.plan.version != found.version:
		return found.object, nil
	default:
		return found.object, found.plan
	}
}

// checkpointable returns the object if the device counts in its status and may be checkpointed, and otherwise nil.
func (a *assignments) checkpointable(device string, ref topics.ObjectRef) *unstructured.Unstructured {
	a.mu.Lock()
	defer a.mu.Unlock()
	if found := a.objects[ref]; found != nil && found.plan != nil && found.plan.cached && found.plan.counted.Has(device) {
		return found.object
	}
	return nil
}
