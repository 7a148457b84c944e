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

// markAlive counts a message as a sign of life, and restarts the device's timeout. runID is empty for the kinds of message that carry none.
func (f *Fleet) markAlive(d *device, runID string, now time.Time) {
	before := d.Liveness
	if d.Heard(runID, now) {
		// What its earlier presence messages said is out of date.
		delete(f.retainedStops, d.Name)
		delete(f.presenceOffline, d.Name)
		f.livenessChanged(d, before)
	}
}

func (f *Fleet) applyPresence(d *device, p topics.Presence, now time.Time) {
	switch {
	case p.Online:
		f.runConnected(d, p, now)
		d.resyncBackoff, d.resendBackoff = backoff{}, backoff{}
		d.outbox.Restart()
		f.markAlive(d, p.RunID, now)
	case !d.Outdated(p):
		if p.Reason == topics.Stopped {
			f.endTakeover(d)
		}
		before := d.Liveness
		d.Disconnected(p, now)
		f.presenceOffline[d.Name] = true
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
	if d.Liveness == Pending && d.HeartbeatPeriod > slowHeartbeat && !d.stateRequested {
		d.stateRequested = true
		f.sendResync(d, topics.Resync{State: true, Reports: true})
	}
	f.expireReports(d, asOf)

	before := d.Liveness
	switch finding := d.Check(f.subscription(asOf), asOf); {
	case finding == liveness.TimedOut && f.retainedStops[d.Name]:
		d.Liveness = Stopped
	case d.Liveness == Lost:
		f.opts.Metrics.DevicesLost.Inc()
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
	if r := &d.reports; d.Liveness.Stale() {
		d.Sample = nil
		r.deviceDigest, r.complete, r.settled = nil, false, true
	} else {
		r.settled, r.incompleteSince = r.settled || before.Stale(), d.LastSeen
	}
	f.deviceChanged(d)
	f.reportsChanged(d)
}
