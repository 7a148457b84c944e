package objects

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/topics"
)

// leftovers are the objects that a device holds and the cluster has no record of,
// as after a restore. The operator is told of them, and may have them deleted.
type leftovers struct {
	o Options
	// checks has the devices to look at.
	checks *kube.Queue[string]

	mu sync.Mutex
	// unassign has, for each object, the devices whose [v1alpha1.UnassignAnnotation] names it.
	unassign map[topics.ObjectRef]sets.Set[string]
}

func newLeftovers(o Options, reassign func(topics.ObjectRef)) *leftovers {
	l := &leftovers{o: o, unassign: map[topics.ObjectRef]sets.Set[string]{}}
	l.checks = kube.NewQueue(o.Client, "leftovers", refreshPause, l.check)
	o.Devices.OnChange(func(old, current *v1alpha1.EdgeDevice) {
		if old == nil && current != nil {
			l.checks.Add(current.Name) // the list of objects that the device holds may have arrived before its EdgeDevice
		}
		if l.annotation(old) == l.annotation(current) {
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		before, _ := l.parse(old)
		after, err := l.parse(current)
		for _, ref := range before {
			if l.unassign[ref].Delete(old.Name).Len() == 0 {
				delete(l.unassign, ref)
			}
			reassign(ref)
		}
		for _, ref := range after {
			l.unassign[ref] = l.unassign[ref].Union(sets.New(current.Name))
			reassign(ref)
		}
		if err != nil {
			l.warn(current, "InvalidAnnotation", "An entry of %s is left out: %v", v1alpha1.UnassignAnnotation, err)
		}
	})
	return l
}

func (l *leftovers) annotation(device *v1alpha1.EdgeDevice) string {
	if device == nil || !l.o.Client.Owns(device) {
		return ""
	}
	return device.Annotations[v1alpha1.UnassignAnnotation]
}

func (l *leftovers) parse(device *v1alpha1.EdgeDevice) (refs []topics.ObjectRef, lastErr error) {
	for _, text := range placement.Split(l.annotation(device)) {
		if ref, err := topics.ParseObjectRef(text); err != nil {
			lastErr = err
		} else {
			refs = append(refs, ref)
		}
	}
	return refs, lastErr
}

// unassigned returns the devices that the operator has told to delete an object.
func (l *leftovers) unassigned(ref topics.ObjectRef) sets.Set[string] {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unassign[ref].Clone()
}

func (l *leftovers) check(_ context.Context, name string) error {
	device := l.o.Devices.Get(name)
	if device == nil || !l.o.Client.Owns(device) {
		return nil
	}
	unknown, refused := l.o.Fleet.Leftovers(name)
	if len(unknown) > 0 {
		l.warn(device, "UnknownAssignments", "The device keeps objects that the cluster has no record of. To delete them there, name them in this EdgeDevice's annotation %s: %s",
			v1alpha1.UnassignAnnotation, rules.Enumerate(refNames(unknown)))
	}
	if len(refused) > 0 {
		l.warn(device, "AssignmentsRefused", "The device keeps what it had of objects that are over its --max-message-bytes: %s", rules.Enumerate(refNames(refused)))
	}
	if objects, size := l.o.Fleet.SetAside(name); len(objects) > 0 {
		l.warn(device, "AssignmentsSetAside", "The broker does not carry a message of %d bytes, and the device's agent cannot receive one in parts. Upgrade it, or raise the broker's packet limit, to send: %s",
			size, rules.Enumerate(refNames(objects)))
	}
	return nil
}

func (l *leftovers) warn(device *v1alpha1.EdgeDevice, reason, format string, args ...any) {
	l.o.Events.Emit(kube.Event{Object: devices.Reference(device), Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func refNames(refs []topics.ObjectRef) (names []string) {
	for _, ref := range refs {
		names = append(names, ref.String())
	}
	return names
}
