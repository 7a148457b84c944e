// Package remote tries the EdgeConfigs that a device is assigned, and keeps those that work.
// It is a state machine that is handed its clock and its disk, and has no goroutine of its own.
//
// Changes are tried one at a time, so that a failure is one EdgeConfig's and harms no other.
package remote

import (
	"reflect"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// Options configure a [Machine].
type Options struct {
	Local *settings.Local
	Disk  Disk
	// Now is monotonic.
	Now func() time.Duration
	Log zerolog.Logger
}

// Machine decides which settings run. It is not safe for concurrent use.
type Machine struct {
	Options
	record record
	// base is what runs outside a trial: the kept EdgeConfigs that are still valid.
	base  merged
	trial *trial

	wanted configs
	// assignmentsRead is false until the assignments have been read.
	assignmentsRead bool
	// seen has the name of each EdgeConfig that has been assigned since the process started.
	seen map[string]bool
	// firstAck is when a bridge first answered, if answered is true.
	firstAck time.Duration
	answered bool

	// planAt is when to look for the next change.
	planAt    time.Duration
	outcomes  map[string]outcome // by name, for the EdgeConfigs that do not run as assigned
	postponed map[topics.Digest]postponement
	refused   map[string]refusal // each EdgeConfig's last refusal, by uid
}

// Next says when to call [Machine.Step] again, if nothing else happens first.
type Next struct {
	// Wait is the time until the next step, or zero if no timer is needed.
	Wait time.Duration
	// OnProgress asks for a step when the uplink's progress changes.
	OnProgress bool
	// WantSample asks for a live sample now.
	WantSample bool
}

const never = time.Duration(1<<63 - 1)

// New resumes from the disk, and writes nothing.
func New(o Options) *Machine {
	m := &Machine{Options: o, seen: map[string]bool{}, postponed: map[topics.Digest]postponement{}, refused: map[string]refusal{}}
	var err error
	if m.record, err = readRecord(o.Disk); err != nil {
		m.Log.Error().Err(err).Str("file", File).Msg("cannot read the kept EdgeConfigs; the local settings run until those have been tried again")
	}
	m.base = mergeValid(m.Local, m.record.Kept)
	return m
}

// Settings returns the settings that should run now.
func (m *Machine) Settings() *settings.Settings { return m.running().settings }

// OnTrial reports whether [Machine.Settings] has a change that is still being tried.
func (m *Machine) OnTrial() bool { return m.trial != nil && m.trial.stage == trying }

func (m *Machine) running() merged {
	if m.OnTrial() {
		return m.trial.next
	}
	return m.base
}

// Want takes the EdgeConfigs that the device is assigned. Call it only once those are known.
func (m *Machine) Want(wanted []Config) {
	if m.assignmentsRead && reflect.DeepEqual(configs(wanted), m.wanted) {
		return
	}
	m.wanted, m.assignmentsRead, m.planAt = wanted, true, 0
	for _, c := range wanted {
		m.seen[c.Name] = true
	}
	if t := m.trial; t != nil {
		if c, _ := m.wanted.named(t.name); c.Digest != t.wanted {
			m.abandon()
		}
	}
}

// SetLocal takes the settings of a file that has been read again. They need no trial.
func (m *Machine) SetLocal(local *settings.Local) {
	m.abandon()
	m.Local, m.base = local, mergeValid(local, m.base.configs)
}

// CannotStart says that the agent does not start with [Machine.Settings]. It reports whether there are others to try.
func (m *Machine) CannotStart(err error) bool {
	if m.OnTrial() {
		m.failTrial(maxStrikes, "the agent cannot start with it: "+err.Error())
		return true
	}
	// The record stays, since the cause may have gone by the next start.
	for _, c := range m.base.byPrecedence() {
		if alone, invalid := merge(m.Local, configs{c}); invalid != nil || m.Local.Own().NeedsRestart(alone.settings) {
			m.Log.Error().Err(err).Str("edgeConfig", c.Name).Msg("cannot start with a kept EdgeConfig; starting without it")
			m.abandon()
			m.base = mergeValid(m.Local, m.base.without(c.Name))
			return true
		}
	}
	return false
}

// Stop is called at a clean stop of the agent, which is no fault of the settings on trial.
func (m *Machine) Stop() { m.abandon() }

// Step does what is due. [Machine.Settings] and [Machine.States] may differ after it.
func (m *Machine) Step(link uplink.Progress) (next Next) {
	if link.Acked > 0 && !m.answered {
		m.answered, m.firstAck, m.planAt = true, m.Now(), 0
	}
	if m.trial != nil {
		next = m.advance(link)
	}
	if m.assignmentsRead && m.Now() >= m.planAt {
		idle := m.trial == nil
		if m.plan(); idle && m.trial != nil {
			next = m.advance(link)
		}
	}
	if left := max(m.planAt-m.Now(), time.Millisecond); m.assignmentsRead && m.planAt != never && (next.Wait == 0 || left < next.Wait) {
		next.Wait = left
	}
	next.OnProgress = m.trial != nil || !m.answered && len(m.outcomes) > 0
	return next
}

// save writes r to the disk and, if that succeeds, makes it the record.
func (m *Machine) save(r record) error {
	err := r.write(m.Disk)
	if err == nil {
		m.record = r
	}
	return err
}
