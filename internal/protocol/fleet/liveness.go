package fleet

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

// Liveness says whether a device is there, and if not, why.
type Liveness = liveness.State

// The values of Liveness.
const (
	Pending     = liveness.Pending
	Online      = liveness.Online
	Stopped     = liveness.Stopped
	Lost        = liveness.Lost
	Unreachable = liveness.Unreachable
)

// slowHeartbeat is the period past which a new bridge asks a device for its state rather than waits.
const slowHeartbeat = 15 * time.Second

// heard notes a live message. RunID is empty for the kinds that carry none.
func (f *Fleet) heard(d *device, runID string, now time.Time) {
	before := d.Liveness
	if d.Heard(runID, now) {
		delete(f.goodbyes, d.Name)
		delete(f.departed, d.Name)
		f.livenessChanged(d, before)
	}
}

func (f *Fleet) presence(d *device, p topics.Presence, now time.Time) {
	switch {
	case p.Online:
		f.runConnected(d, p, now)
		d.askAgain, d.sendAgain = backoff{}, backoff{}
		d.outbox.Restart()
		f.heard(d, p.RunID, now)
	case !d.Outdated(p):
		if p.Reason == topics.Stopped {
			f.endTakeover(d)
		}
		before := d.Liveness
		d.Disconnected(p, now)
		f.departed[d.Name] = true
		f.livenessChanged(d, before)
		f.scheduleCheck(d, now)
	}
}

// checkDevice looks at a device as of a moment up to which the bridge has received every message.
func (f *Fleet) checkDevice(d *device, asOf time.Time) {
	f.checkDuplicate(d, asOf)
	if d.Liveness.Offline() {
		return
	}
	if d.Liveness == Pending && d.Heartbeat > slowHeartbeat && !d.stateRequested {
		d.stateRequested = true
		f.resync(d, topics.Resync{State: true, Reports: true})
	}
	f.ageReports(d, asOf)

	before := d.Liveness
	switch finding := d.Check(f.subscription(asOf), asOf); {
	case finding == liveness.TimedOut && f.goodbyes[d.Name]:
		d.Liveness = Stopped
	case d.Liveness == Lost:
		f.o.Metrics.DevicesLost.Inc()
	default:
		f.checkOverdue(d, asOf)
		f.checkAfterRestart(d, asOf)
		return
	}
	f.livenessChanged(d, before)
}

func (f *Fleet) subscription(verified time.Time) liveness.Subscription {
	return liveness.Subscription{Since: f.path.since, Grace: liveness.ReconnectGrace, Verified: verified}
}

// livenessChanged follows each step that may have changed a device's liveness.
func (f *Fleet) livenessChanged(d *device, before Liveness) {
	if d.Liveness == before {
		return
	}
	if d.Liveness.Stale() {
		d.Sample, d.reports.announced, d.reports.complete, d.reports.settled = nil, nil, false, true
	} else {
		d.reports.settled, d.reports.awaited = d.reports.settled || before.Stale(), d.LastSeen
	}
	f.deviceChanged(d)
	f.reportsChanged(d)
}
