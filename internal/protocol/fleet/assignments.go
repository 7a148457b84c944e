package fleet

import (
	"fmt"
	"time"

	"github.com/outvane/outvane/topics"
)

// Manifest is an object as its devices receive it. They all share one.
type Manifest struct {
	object  topics.ObjectRef
	uid     string
	payload []byte // nil for an object that is kept and not sent
	digest  topics.Digest
}

// NewManifest wraps an object's JSON and its rule's inputs, or says that they are too large to send.
func (f *Fleet) NewManifest(object topics.ObjectRef, uid string, manifest []byte, inputs ...topics.RuleInput) (*Manifest, error) {
	return f.ManifestOf(topics.Assignment{Object: object, Manifest: manifest, Inputs: inputs}, uid)
}

// ManifestOf is [Fleet.NewManifest] for a whole message.
func (f *Fleet) ManifestOf(a topics.Assignment, uid string) (*Manifest, error) {
	payload, err := topics.Encode(a)
	if err != nil {
		return nil, err
	}
	if limit := f.opts.Limits.MessageBytes; int64(len(payload)) > limit {
		return nil, fmt.Errorf("the object takes %d bytes, and a message may have %d: shrink it, or raise --max-message-bytes on the bridge and the agents", len(payload), limit)
	}
	return &Manifest{object: a.Object, uid: uid, payload: payload, digest: topics.DigestOf(payload)}, nil
}

// Size returns the bytes that the manifest takes on the link and on a device.
func (m *Manifest) Size() int64 {
	if m == nil {
		return 0
	}
	return int64(len(m.payload))
}

// assignments say what devices are to hold, and what they are to delete. Whatever
// else a device holds is left alone. The maps are keyed by device, known or not.
type assignments struct {
	assigned  map[string]map[topics.ObjectRef]*Manifest
	withdrawn map[string]map[topics.ObjectRef]withdrawal
	assigning bool
	deleted   func(topics.ObjectRef)
	listed    func(device string)
}

type withdrawal struct {
	since time.Time
	done  bool // the device has shown that it does not hold the object
}

func newAssignments() assignments {
	return assignments{
		assigned: map[string]map[topics.ObjectRef]*Manifest{}, withdrawn: map[string]map[topics.ObjectRef]withdrawal{},
		deleted: func(topics.ObjectRef) {}, listed: func(string) {},
	}
}

// WatchAssignments sets what follows a change of [Fleet.Deleted], and of [Fleet.Leftovers].
// Both are called with the fleet locked, so they should only queue a key.
func (f *Fleet) WatchAssignments(deleted func(topics.ObjectRef), listed func(device string)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.deleted, f.listed = deleted, listed
}

// Assign sends a device an object, and lets its reports count towards the object's status. It is idempotent.
func (f *Fleet) Assign(device string, m *Manifest) {
	f.mu.Lock()
	defer f.mu.Unlock()
	deleteEntry(f.withdrawn, device, m.object)
	if old := f.assigned[device][m.object]; old == nil || old.digest != m.digest {
		putEntry(f.assigned, device, m.object, m)
		f.sendChange(device, m.object)
	}
}

// Keep lets a device's reports count towards an object's status, and lets the device keep whichever version it has.
func (f *Fleet) Keep(device string, object topics.ObjectRef, uid string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if old := f.assigned[device][object]; old == nil || old.uid != uid {
		putEntry(f.assigned, device, object, &Manifest{object: object, uid: uid})
	}
}

// Unassign makes a device delete an object, now or when it returns. It is idempotent.
func (f *Fleet) Unassign(device string, object topics.ObjectRef) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unassign(device, object)
}

func (f *Fleet) unassign(device string, object topics.ObjectRef) {
	sent := f.assigned[device][object].Size() > 0
	deleteEntry(f.assigned, device, object)
	if _, again := f.withdrawn[device][object]; again {
		return
	}
	putEntry(f.withdrawn, device, object, withdrawal{since: f.opts.Now()})
	// A device that may never have had the object is not told of it. Its digest will show if it does.
	if d := f.devices[device]; sent || d != nil && d.delivery.kept[object] != 0 {
		f.sendChange(device, object)
	}
}

// Deleted reports whether a device has shown, since [Fleet.Unassign], that it does not hold the object.
func (f *Fleet) Deleted(device string, object topics.ObjectRef) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.withdrawn[device][object].done
}

// EndWithdrawal forgets a [Fleet.Unassign].
func (f *Fleet) EndWithdrawal(device string, object topics.ObjectRef) {
	f.mu.Lock()
	defer f.mu.Unlock()
	deleteEntry(f.withdrawn, device, object)
}

// Load returns how many objects are being sent to a device, and their size, less the one named.
func (f *Fleet) Load(device string, except topics.ObjectRef) (objects int, bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for object, m := range f.assigned[device] {
		if object != except && m.Size() > 0 {
			objects, bytes = objects+1, bytes+m.Size()
		}
	}
	return objects, bytes
}

func putEntry[V any](byDevice map[string]map[topics.ObjectRef]V, device string, object topics.ObjectRef, value V) {
	if byDevice[device] == nil {
		byDevice[device] = map[topics.ObjectRef]V{}
	}
	byDevice[device][object] = value
}

func deleteEntry[V any](byDevice map[string]map[topics.ObjectRef]V, device string, object topics.ObjectRef) {
	if delete(byDevice[device], object); len(byDevice[device]) == 0 {
		delete(byDevice, device)
	}
}
