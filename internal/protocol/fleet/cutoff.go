package fleet

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/internal/times"
)

// CutOffAfter is how long devices keep their last status while the bridge is unable to judge.
const CutOffAfter = 2 * time.Minute

// Cause says why the bridge is unable to judge. It is a sentence for people.
type Cause string

// The values of Cause.
const (
	NoConnection Cause = "The bridge cannot reach the MQTT broker."
	ProbesLost   Cause = "The bridge's probes do not come back from the MQTT broker: check that its ACL lets the bridge read and write bridge/probe."
	ProbesLate   Cause = "Messages take too long to pass the MQTT broker: it or the bridge is overloaded."
	PathFlaps    Cause = "The bridge's path through the MQTT broker keeps breaking."
	Restarted    Cause = "The bridge has just started, and has not heard the device. No bridge has for over two minutes."
)

// SavedStatus is what an earlier bridge left in the cluster about one device.
type SavedStatus struct {
	Verified  time.Time
	Duplicate bool
}

// Restore carries on from an earlier bridge, so that a restart does not start the
// waits anew. It skips devices that [Fleet.Expect] has not added.
func (f *Fleet) Restore(saved map[string]SavedStatus) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var newest time.Time
	for name, m := range saved {
		newest = times.Later(newest, m.Verified)
		d := f.devices[name]
		if d == nil {
			continue
		}
		d.verifiedEarlier = m.Verified
		if m.Duplicate {
			wasDuplicate := d.Duplicate
			d.MarkDuplicate(f.opts.Now())
			f.duplicateSeen(d, wasDuplicate, f.opts.Now())
			d.confirmedAt = time.Time{}
		}
	}
	if !newest.IsZero() && !f.path.everSteady {
		f.path.lastSteady = earlier(f.path.lastSteady, newest)
	}
}

// CutOffCause returns why the bridge has long been unable to judge, or "" if it has not.
func (f *Fleet) CutOffCause() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return string(f.path.cutOff)
}

// checkPath marks the bridge as cut off once it has gone too long without a steady path.
func (f *Fleet) checkPath(now time.Time) {
	p := &f.path
	// A path that came back in time may still prove steady, and a new bridge needs a moment to connect.
	mayRecover := p.reachable && p.since.Sub(p.lastSteady) <= CutOffAfter || now.Sub(p.started) <= maxProbeGap
	// A new cause rewrites every status, so it is looked at seldom.
	if now.Sub(p.lastSteady) > CutOffAfter && !mayRecover && (p.cutOff == "" || now.Sub(p.diagnosed) > CutOffAfter) {
		p.diagnosed = now
		f.setCutOff(f.diagnose(now))
	}
	if p.reachable && p.cutOff == "" {
		return
	}
	for _, d := range f.devices {
		switch {
		case p.cutOff == "":
			f.checkOverdue(d, now)
		case !d.Liveness.Stale() && (f.out == nil || now.Sub(d.LastSeen) > d.Timeout()):
			f.setUnreachable(d, p.cutOff)
		default:
			f.expireReports(d, now)
		}
	}
}

func (f *Fleet) diagnose(now time.Time) Cause {
	switch heardLately := now.Sub(f.path.returned) < CutOffAfter/2; {
	case heardLately && f.path.returned.Sub(f.path.verified) > maxProbeGap:
		return ProbesLate
	case heardLately:
		return PathFlaps
	case f.out == nil:
		return NoConnection
	}
	return ProbesLost
}

func (f *Fleet) setCutOff(cause Cause) {
	if f.path.cutOff == cause {
		return
	}
	f.path.cutOff = cause
	for _, d := range f.devices {
		if d.Liveness == Unreachable && cause != "" {
			d.Cause = cause
		}
		f.deviceChanged(d)
	}
	f.connectivityChanged()
}

// checkOverdue is for a silent device, when the path keeps breaking before its timeout is over.
func (f *Fleet) checkOverdue(d *device, asOf time.Time) {
	if !d.Liveness.Stale() && asOf.Sub(times.Later(d.LastSeen, d.expectedAt)) > d.Timeout()+CutOffAfter {
		f.setUnreachable(d, PathFlaps)
	}
}

// checkAfterRestart is for a bridge that keeps restarting before a device's timeout is over. It
// waits for one heartbeat, or for the answer of a slow device, and not for three.
func (f *Fleet) checkAfterRestart(d *device, asOf time.Time) {
	old := !d.verifiedEarlier.IsZero() && asOf.Sub(d.verifiedEarlier) > d.Timeout()+CutOffAfter
	if d.Liveness == Pending && old && asOf.Sub(times.Later(f.path.since, d.expectedAt)) > min(d.HeartbeatPeriod, slowHeartbeat)+liveness.ReconnectGrace {
		f.setUnreachable(d, Restarted)
	}
}

func (f *Fleet) setUnreachable(d *device, cause Cause) {
	before := d.Liveness
	d.Liveness, d.Cause = Unreachable, cause
	f.livenessChanged(d, before)
}

// verifiedTime returns the time of the newest evidence that a device has this liveness, and the state that the bridge holds.
func (f *Fleet) verifiedTime(d *device, shown Liveness) time.Time {
	evidence := d.confirmedAt
	if shown.Offline() {
		evidence = d.LastSeen
		if f.path.verified.Sub(f.path.since) > d.Timeout() {
			evidence = f.path.verified // its silence is the evidence
		}
	}
	return earlier(evidence, f.path.verified)
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
