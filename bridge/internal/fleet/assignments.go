package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

// Manifest is an object as its devices receive it. They all share one.
type Manifest struct {
	object  topics.ObjectRef
	uid     string
	payload []byte
	digest  topics.Digest
}

// NewManifest wraps an object's JSON, or says that it is too large to send.
func (f *Fleet) NewManifest(object topics.ObjectRef, uid string, manifest []byte) (*Manifest, error) {
	payload, err := topics.Encode(topics.Assignment{Object: object, Manifest: manifest})
	if err != nil {
		return nil, err
	}
	if limit := f.o.Limits.MessageBytes; int64(len(payload)) > limit {
		return nil, fmt.Errorf("the object takes %d bytes, and a message may have %d: shrink it, or raise --max-message-bytes on the bridge and the agents", len(payload), limit)
	}
	return &Manifest{object: object, uid: uid, payload: payload, digest: topics.DigestOf(payload)}, nil
}

// Assign gives a device an object, and with it a say in its status. Doing so again is free.
func (f *Fleet) Assign(device string, m *Manifest) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.assigned[device] == nil {
		f.assigned[device] = map[topics.ObjectRef]*Manifest{}
	}
	old := f.assigned[device][m.object]
	if old == nil || old.digest != m.digest {
		f.assigned[device][m.object] = m
		f.sendChange(device, m.payload)
	}
}

// Unassign takes an object away from a device.
func (f *Fleet) Unassign(device string, object topics.ObjectRef) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, assigned := f.assigned[device][object]; !assigned {
		return
	}
	if delete(f.assigned[device], object); len(f.assigned[device]) == 0 {
		delete(f.assigned, device)
	}
	f.sendChange(device, encode(topics.Assignment{Object: object, Removed: true}))
}

// StartAssigning says that every assignment has been made known. Until then
// none is sent, since a partial list would delete objects on devices.
func (f *Fleet) StartAssigning() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.assigning = true
	for _, name := range slices.Sorted(maps.Keys(f.devices)) {
		if d := f.devices[name]; d.Sample != nil && d.sendAgain.due(d.Sample.Digests.Assignments != f.assignedDigest(name), f.o.Now()) {
			f.resendAssignments(name)
		}
	}
}

// crossing is how long a sample that predates an assignment may still be on its way.
const crossing = 2 * time.Second

func (f *Fleet) sendChange(device string, payload []byte) {
	d := f.devices[device]
	if !f.assigning || d == nil || d.Liveness.Stale() {
		return
	}
	f.send(device, topics.KindAssignment, payload)
	// Not put off again while a difference is open, or steady changes would hide a loss for ever.
	if now := f.o.Now(); d.sendAgain.wait == 0 && now.Sub(d.sendAgain.next) > d.patience() {
		d.sendAgain.next = now.Add(crossing)
	}
}

func (f *Fleet) assignedDigest(device string) (digest topics.Digest) {
	for _, m := range f.assigned[device] {
		digest ^= m.digest
	}
	return digest
}

func (f *Fleet) resendAssignments(device string) {
	manifests := slices.SortedFunc(maps.Values(f.assigned[device]), func(a, b *Manifest) int {
		return cmp.Compare(a.object.String(), b.object.String())
	})
	index := topics.Index{Keys: []string{}, Digest: f.assignedDigest(device)}
	for _, m := range manifests {
		index.Keys = append(index.Keys, m.object.String())
	}
	f.send(device, topics.KindAssignment, encode(topics.Assignment{Index: &index}))
	for _, m := range manifests {
		f.send(device, topics.KindAssignment, m.payload)
	}
}

// assignments are what devices are to hold. The maps are keyed by device, known or not, and then by object.
type assignments struct {
	assigned  map[string]map[topics.ObjectRef]*Manifest
	assigning bool
}

func newAssignments() assignments {
	return assignments{assigned: map[string]map[topics.ObjectRef]*Manifest{}}
}

type delivery struct{}

func (f *Fleet) healAssignments(d *device, digest topics.Digest, now time.Time) {
	if f.assigning && d.sendAgain.due(digest != f.assignedDigest(d.Name), now) {
		f.resendAssignments(d.Name)
	}
}

func (f *Fleet) receiveAssigned(*device, []byte, time.Time) error { return nil }
