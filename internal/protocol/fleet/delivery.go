package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/decode"
	"github.com/outvane/outvane/topics"
)

// delivery is what the bridge knows of the assignments that one device holds.
type delivery struct {
	// kept are the objects that the device listed, and that no manifest or removal is to replace.
	kept map[topics.ObjectRef]topics.Digest
	// refused are the manifests that this run of its agent cannot take.
	refused []topics.Digest
	// setAside are those that the broker does not carry.
	setAside    map[topics.ObjectRef]bool
	runID       string
	listAskedAt time.Time // since when a list is awaited, or zero
	hasListed   bool      // it has answered before
	compared    bool      // a sample has come since the last change that was not sent
	// Sending everything to a device that gives no list is costly, and may never end the difference.
	sendAllAt   time.Time
	sendAllWait time.Duration
}

// inFlightGrace is how long a sample that predates an assignment may still be on its way.
const inFlightGrace = 2 * time.Second

// StartAssigning says that the assignments have been made known. Until then none is sent.
func (f *Fleet) StartAssigning() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.assigning = true
	for _, name := range slices.Sorted(maps.Keys(f.devices)) {
		if d := f.devices[name]; d.Sample != nil {
			f.compareAssignments(d, d.Sample.Digests.Assignments, f.opts.Now())
		}
	}
}

// Leftovers returns, sorted, the objects that a device holds and the bridge knows
// nothing of, and those that the device has refused.
func (f *Fleet) Leftovers(device string) (unknown, refused []topics.ObjectRef) {
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.devices[device]
	if d == nil {
		return nil, nil
	}
	for _, object := range sortedObjects(d.delivery.kept) {
		if f.assigned[device][object] == nil {
			unknown = append(unknown, object)
		}
	}
	for _, object := range sortedObjects(f.assigned[device]) {
		if slices.Contains(d.delivery.refused, f.assigned[device][object].digest) {
			refused = append(refused, object)
		}
	}
	return unknown, refused
}

// sendChange sends an object's manifest or its removal.
func (f *Fleet) sendChange(device string, object topics.ObjectRef) {
	d := f.devices[device]
	if d == nil {
		return
	}
	delete(d.delivery.kept, object)
	delete(d.delivery.setAside, object)
	d.delivery.sendAllAt, d.delivery.sendAllWait = time.Time{}, 0
	if !f.assigning || d.Liveness.Stale() {
		d.delivery.compared = false
		if key, _ := d.outbox.InParts(); key == object {
			d.outbox.DropParts()
		}
		return
	}
	d.outbox.Add(object)
	f.flushOutbox(d)
	// Not put off again while a difference is open, or steady changes would hide a loss for ever.
	if now := f.opts.Now(); d.resendBackoff.wait == 0 && now.Sub(d.resendBackoff.next) > d.Timeout() {
		d.resendBackoff.next = now.Add(inFlightGrace)
	}
}

// compareAssignments compares a sample's digest with what the device should hold, and asks for its list if they differ.
func (f *Fleet) compareAssignments(d *device, digest topics.Digest, now time.Time) {
	if !f.assigning {
		return
	}
	if d.delivery.runID != d.Sample.RunID {
		d.delivery.runID, d.delivery.refused = d.Sample.RunID, nil
	}
	differs, first := digest != f.expectedDigest(d), !d.delivery.compared
	d.delivery.compared = true
	// What is on its way may hide what the device has missed, and its next sample may be many minutes off.
	if first && differs && (!d.outbox.Idle() || now.Before(d.resendBackoff.next)) {
		f.askForList(d, now)
		return
	}
	if !d.outbox.Idle() {
		return
	}
	switch due := d.resendBackoff.due(differs, now); {
	case !differs:
		d.delivery.listAskedAt = time.Time{}
		f.confirmWithdrawals(d, now)
	case !due:
	case digest == 0:
		f.sendDifference(d, topics.Assigned{})
	default:
		unanswered := !d.delivery.listAskedAt.IsZero() && now.Sub(d.delivery.listAskedAt) >= d.listTimeout() && !d.delivery.hasListed
		f.askForList(d, now)
		if unanswered && !now.Before(d.delivery.sendAllAt) {
			f.sendAll(d, now)
		}
	}
}

