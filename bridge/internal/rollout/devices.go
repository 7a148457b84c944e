package rollout

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// device is one step's view of a device that a revision in use selects, or that is a member.
type device struct {
	name   string
	id     id
	labels labels.Set
	// hasEdgeDevice is true if it has an EdgeDevice. No selector matches one that has none.
	hasEdgeDevice bool
	member        *member // may be nil
	// wanted is the generation that the target gives it, or 0.
	wanted int64
	// affected is true if the rollout has changed what the device holds, or has yet to.
	affected bool
	Observation
}

// generationFor returns the generation that a revision gives the device, or 0 for none, or [Keep].
func (s *step) generationFor(number int64, d *device) int64 {
	switch r := s.revisions[number]; {
	case s.lost(number) && s.Fleet.Holds(d.name):
		return Keep
	case r != nil && (r.names.Has(d.name) || d.hasEdgeDevice && r.selector != nil && r.selector.Matches(d.labels)):
		return r.generation
	}
	return 0
}

// observeDevices fills in s.devices, and observes how each device is doing on the target revision.
func (s *step) observeDevices() {
	used, named := s.inUse().UnsortedList(), sets.New[string]()
	for _, number := range used {
		if r := s.revisions[number]; r != nil {
			named.Insert(r.Devices...)
		}
	}
	add := func(d device) {
		d.id = idOf(d.name)
		d.member = s.members[d.id]
		// A device that the rollout took the object from is selected by no revision, but stays in its wave.
		if d.member != nil || slices.ContainsFunc(used, func(number int64) bool { return s.generationFor(number, &d) != 0 }) {
			s.devices = append(s.devices, new(d))
		}
	}
	for name, set := range s.Fleet.Devices() {
		named.Delete(name)
		add(device{name: name, labels: set, hasEdgeDevice: true})
	}
	for name := range named {
		if !s.Fleet.Foreign(name) {
			add(device{name: name})
		}
	}
	slices.SortFunc(s.devices, func(a, b *device) int { return strings.Compare(a.name, b.name) })

	for _, d := range s.devices {
		d.wanted = s.generationFor(s.record.Target, d)
		if m := d.member; m.sent() && m.revision != s.record.Target {
			if s.mustSave = true; s.generationFor(m.revision, d) == d.wanted {
				m.revision = s.record.Target
			} else {
				*m = *memberOn(m.revision)
			}
		}
		d.Observation = s.Fleet.Observe(d.name, d.wanted)
		switch {
		case s.lagging(d.member):
			d.affected = d.wanted != s.generationFor(d.member.revision, d)
		case !s.complete():
			d.affected = d.wanted != s.generationFor(s.record.Stable, d) || d.member.sent() && (d.wanted != 0 || s.lost(s.record.Stable))
		case d.member != nil:
			d.affected = d.member.sent() || d.wanted != s.generationFor(d.member.revision, d)
		}
	}
}

// revisionOf returns the revision that the device is on.
func (s *step) revisionOf(d *device) int64 {
	switch {
	case !d.affected:
		return s.record.Target
	case d.member != nil:
		return d.member.revision
	}
	return s.record.Stable
}

// awaitsChange reports whether the rollout has yet to send the device its change.
func (d *device) awaitsChange() bool { return d.affected && !d.member.sent() }

// inWave reports whether the rollout has sent the device its change.
func (d *device) inWave() bool { return d.affected && d.member.sent() }

// counted reports whether the status includes the device. A device that is to lose the
// object is included only until the rollout is complete and its removal has soaked or been excused.
func (s *step) counted(d *device) bool {
	return d.wanted != 0 || d.affected && (!s.complete() || d.awaitsChange() || d.member.inSoak() || d.member.failed())
}

func (s *step) revisionByDevice() (revisions map[string]int64, counted []string) {
	revisions = make(map[string]int64, len(s.devices))
	for _, d := range s.devices {
		number := s.revisionOf(d)
		if generation := s.generationFor(number, d); generation <= 0 {
			number = generation
		}
		if revisions[d.name] = number; s.counted(d) {
			counted = append(counted, d.name)
		}
	}
	return revisions, counted
}
