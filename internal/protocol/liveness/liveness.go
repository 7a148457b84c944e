// Package liveness decides whether a device is alive, and whether two agents use its name. The bridge and
// the operator's tool both use it. It has no clock and no lock: callers hand it each message and the time.
package liveness

import (
	"time"

	"github.com/outvane/outvane/internal/times"
	"github.com/outvane/outvane/topics"
)

// State says whether a device is there, and if not, why.
type State int

// The values of State.
const (
	Pending     State = iota // expected, and not yet heard or overdue
	Online                   // heard lately
	Stopped                  // its agent stopped cleanly, and said so in a presence: the goodbye
	Lost                     // its connection broke, or it fell silent
	Unreachable              // unknown, because the subscriber's own connection fails; only the subscriber sets this
)

// Stale reports whether the device's last messages no longer describe the present.
func (s State) Stale() bool { return s > Online }

// Offline reports whether the device is known to be gone.
func (s State) Offline() bool { return s == Stopped || s == Lost }

const (
	// DefaultHeartbeat stands in until a device has declared its own.
	DefaultHeartbeat = 10 * time.Second
	// WillGrace lets a device whose connection broke come straight back.
	WillGrace = 3 * time.Second
	// ReconnectGrace is for devices to find a broker that has just come back.
	ReconnectGrace = 5 * time.Second
	// minTimeout keeps a short delay from looking like a failure where the heartbeat is very short.
	minTimeout = 3 * time.Second
)

// Tracker follows one device.
type Tracker struct {
	Liveness State
	// LastSeen is when the last live message came, or zero.
	LastSeen time.Time
	// Duplicate is true while two agents use the name.
	Duplicate bool
	// HeartbeatPeriod is how often the device sends a sample.
	HeartbeatPeriod time.Duration

	awaitedFrom  time.Time // silence before this does not count
	connectionID string
	willAt       time.Time // when the broker said that the connection broke
	stoppedRun   string    // the run that said goodbye
	runs         runs
	// delay is the round trip of a slow link. A new login triggers the old connection's will, and the new presence comes two round trips later.
	delay time.Duration
}

// NewTracker returns the tracker of a Pending device.
func NewTracker() Tracker { return Tracker{HeartbeatPeriod: DefaultHeartbeat} }

// Timeout is how long the device may be silent.
func (t *Tracker) Timeout() time.Duration { return max(3*t.HeartbeatPeriod, minTimeout) }

// Await starts the timeout of a device that is said to exist, and has not been heard since.
func (t *Tracker) Await(from time.Time) { t.awaitedFrom = from }

// Heard notes a live message, and reports whether it is a sign of life. The runID is empty for the kinds of message that carry none.
func (t *Tracker) Heard(runID string, at time.Time) bool {
	// MQTT keeps order only within a topic, so a run's last messages can follow its goodbye.
	if t.stoppedRun != "" && (runID == "" || runID == t.stoppedRun) {
		return false
	}
	if at.After(t.willAt) { // a caller may have held the message back
		t.willAt = time.Time{}
	}
	t.Liveness, t.LastSeen, t.awaitedFrom, t.stoppedRun = Online, at, time.Time{}, ""
	return true
}

// Connected notes a live presence that says online. Call [Tracker.Heard] after it.
func (t *Tracker) Connected(p topics.Presence, now time.Time) RunChange {
	t.connectionID, t.willAt, t.stoppedRun = p.ConnectionID, time.Time{}, ""
	return t.runConnected(p.RunID, now)
}

// Outdated reports whether a goodbye or a will is that of a run or a connection which another has replaced.
func (t *Tracker) Outdated(p topics.Presence) bool {
	otherConnection := t.connectionID != "" && t.connectionID != p.ConnectionID
	return t.runs.sampled.superseded(p.RunID) || p.Reason != topics.Stopped && otherConnection
}

// Disconnected notes a live goodbye or will that is not [Tracker.Outdated].
func (t *Tracker) Disconnected(p topics.Presence, now time.Time) {
	if p.Reason == topics.Stopped {
		t.Liveness, t.LastSeen, t.stoppedRun = Stopped, now, p.RunID
	} else {
		t.willAt = now
	}
}

// WillPending reports whether a will has come, and nothing since.
func (t *Tracker) WillPending() bool { return !t.willAt.IsZero() }

// Retained takes a retained presence as the device's state, though it may be of any age. That suits
// a viewer, which must show something at once and records nothing. It reports whether it set the state.
func (t *Tracker) Retained(p topics.Presence, now time.Time) bool {
	switch {
	case p.Online:
		// A broker can keep "online" for a connection that is long dead, so only another connection id changes the state.
		reconnected := p.ConnectionID != t.connectionID && t.Liveness != Online
		if reconnected {
			t.Liveness, t.awaitedFrom, t.stoppedRun = Pending, now, ""
		}
		t.connectionID = p.ConnectionID
		return reconnected
	case t.Outdated(p):
		return false
	case p.Reason == topics.Stopped:
		t.Liveness, t.stoppedRun = Stopped, p.RunID
	case t.Liveness == Pending && t.LastSeen.IsZero():
		t.Liveness = Lost
	default:
		return false
	}
	return true
}

// Subscription is what a subscriber knows of its own connection. Silence counts against a device only while that worked.
type Subscription struct {
	// Since is when the subscription's current unbroken period began.
	Since time.Time
	// Grace is added to the timeout of a device that has not been heard since then.
	Grace time.Duration
	// Verified is the moment up to which every message has been received.
	Verified time.Time
}

// CheckResult is the result of [Tracker.Check].
type CheckResult int

// The values of CheckResult.
const (
	NoChange        CheckResult = iota
	Overdue                     // it is late, but the subscription is not verified that far
	TimedOut                    // it has become Lost because it was silent for too long
	ConnectionBroke             // it has become Lost because the broker sent its will
)

// Check marks the device Lost if its timeout, or the grace after its will, has run out.
func (t *Tracker) Check(s Subscription, now time.Time) CheckResult {
	from := times.Later(t.LastSeen, t.awaitedFrom)
	if !t.LastSeen.After(s.Since) {
		from = times.Later(from, s.Since.Add(s.Grace))
	}
	deadline := from.Add(t.Timeout())
	switch {
	case t.Liveness.Offline():
		return NoChange
	case s.Verified.After(deadline):
		t.Liveness = Lost
		return TimedOut
	// A broker that shuts down sends every client's will, so a will from before the subscription last broke does not count.
	case t.WillPending() && !t.willAt.Before(s.Since) && now.Sub(t.willAt) > WillGrace+2*t.delay:
		t.Liveness = Lost
		return ConnectionBroke
	case now.After(deadline):
		return Overdue
	}
	return NoChange
}