func (f *Fleet) askForList(d *device, now time.Time) {
	d.delivery.listAskedAt = cmp.Or(d.delivery.listAskedAt, now)
	f.sendResync(d, topics.Resync{Assigned: true})
}

// listTimeout is how long a list may take before it seems that the device gives none, or that an ACL drops it.
func (d *device) listTimeout() time.Duration {
	switch {
	case !d.takesParts():
		return 0
	case d.parts.Partial(): // it may wait behind a large report
		return 10 * time.Minute
	}
	return d.Timeout()
}

func (f *Fleet) expectedDigest(d *device) (digest topics.Digest) {
	for _, kept := range d.delivery.kept {
		digest ^= kept
	}
	for _, m := range f.assigned[d.Name] {
		if !slices.Contains(d.delivery.refused, m.digest) {
			digest ^= m.digest
		}
	}
	return digest
}

// confirmWithdrawals follows a digest that agrees. A recent one may predate the manifest itself.
func (f *Fleet) confirmWithdrawals(d *device, now time.Time) {
	for object, w := range f.withdrawn[d.Name] {
		if w.done || now.Sub(w.since) <= d.Timeout() {
			continue
		}
		f.withdrawn[d.Name][object] = withdrawal{done: true}
		f.deleted(object)
	}
}

// receiveAssigned takes only a list that was asked for, so that no device can make the bridge send without end.
func (f *Fleet) receiveAssigned(d *device, payload []byte, now time.Time) error {
	var list topics.Assigned
	if err := decode.Unmarshal(payload, &list); err != nil {
		return err
	}
	f.markAlive(d, "", now)
	if d.delivery.listAskedAt.IsZero() {
		return nil
	}
	d.delivery.listAskedAt, d.delivery.hasListed = time.Time{}, true
	f.sendDifference(d, list)
	f.listed(d.Name)
	return nil
}

func (f *Fleet) sendDifference(d *device, list topics.Assigned) {
	kept := map[topics.ObjectRef]topics.Digest{}
	maps.Copy(kept, list.Objects)
	d.delivery.kept, d.delivery.refused = kept, list.Refused
	for _, object := range sortedObjects(f.withdrawn[d.Name]) {
		if _, held := kept[object]; held {
			delete(kept, object)
			d.outbox.Add(object)
		}
	}
	for _, object := range sortedObjects(f.assigned[d.Name]) {
		m := f.assigned[d.Name][object]
		if m.payload == nil || slices.Contains(list.Refused, m.digest) {
			continue
		}
		if delete(kept, object); list.Objects[object] != m.digest {
			d.outbox.Add(object)
		}
	}
	f.flushOutbox(d)
}

// sendAll takes a device that gives no list to hold all that it should not, and nothing that it should.
func (f *Fleet) sendAll(d *device, now time.Time) {
	d.delivery.sendAllWait = min(max(4*d.delivery.sendAllWait, time.Second), 24*time.Hour)
	d.delivery.sendAllAt = now.Add(d.delivery.sendAllWait)
	assumed := topics.Assigned{Objects: map[topics.ObjectRef]topics.Digest{}}
	for object := range f.withdrawn[d.Name] {
		assumed.Objects[object] = 0
	}
	f.sendDifference(d, assumed)
}

func removal(object topics.ObjectRef) []byte {
	return encode(topics.Assignment{Object: object, Removed: true})
}

func sortedObjects[V any](objects map[topics.ObjectRef]V) []topics.ObjectRef {
	return slices.SortedFunc(maps.Keys(objects), func(a, b topics.ObjectRef) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}
