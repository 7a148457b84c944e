package rollout

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

// keptRevisions is how many are stored, beside those that some device is given.
const keptRevisions = 10

// revision is one version of the object's spec, and the devices that it selects.
type revision struct {
	v1alpha1.RevisionRecord
	generation int64
	names      sets.Set[string]
	selector   labels.Selector // nil selects none
}

// NewContent returns a revision with no number yet. Spec is decoded JSON, and a nil selector selects no device.
func NewContent(spec map[string]any, devices []string, selector *string) v1alpha1.RevisionRecord {
	content := v1alpha1.RevisionRecord{Devices: slices.Sorted(slices.Values(devices)), Selector: selector}
	content.Spec.Raw, _ = json.Marshal(spec) // it was decoded from JSON
	text, _ := json.Marshal(content)
	sum := sha256.Sum256(text)
	content.Digest = hex.EncodeToString(sum[:8])
	return content
}

// newRevision returns nil if the content cannot be parsed, or does not match the summary's digest.
func newRevision(summary v1alpha1.RevisionSummary, content v1alpha1.RevisionRecord) *revision {
	var spec map[string]any
	if utiljson.Unmarshal(content.Spec.Raw, &spec) != nil {
		return nil
	}
	r := &revision{RevisionRecord: NewContent(spec, content.Devices, content.Selector), generation: summary.Generation, names: sets.New(content.Devices...)}
	var err error
	if r.Revision = summary.Revision; r.Selector != nil {
		r.selector, err = labels.Parse(*r.Selector)
	}
	if err != nil || r.Digest != summary.Digest {
		return nil
	}
	return r
}

// Revisions returns the revisions that must be stored.
func (m *Machine) Revisions() (all []v1alpha1.RevisionRecord) {
	for _, summary := range m.record.Revisions {
		if r := m.revisions[summary.Revision]; r != nil {
			all = append(all, r.RevisionRecord)
		}
	}
	return all
}

// Revision returns the spec and the generation of a revision that a [Decision] gives.
func (m *Machine) Revision(number int64) (spec []byte, generation int64) {
	return m.revisions[number].Spec.Raw, m.revisions[number].generation
}

// lost reports whether the content of a revision is unknown.
func (m *Machine) lost(number int64) bool {
	return m.revisions[number] == nil && (number != 0 || m.record.Adopted)
}

func (m *Machine) generationOf(number int64) int64 {
	if r := m.revisions[number]; r != nil {
		return r.generation
	}
	return 0
}

// latest is the spec's revision. It is zero before the first step.
func (m *Machine) latest() (last v1alpha1.RevisionSummary) {
	if n := len(m.record.Revisions); n > 0 {
		return m.record.Revisions[n-1]
	}
	return last
}

// followSpec starts a rollout if the spec or an undo asks for another revision.
func (s *step) followSpec() (badUndo error) {
	if len(s.record.Revisions) == 0 {
		s.record.Resume = s.Resume
	}
	if s.latest().Digest != s.Content.Digest {
		s.addRevision()
	}
	target := s.latest().Revision
	if s.revisions[target] == nil {
		s.revisions[target], s.mustSave = newRevision(s.latest(), s.Content), true
	}
	if s.Undo != "" {
		undo, err := v1alpha1.ParseUndo(s.Undo)
		switch {
		case err != nil:
			badUndo = err
		case undo.From != target: // the spec has changed since
		case s.lost(undo.To):
			badUndo = fmt.Errorf("revision %d is not stored", undo.To)
		default:
			target = undo.To
		}
	}
	if badUndo != nil {
		// An invalid undo pauses the rollout: whatever was meant, it was not that the spec should reach more devices.
		if s.Paused = true; !s.record.StartTime.IsZero() && !s.lost(s.record.Target) {
			target = s.record.Target
		}
	}
	if target != s.record.Target || s.record.StartTime.IsZero() {
		s.start(target)
	}
	return badUndo
}

func (s *step) addRevision() {
	next := v1alpha1.RevisionSummary{
		Revision: s.latest().Revision + 1, Generation: s.Generation, Digest: s.Content.Digest,
		Time: s.stamp(), ChangeCause: kinds.Clip(s.ChangeCause, kinds.MaxQuoteBytes),
	}
	// A revision that changes only the choice of devices keeps the generation, so that the devices which have the spec are sent nothing.
	for _, number := range []int64{s.latest().Revision, s.record.Target, s.record.Stable} {
		if r := s.revisions[number]; r != nil && bytes.Equal(r.Spec.Raw, s.Content.Spec.Raw) {
			next.Generation = r.generation
		}
	}
	s.record.Revisions = append(s.record.Revisions, next)
}

// start begins a rollout to target. Each device stays on the revision that it has, unless the target is the stable revision again.
func (s *step) start(target int64) {
	if !s.complete() && !s.halted() {
		s.setOutcome(v1alpha1.OutcomeSuperseded)
	}
	r := &s.record
	// If only the choice of devices has changed, what is known of the spec still holds.
	sameSpec := !s.complete() && s.generationOf(target) == s.generationOf(r.Target)
	r.Target, r.StartTime, r.CompletionTime, r.HaltedAt, r.Waves = target, s.stamp(), nil, "", nil
	s.picked, s.mustSave = nil, true
	s.setOutcome(string(v1alpha1.RolloutProgressing))
	for key, member := range s.members {
		switch {
		case member.revision == r.Stable:
			delete(s.members, key)
		case sameSpec && member.sent():
			member.wave, member.late = 1, false // [step.observeDevices] takes it out of the wave if the target gives it another generation
		default:
			s.members[key] = memberOn(member.revision)
		}
	}
	if next, stable := s.revisions[target], s.revisions[r.Stable]; target == r.Stable || next != nil && stable != nil && next.Digest == stable.Digest {
		maps.DeleteFunc(s.members, func(_ id, m *member) bool { return !s.lagging(m) })
		s.record.Stable, s.record.CompletionTime = target, new(s.stamp())
		s.setOutcome(string(v1alpha1.RolloutComplete))
	}
}

// lagging reports whether the member has yet to catch up with the stable revision, rather than being on a change that was given up.
func (m *Machine) lagging(member *member) bool {
	return member != nil && !member.sent() && (member.revision == 0 || slices.ContainsFunc(m.record.Revisions, func(r v1alpha1.RevisionSummary) bool {
		return r.Revision == member.revision && r.Outcome == string(v1alpha1.RolloutComplete)
	}))
}

func (s *step) setOutcome(outcome string) {
	for i, summary := range s.record.Revisions {
		if summary.Revision == s.record.Target {
			s.record.Revisions[i].Outcome = outcome
		}
	}
}

// inUse returns the numbers of the revisions that some device may be given.
func (m *Machine) inUse() sets.Set[int64] {
	used := sets.New(m.record.Stable, m.record.Target)
	for _, member := range m.members {
		used.Insert(member.revision)
	}
	return used
}

func (s *step) forgetRevisions() {
	used, oldest := s.inUse(), s.latest().Revision-keptRevisions+1
	s.record.Revisions = slices.DeleteFunc(s.record.Revisions, func(r v1alpha1.RevisionSummary) bool {
		if r.Revision >= oldest || used.Has(r.Revision) {
			return false
		}
		delete(s.revisions, r.Revision)
		return true
	})
}

func (s *step) stamp() metav1.Time { return metav1.NewTime(s.Now).Rfc3339Copy() }
