package remote

import (
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

const (
	// The pause after a trial that proved nothing doubles from firstPause up to longestPause.
	firstPause, longestPause = 10 * time.Second, 6 * time.Hour
	// missingFor is how long a bridge gets to assign a kept EdgeConfig again, if it is not among the
	// device's assignments at the start. It may have been deleted just before a crash, or be lost with a damaged buffer.
	missingFor = 10 * time.Minute
)

// A change takes one EdgeConfig to its wanted generation, or removes it.
type change struct {
	name, uid string
	// These are zero for a removal.
	generation int64
	wanted     topics.Digest
	// id is the key under which failures are remembered. A removal's id depends on the
	// resulting settings, so that the removal is tried again once they are corrected.
	id   topics.Digest
	next merged
}

// outcome is why an EdgeConfig does not run as assigned.
type outcome struct {
	phase, message string
	reverted       bool
}

type postponement struct {
	until, pause time.Duration
	why          string
}

type refusal struct {
	generation int64
	message    string
}

// plan compares the kept EdgeConfigs with the assigned ones, and picks a change to try unless a trial is under way.
func (m *Machine) plan() {
	for again := true; again; {
		m.planAt, m.outcomes = never, map[string]outcome{}
		again = slices.ContainsFunc(m.changes(), m.consider)
	}
	maps.DeleteFunc(m.postponed, func(_ topics.Digest, p postponement) bool { return m.Now() > p.until+2*longestPause })
}

// changes returns the highest precedence first and removals last, so that an overridden value never runs between two changes.
func (m *Machine) changes() (all []change) {
	for _, c := range m.wanted.byPrecedence() {
		if old, _ := m.base.named(c.Name); old.Digest == c.Digest && old.Generation == c.Generation {
			continue
		}
		next, err := merge(m.Local, m.base.with(c))
		if err != nil {
			m.refuse(c, err)
			continue
		}
		all = append(all, change{c.Name, c.UID, c.Generation, c.Digest, c.Digest, next})
	}
	for _, c := range slices.Backward(m.record.Kept.byPrecedence()) {
		if _, wanted := m.wanted.named(c.Name); !wanted {
			next := mergeValid(m.Local, m.base.without(c.Name))
			all = append(all, change{name: c.Name, uid: c.UID, id: ^c.Digest ^ next.settings.Digest(), next: next})
		}
	}
	return all
}

// refuse leaves nothing on the disk, since a change of the file or of another EdgeConfig can make this one valid.
func (m *Machine) refuse(c Config, err error) {
	if r := (refusal{c.Generation, err.Error()}); m.refused[c.UID] != r {
		m.refused[c.UID] = r
		m.Log.Warn().Err(err).Str("edgeConfig", c.Name).Int64("generation", c.Generation).Msg("refused an EdgeConfig")
	}
	m.outcomes[c.Name] = outcome{phase: kinds.PhaseFailed, message: err.Error()}
}

// consider starts the change's trial, notes why it cannot start, or keeps the change at once if it alters no value.
// It returns true in the last case, since the other changes must then be computed again.
func (m *Machine) consider(c change) (made bool) {
	pending := func(why string, until time.Duration) {
		m.outcomes[c.name], m.planAt = outcome{phase: kinds.PhasePending, message: why}, min(m.planAt, until)
	}
	const missing = "the device does not hold it, and waits for the bridge to say whether it is still assigned"
	old, _ := m.base.named(c.name)
	switch f, p := m.record.failure(c.id), m.postponed[c.id]; {
	case f.final() && (c.wanted == 0 || c.wanted != old.Digest):
		m.outcomes[c.name] = outcome{kinds.PhaseFailed, f.Message, true}
	case !m.seen[c.name] && !m.answered:
		pending(missing, never)
	case !m.seen[c.name] && m.Now() < m.firstAck+missingFor:
		pending(missing, m.firstAck+missingFor)
	case m.Now() < p.until:
		pending(p.why, p.until)
	case m.trial != nil:
		pending("it waits for the trial of "+m.trial.name, never)
	case c.next.settings.Digest() == m.base.settings.Digest(): // there is nothing to try
		m.keep(c)
		return true
	default:
		m.trial = &trial{change: c, currentTest: ackTest{acksLeft: 1, asks: true}, deadline: m.Now() + maxWait + trialHeartbeats*m.base.settings.Heartbeat()}
		pending("", never)
	}
	return false
}

// keep makes a change permanent. If the disk fails, it postpones the change instead.
func (m *Machine) keep(c change) {
	m.trial, m.planAt = nil, 0
	r := m.record.withoutFailure(c.id)
	r.Kept = c.next.configs
	if err := m.save(r); err != nil {
		m.postpone(c, "it cannot be stored: "+err.Error())
		return
	}
	m.base = c.next
	delete(m.postponed, c.id)
	m.Log.Info().Str("edgeConfig", c.name).Int64("generation", c.generation).Bool("removed", c.wanted == 0).Msg("kept a change of settings")
}

// postpone ends an inconclusive trial, and schedules another.
func (m *Machine) postpone(c change, why string) {
	pause := min(max(firstPause, 2*m.postponed[c.id].pause), longestPause)
	m.postponed[c.id] = postponement{m.Now() + pause, pause, why + "; it will be tried again"}
	m.trial, m.planAt = nil, 0
	m.Log.Warn().Str("edgeConfig", c.name).Str("cause", why).Stringer("pause", pause).Msg("a change of settings will be tried again")
}
