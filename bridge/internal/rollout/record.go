package rollout

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
)

// id is a hash of a device's name, which the record stores in place of the name.
type id [8]byte

func idOf(name string) id {
	sum := sha256.Sum256([]byte(name))
	return id(sum[:len(id{})])
}

// memberState is what is saved of a member. Its fields are as in [v1alpha1.DeviceGroup].
type memberState struct {
	revision              int64
	wave                  int32
	late, soaked, excused bool
	failure               string
}

// member is a device that is in a wave, or on another revision than the stable one.
type member struct {
	memberState
	message string // of its failure
	// How long it has been healthy without a break, offline without a break, and unhealthy in total.
	healthyFor, offlineFor, unhealthyFor time.Duration
	// wasHealthy is true if the last step found it healthy, so that the time since counts.
	wasHealthy bool
	// soakEnded is when healthyFor reached the soak.
	soakEnded time.Time
	// relapses counts the times that its soak was cut short.
	relapses int
}

// memberOn returns a member that stays on a revision, and is in no wave.
func memberOn(revision int64) *member { return &member{memberState: memberState{revision: revision}} }

// sent reports whether this rollout has given the device its change. The member may be nil.
func (m *member) sent() bool { return m != nil && (m.wave > 0 || m.late) }

// failed reports whether the member counts against maxFailures.
func (m *member) failed() bool { return m.sent() && m.failure != "" && !m.excused }

// inSoak reports whether the member has neither passed nor failed.
func (m *member) inSoak() bool { return m.sent() && !m.soaked && m.failure == "" }

// Restore carries on from a record and the stored revisions. The devices of a revision that is missing keep what they have.
func Restore(record v1alpha1.RolloutRecord, stored []v1alpha1.RevisionRecord) *Machine {
	m := &Machine{record: *record.DeepCopy(), revisions: map[int64]*revision{}, members: map[id]*member{}}
	m.record.Groups, m.record.Failures = nil, nil
	for _, summary := range record.Revisions {
		for _, content := range stored {
			if content.Revision == summary.Revision && content.Digest == summary.Digest {
				m.revisions[summary.Revision] = newRevision(summary, content)
			}
		}
	}
	for _, g := range record.Groups {
		for key := range slices.Chunk(g.Devices[:len(g.Devices)/len(id{})*len(id{})], len(id{})) {
			restored := &member{memberState: memberState{revision: g.Revision, wave: g.Wave, late: g.Late, soaked: g.Soaked, excused: g.Excused, failure: g.Failure}}
			if restored.inSoak() && !g.Late {
				restored.healthyFor = time.Duration(record.SoakedSeconds) * time.Second
			}
			m.members[id(key)] = restored
		}
	}
	for _, f := range record.Failures {
		if member := m.members[idOf(f.Name)]; member != nil {
			member.message = f.Message
		}
	}
	return m
}

func (s *step) save() *v1alpha1.RolloutRecord {
	record := s.record.DeepCopy()
	record.SoakedSeconds, record.Failures = int64(s.soakedFor()/time.Second), v1alpha1.ListFaults(s.failures()).DevicesAtFault
	groups := map[memberState]int{}
	for _, key := range slices.SortedFunc(maps.Keys(s.members), func(a, b id) int { return bytes.Compare(a[:], b[:]) }) {
		m := s.members[key].memberState
		i, found := groups[m]
		if !found {
			i, groups[m] = len(record.Groups), len(record.Groups)
			record.Groups = append(record.Groups, v1alpha1.DeviceGroup{Revision: m.revision, Wave: m.wave, Late: m.late, Soaked: m.soaked, Excused: m.excused, Failure: m.failure})
		}
		record.Groups[i].Devices = append(record.Groups[i].Devices, key[:]...)
	}
	slices.SortStableFunc(record.Groups, func(a, b v1alpha1.DeviceGroup) int { return cmp.Compare(a.Wave, b.Wave) })
	return record
}
