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
	"github.com/outvane/outvane/bridge/internal/fleet"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/placement"
	"github.com/outvane/outvane/topics"
)

// assignments decides which devices have which objects, and tells the fleet. It
// makes no request, so it runs in the caches' handlers and waits behind no write.
type assignments struct {
	o       Options
	changed func(topics.ObjectRef)

	mu      sync.Mutex
	objects map[topics.ObjectRef]*assignment
}

// assignment is one object that has opted in.
type assignment struct {
	placement.Placement
	object   *unstructured.Unstructured
	manifest *fleet.Manifest // nil if it cannot be sent
	devices  sets.Set[string]
	foreign  sets.Set[string] // named, but in another fleet
}

func newAssignments(o Options, changed func(topics.ObjectRef)) *assignments {
	a := &assignments{o: o, changed: changed, objects: map[topics.ObjectRef]*assignment{}}
	o.Devices.OnChange(a.deviceChanged)
	return a
}

func (a *assignments) put(k *kind, object *unstructured.Unstructured) {
	ref := k.ref(object)
	var defaults []string
	if k.DefaultDevices != nil {
		defaults = k.DefaultDevices(object)
	}
	next := &assignment{Placement: placement.Of(object, defaults), object: object, devices: sets.New[string](), foreign: sets.New[string]()}
	manifest, err := manifestOf(object)
	if err == nil {
		next.manifest, err = a.o.Fleet.NewManifest(ref, string(object.GetUID()), manifest)
	}
	if err != nil {
		next.Problems = append(next.Problems, placement.Problem{Reason: "TooLarge", Message: fmt.Sprintf("No device is assigned: %v", err)})
	}

	defer a.changed(ref)
	a.mu.Lock()
	defer a.mu.Unlock()
	old := cmp.Or(a.objects[ref], &assignment{})
	if reflect.DeepEqual(old.manifest, next.manifest) && reflect.DeepEqual(old.Placement, next.Placement) {
		old.object = object
		return
	}
	a.objects[ref] = next
	for name := range next.Names {
		a.place(ref, next, name, a.o.Devices.Get(name))
	}
	if next.Selector != nil {
		for device := range a.o.Devices.All() {
			a.place(ref, next, device.Name, device)
		}
	}
	for name := range old.devices.Difference(next.devices) {
		a.o.Fleet.Unassign(name, ref)
	}
}

// place decides for one device, which is nil until it first speaks, and reports whether that changed anything.
func (a *assignments) place(ref topics.ObjectRef, to *assignment, name string, device *v1alpha1.EdgeDevice) bool {
	foreign := device != nil && !a.o.Client.Owns(device)
	wanted := to.Wants(name, device) && !foreign && to.manifest != nil

	noted := setMember(to.foreign, name, foreign && to.Names.Has(name))
	if !setMember(to.devices, name, wanted) {
		return noted
	}
	if wanted {
		a.o.Fleet.Assign(name, to.manifest)
	} else {
		a.o.Fleet.Unassign(name, ref)
	}
	return true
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
	for ref, to := range a.objects {
		if a.place(ref, to, name, device) || device == nil {
			a.changed(ref)
		}
	}
}

func (a *assignments) remove(ref topics.ObjectRef) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.drop(ref)
}

// keepOnly removes the objects of a kind that keep rejects.
func (a *assignments) keepOnly(k *kind, keep func(topics.ObjectRef) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for ref := range a.objects {
		if ref.Kind == k.name && !keep(ref) {
			a.drop(ref)
		}
	}
}

func (a *assignments) drop(ref topics.ObjectRef) {
	if old := a.objects[ref]; old != nil {
		for name := range old.devices {
			a.o.Fleet.Unassign(name, ref)
		}
		delete(a.objects, ref)
		a.changed(ref)
	}
}

func (a *assignments) refs() []topics.ObjectRef {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.objects))
}

// get returns an object, or nil if it has not opted in, with its devices sorted and what is wrong with its assignment.
func (a *assignments) get(ref topics.ObjectRef) (object *unstructured.Unstructured, devices []string, problems []rules.Warning) {
	a.mu.Lock()
	defer a.mu.Unlock()
	found := a.objects[ref]
	if found == nil {
		return nil, nil, nil
	}
	for _, problem := range found.Problems {
		problems = append(problems, rules.Warning(problem))
	}
	for _, name := range sets.List(found.foreign)[:min(len(found.foreign), maxWarnings)] {
		problems = append(problems, rules.Warning{
			Reason:  "OtherFleet",
			Message: fmt.Sprintf("Device %s is left out, because it is not in the fleet %s", name, a.o.Client.Fleet),
		})
	}
	return found.object, sets.List(found.devices), problems
}

// on returns an object if it is assigned to the device, or nil.
func (a *assignments) on(device string, ref topics.ObjectRef) *unstructured.Unstructured {
	a.mu.Lock()
	defer a.mu.Unlock()
	if found := a.objects[ref]; found != nil && found.devices.Has(device) {
		return found.object
	}
	return nil
}
