// Package rollout decides which revision of an object each device is given. It is a state
// machine that is handed the time and what the devices say, and it makes no request.
package rollout

import (
	"iter"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
)

const (
	// maxStep bounds the time that one step adds to the timers, since the devices were not observed during a longer gap.
	maxStep = 10 * time.Second
	// saveEvery is how often the soak so far is saved. A restart repeats at most so much of it.
	saveEvery = 30 * time.Second
)

// Input is all that a step may know.
type Input struct {
	Now time.Time
	// BrokerUnreachable is true while the bridge cannot hear the devices.
	BrokerUnreachable bool
	Request
	Fleet Fleet
}

// Request is what the object asks for.
type Request struct {
	// Content is from [NewContent].
	Content    v1alpha1.RevisionRecord
	Generation int64
	Policy     Policy
	Paused     bool
	// The values of the annotations.
	Resume, Undo, ChangeCause string
}

// Fleet is the devices.
type Fleet interface {
	// Devices yields those of the fleet that have an EdgeDevice, with its labels.
	Devices() iter.Seq2[string, map[string]string]
	// Foreign reports whether the device is in another fleet.
	Foreign(name string) bool
	// Holds reports whether the device was last given some version of the object.
	Holds(name string) bool
	// Observe says how the device is doing on a generation. At 0 it is healthy once it has deleted the object.
	Observe(name string, generation int64) Observation
}

// Observation is what the bridge knows of one device.
type Observation struct {
	Link     Link
	LastSeen time.Time
	// Heartbeat is the time between its messages, or zero if that is unknown.
	Heartbeat time.Duration
	// Syncing is true for a device that is online, and whose reports are not all here.
	Syncing bool
	Health
}

// Link says whether a device can take a change.
type Link int

// The values of Link.
const (
	Offline     Link = iota
	Online           // and its agent knows the kind
	Unsupported      // online, with an agent that does not know the kind
	Awaited          // it should be heard soon, as after the bridge's start
	Unreachable      // unknown, since the bridge cannot reach the broker
)

// Health is what a device reports of one generation. The zero value is no evidence either way.
type Health struct {
	Healthy bool
	// Failure is a reason such as [v1alpha1.FaultFailed], or empty.
	Failure string
	Message string
}

// Decision is the result of a step.
type Decision struct {
	// Save, if set, must be saved, after the [Machine.Revisions], before anything else is acted on. If that fails, discard the machine.
	Save *v1alpha1.RolloutRecord
	// RevisionByDevice maps each device to the revision that it is to hold, to [Keep], or to 0 if it is not to hold the object.
	RevisionByDevice map[string]int64
	// Counted are the devices that the status is about.
	Counted []string
	// Idle is true if time alone will change nothing.
	Idle bool
	// BadUndo says why the undo that is asked for is ignored.
	BadUndo error
	Summary
}

// Keep, as a revision, leaves a device with whichever version it has.
const Keep = -1

// Machine is the state machine for one object's rollouts. It is not safe for concurrent use.
type Machine struct {
	record    v1alpha1.RolloutRecord // without Groups and Failures, which are in members
	revisions map[int64]*revision    // by number; one whose record was lost is absent
	members   map[id]*member
	// picked has, by name, the devices that are chosen for the change but not heard since, and when each was chosen. See [step.send].
	picked map[string]time.Time

	lastStep, lastSave time.Time
	// mustSave marks a change that must be saved before it is acted on. unsavedSoak marks unsaved soak time, which may wait for saveEvery.
	mustSave, unsavedSoak bool
}

// New returns the machine of an object that has no record. Adopted says that devices hold it all the same.
func New(adopted bool) *Machine { return Restore(v1alpha1.RolloutRecord{Adopted: adopted}, nil) }

// Step looks at the object and its devices once.
func (m *Machine) Step(in Input) (d Decision) {
	s := step{Machine: m, Input: in}
	if !in.BrokerUnreachable && !m.lastStep.IsZero() {
		s.elapsed = min(max(in.Now.Sub(m.lastStep), 0), maxStep)
	}
	if m.lastStep = in.Now; in.BrokerUnreachable {
		m.lastStep = time.Time{}
	}

	d.BadUndo = s.followSpec()
	s.observeDevices()
	s.resume()
	if !in.BrokerUnreachable {
		s.checkHealth()
		s.advance()
	}
	if m.mustSave || m.unsavedSoak && in.Now.Sub(m.lastSave) >= saveEvery {
		s.forgetRevisions()
		d.Save, m.mustSave, m.unsavedSoak, m.lastSave = s.save(), false, false, in.Now
	}
	d.RevisionByDevice, d.Counted = s.revisionByDevice()
	d.Summary = s.summarize()
	d.Idle = s.complete() && d.Settled && !in.BrokerUnreachable && !m.unsavedSoak && len(m.picked) == 0 && !s.anySoaking()
	return d
}

// step is one call of [Machine.Step].
type step struct {
	*Machine
	Input
	// elapsed is the time since the last step, or zero if the bridge could not hear the devices at either step.
	elapsed time.Duration
	devices []*device // sorted by name
}

func (m *Machine) complete() bool { return m.record.CompletionTime != nil }

func (m *Machine) halted() bool { return m.record.HaltedAt != "" }
