package rollout

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
)

// deviceCounts counts the devices that the rollout affects.
type deviceCounts struct {
	// placed counts the devices that have been sent the change, except the excused, which give up their places in the wave.
	placed         int
	soaked, failed int
	// proved counts the soaked devices that hold the object. A device that the change took the object from is no test of the new spec.
	proved int
	// inSoak counts the soaking devices of the waves, and lateInSoak those that catchUp sent the change.
	inSoak, lateInSoak int
	// given counts the devices that are given the object by the target, whether or not that changed what they hold.
	given int
	// awaited is true while some device may yet turn out to be online.
	awaited bool
}

func (s *step) countDevices() (t deviceCounts) {
	for _, d := range s.devices {
		t.awaited = t.awaited || d.affected && (d.Link == Awaited || d.Link == Unreachable)
		if d.wanted != 0 && !d.awaitsChange() {
			t.given++
		}
		if !d.inWave() || d.member.excused {
			continue
		}
		switch m := d.member; {
		case m.failed():
			t.failed++
		case m.soaked:
			if t.soaked++; d.wanted != 0 {
				t.proved++
			}
		case m.late:
			t.lateInSoak++
		default:
			t.inSoak++
		}
		t.placed++
	}
	return t
}

// catchUpLimit is how many devices may try the change at once, outside the waves.
func (t deviceCounts) catchUpLimit() int { return cmp.Or(t.proved, t.soaked, 1) }

// newSpec reports whether the target differs from the stable revision in more than its choice of devices.
func (s *step) newSpec() bool {
	return s.record.Target != 0 && s.generationOf(s.record.Target) != s.generationOf(s.record.Stable)
}

// wave returns the wave that began last, or nil.
func (m *Machine) wave() *v1alpha1.WaveRecord {
	if n := len(m.record.Waves); n > 0 {
		return &m.record.Waves[n-1]
	}
	return nil
}

func (s *step) allowedFailures(t deviceCounts) int {
	if w := s.wave(); w != nil {
		t.placed = max(t.placed, int(w.Total))
	}
	if s.complete() {
		t.placed = max(t.placed, t.given)
	}
	return s.Policy.allowedFailures(t.placed)
}

// advance halts the rollout, or takes it as far as the evidence allows.
func (s *step) advance() {
	picked := s.picked
	s.picked = nil
	for !s.complete() && !s.halted() {
		t, w := s.countDevices(), s.wave()
		if t.failed > s.allowedFailures(t) || w != nil && w.Full && t.failed > 0 && t.failed == t.placed {
			s.record.HaltedAt, s.mustSave = s.Policy.maxFailures.String(), true
			s.setOutcome(string(v1alpha1.RolloutHalted))
			return
		}
		if s.Paused || !s.transition(t, w, picked) {
			return
		}
	}
	if s.complete() && !s.Paused {
		s.catchUp(s.countDevices(), picked)
	}
}

// catchUp sends the change to the devices that missed the waves. No more soak at once than have
// passed the soak, so that a fleet which was mostly offline does not get it all at once on its return.
func (s *step) catchUp(t deviceCounts, picked map[string]time.Time) {
	if t.failed <= s.allowedFailures(t) {
		s.send(s.queue(), t.catchUpLimit()-t.lateInSoak, memberState{late: true}, picked)
	}
}

// transition makes one transition, and reports whether another may follow at once.
func (s *step) transition(t deviceCounts, w *v1alpha1.WaveRecord, picked map[string]time.Time) bool {
	queue := s.queue()
	// A spec that no device has run must not become the stable revision, which new devices get all at once.
	if t.proved == 0 && s.newSpec() && slices.ContainsFunc(s.devices, func(d *device) bool { return d.wanted != 0 }) {
		// Until a device has soaked on it, the devices that are to lose the object are neither sent the change nor counted.
		queue = slices.DeleteFunc(queue, func(d *device) bool { return d.wanted == 0 })
		t.placed, t.soaked = t.placed-t.soaked, 0
	}
	unproven := t.soaked == 0 && s.newSpec()
	switch {
	case w == nil || w.CompletionTime != nil:
		carried := w == nil && t.placed > 0 // devices kept from an earlier rollout of the same spec need a wave to belong to
		if t.awaited || len(queue) == 0 && unproven && !carried {
			return false
		}
		if len(queue) == 0 && !carried || w != nil && w.Target == allDevices && !unproven {
			s.finish()
			return true
		}
		target := s.Policy.wave(len(s.record.Waves))
		s.record.Waves = append(s.record.Waves, v1alpha1.WaveRecord{Target: target.String(), Total: int32(waveTotal(target, t.placed+len(queue))), StartTime: s.stamp()})
	case !w.Full:
		sent := s.send(queue, int(w.Total)-t.placed, memberState{wave: int32(len(s.record.Waves))}, picked)
		if t.placed+sent < int(w.Total) && (sent < len(queue) || t.awaited || t.placed+sent == 0 && unproven) {
			return false
		}
		w.Full = true
	case t.placed == 0 && unproven:
		w.Full = false // its devices were excused, or have left
	case t.inSoak > 0 || t.soaked == 0 && t.placed > 0:
		if w.Target == allDevices {
			s.catchUp(t, picked)
		}
		return false
	default:
		w.CompletionTime = new(s.stamp())
	}
	s.mustSave = true
	return true
}

