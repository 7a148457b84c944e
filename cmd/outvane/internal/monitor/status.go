package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// This file turns what a [liveness.Tracker] decides into a status and a reason for people.

const (
	connectedReason = "it has connected, and not yet said how it is"
	brokeReason     = "the broker says that its connection broke"
	stoppedReason   = "its agent was stopped, and disconnected cleanly"
	waitingReason   = "the broker last knew it as online, and its next heartbeat is not due yet"
	duplicateReason = "two agents use this name, so nothing that either says is shown: give one another name"
)

func (f *Fleet) check(d *device, now time.Time) {
	switch d.tracker.Check(f.subscription.Subscription, now) {
	case liveness.ConnectionBroke:
		f.setStatus(d, Lost, brokeReason, now)
	case liveness.TimedOut:
		f.setStatus(d, Lost, d.silenceReason(), now)
	case liveness.Overdue:
		f.setUnknown(d, d.silenceReason()+"; nothing else has come either, so the fault may be in this viewer's link", now)
	}
}

func (d *device) silenceReason() string {
	reason := "no message has come for " + show.Age(d.tracker.Timeout())
	if d.tracker.LastSeen.IsZero() {
		reason += ", whatever the broker has retained"
	}
	return reason
}

// heard notes a live message. RunID is empty for the kinds that carry none.
func (f *Fleet) heard(d *device, runID string, now time.Time) {
	if !d.tracker.Heard(runID, now) {
		return
	}
	switch {
	case d.tracker.Duplicate:
		f.setStatus(d, NotReady, duplicateReason, now)
		return
	case d.State != nil:
		i := slices.IndexFunc(d.State.Conditions, func(c topics.Condition) bool { return c.Type == topics.Ready })
		if i < 0 {
			f.setStatus(d, NotReady, "its state does not say that it is Ready", now)
			return
		}
		if ready := d.State.Conditions[i]; !ready.Healthy() {
			f.setStatus(d, NotReady, cmp.Or(ready.Message, ready.Reason), now)
			return
		}
	case d.Sample == nil:
		f.setStatus(d, Waiting, connectedReason, now)
		return
	case !slices.Contains(d.Sample.Conditions, topics.Ready):
		f.setStatus(d, NotReady, "its samples say so", now)
		return
	}
	f.setStatus(d, Ready, "", now)
}

func (f *Fleet) presence(d *device, p topics.Presence, now time.Time) {
	switch t := &d.tracker; {
	case p.Online:
		f.updateDuplicate(d, t.Connected(p, now) == liveness.EarlierRun, now)
		t.Heard(p.RunID, now)
		// Its state follows at once, and what it said before may no longer hold.
		d.Sample, d.brief = nil, briefHeartbeat{}
		if t.Duplicate {
			f.setStatus(d, NotReady, duplicateReason, now)
		} else if !d.Status.Online() {
			f.setStatus(d, Waiting, connectedReason, now)
		}
	case t.Outdated(p):
	case p.Reason == topics.Stopped:
		t.Disconnected(p, now)
		f.setStatus(d, Stopped, stoppedReason, now)
	case t.Liveness == liveness.Pending && t.LastSeen.IsZero():
		f.retainedPresence(d, p, now) // it was never heard, so it has no online status for a grace period to protect
	default:
		t.Disconnected(p, now)
	}
}

func (f *Fleet) retainedPresence(d *device, p topics.Presence, now time.Time) {
	if !d.tracker.Retained(p, now) {
		return
	}
	switch d.tracker.Liveness {
	case liveness.Pending:
		f.setStatus(d, Waiting, waitingReason, now)
	case liveness.Stopped:
		f.setStatus(d, Stopped, stoppedReason, now)
	case liveness.Lost:
		f.setStatus(d, Lost, brokeReason, now)
	}
}

// updateDuplicate discards a device's data when two agents use its name, and restores its last state once only one is left.
func (f *Fleet) updateDuplicate(d *device, earlierRun bool, now time.Time) {
	if earlierRun {
		d.State, d.Sample, d.Usage, d.Drain, d.history, d.events = nil, nil, show.NoUsage(), Drain{}, nil, nil
		d.Problems = []string{"DuplicateName"}
	} else if d.tracker.EndDuplicate(f.subscription.Subscription, now) {
		d.Problems = nil
		if d.lastState != nil {
			d.setState(d.lastState)
		}
	}
}

func (f *Fleet) setUnknown(d *device, reason string, now time.Time) {
	d.tracker.Liveness = liveness.Unreachable
	f.setStatus(d, Unknown, reason, now)
}

func (f *Fleet) setStatus(d *device, status Status, reason string, now time.Time) {
	d.Status, d.Reason = status, reason
	if status == Waiting || status == Unknown || status == d.lastKnown {
		return
	}
	if d.lastKnown != "" {
		d.Since = now
	}
	d.lastKnown = status
	f.feed.add(Change{Time: now, Device: d.Name, Type: StatusChange, Status: status, Message: show.Join(": ", string(status), reason)})
}