// finish makes the target the stable revision. Devices that have not been sent the change are given it at once, even if offline.
// If perSite is set or they exceed catchUpLimit, they stay on their revisions instead, for catchUp.
func (s *step) finish() {
	var behind int
	for _, d := range s.devices {
		if d.awaitsChange() {
			behind++
		}
	}
	takeTurns := s.Policy.perSite != nil || behind > s.countDevices().catchUpLimit()
	for _, d := range s.devices {
		if d.awaitsChange() && takeTurns {
			d.member = memberOn(s.revisionOf(d))
			s.members[d.id] = d.member
		} else if !d.inWave() {
			d.affected, d.member = false, nil
		}
	}
	kept := map[id]*member{}
	for _, d := range s.devices {
		if d.member != nil {
			kept[d.id] = d.member
		}
	}
	s.members, s.record.Stable, s.record.CompletionTime, s.mustSave = kept, s.record.Target, new(s.stamp()), true
	s.setOutcome(string(v1alpha1.RolloutComplete))
}

func (s *step) site(d *device) string { return d.labels[s.Policy.perSite.Label] }

// siteFull applies perSite. Each member for which busy is true takes a place at its site.
// full reports whether a device's site has no place left, and take uses up one more.
func (s *step) siteFull(busy func(*member) bool) (full func(*device) bool, take func(*device)) {
	if s.Policy.perSite == nil {
		return func(*device) bool { return false }, func(*device) {}
	}
	load := map[string]int32{}
	take = func(d *device) { load[s.site(d)]++ }
	for _, d := range s.devices {
		if d.inWave() && busy(d.member) {
			take(d)
		}
	}
	return func(d *device) bool { return load[s.site(d)] >= s.Policy.perSite.Max }, take
}

// blocked returns a function that reports whether failed devices take all the places of a device's site.
func (s *step) blocked() func(*device) bool {
	full, _ := s.siteFull((*member).failed)
	return full
}

// queue returns the devices that can be sent the change, in their order. It
// leaves out those that are blocked, since there is no telling when that ends.
func (s *step) queue() (queue []*device) {
	blocked := s.blocked()
	rank := map[*device]int{}
	for _, d := range s.devices {
		if !d.awaitsChange() || d.Link != Online || blocked(d) {
			continue
		}
		queue = append(queue, d)
		if s.Policy.first.Matches(d.labels) {
			rank[d] -= 2
		}
		if d.member != nil && !s.lagging(d.member) { // it is on a revision that was given up, and the new one may fix it
			rank[d]--
		}
		if d.wanted == 0 && s.newSpec() { // it would take a place in an early wave, and test nothing
			rank[d] += 4
		}
	}
	// Ties go by the hash of the name, since names often sort by site or model, and a wave should mix those.
	slices.SortFunc(queue, func(a, b *device) int { return cmp.Or(cmp.Compare(rank[a], rank[b]), bytes.Compare(a.id[:], b.id[:])) })
	return queue
}

// send picks up to room devices, and gives the target to those that have been heard since they
// were picked. So a device that is dead, but has not timed out yet, never counts as a failure of the change.
func (s *step) send(queue []*device, room int, initial memberState, picked map[string]time.Time) (sent int) {
	full, take := s.siteFull(func(m *member) bool { return m.inSoak() || m.failed() })
	initial.revision, s.picked = s.record.Target, map[string]time.Time{}
	for _, d := range queue {
		if room <= 0 {
			break
		}
		if full(d) {
			if s.Policy.first.Matches(d.labels) {
				room-- // a device that spec.rollout.first selects keeps its place in the wave
			}
			continue
		}
		take(d)
		room--
		since := cmp.Or(picked[d.name], s.Now)
		if !d.LastSeen.After(since) {
			s.picked[d.name] = since
			continue
		}
		d.member = &member{memberState: initial}
		s.members[d.id], s.mustSave = d.member, true
		sent++
	}
	return sent
}
