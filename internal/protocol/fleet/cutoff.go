package fleet

import "time"

// CutOffAfter is how long the last word stands while the bridge is unable to judge.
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

// Memory is what an earlier bridge left in the cluster about one device.
type Memory struct {
	Verified  time.Time
	Duplicate bool
}

// Recall carries on from an earlier bridge, so that a restart does not start the
// waits anew. It skips devices that [Fleet.Expect] has not added.
func (f *Fleet) Recall(memories map[string]Memory) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var newest time.Time
	for name, m := range memories {
		newest = later(newest, m.Verified)
		d := f.devices[name]
		if d == nil {
			continue
		}
		if d.recalled = m.Verified; m.Duplicate {
			f.clash(d, f.o.Now())
			d.confirmed = time.Time{}
		}
	}
	if !newest.IsZero() && !f.path.everSighted {
		f.path.judged = earlier(f.path.judged, newest)
	}
}

// CutOffCause returns why the bridge has long been unable to judge, or "" if it has not.
func (f *Fleet) CutOffCause() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return string(f.path.cutOff)
}

// judgePath cuts the bridge off once it has gone too long without a steady path.
func (f *Fleet) judgePath(now time.Time) {
	p := &f.path
	// A path that came back in time may still prove steady, and a new bridge needs a moment to connect.
	hopeful := p.sighted && p.since.Sub(p.judged) <= CutOffAfter || now.Sub(p.started) <= maxProbeGap
	// A new cause rewrites every status, so it is looked at seldom.
	if now.Sub(p.judged) > CutOffAfter && !hopeful && (p.cutOff == "" || now.Sub(p.diagnosed) > CutOffAfter) {
		p.diagnosed = now
		f.setCutOff(f.diagnose(now))
	}
	if p.sighted && p.cutOff == "" {
		return
	}
	for _, d := range f.devices {
		switch {
		case p.cutOff == "":
			f.judgeOverdue(d, now)
		case !d.Liveness.Stale() && (f.out == nil || now.Sub(d.LastSeen) > d.patience()):
			f.setUnreachable(d, p.cutOff)
		default:
			f.ageReports(d, now)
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
	f.sightChanged()
}

// judgeOverdue is for a device that no stretch of the path has been long enough to blame.
func (f *Fleet) judgeOverdue(d *device, asOf time.Time) {
	if !d.Liveness.Stale() && asOf.Sub(later(d.LastSeen, d.expected)) > d.patience()+CutOffAfter {
		f.setUnreachable(d, PathFlaps)
	}
}

// judgeRecalled is for a bridge that never runs long enough to blame a device. It
// waits for one heartbeat, or for the answer of a slow device, and not for three.
func (f *Fleet) judgeRecalled(d *device, asOf time.Time) {
	old := !d.recalled.IsZero() && asOf.Sub(d.recalled) > d.patience()+CutOffAfter
	if d.Liveness == Pending && old && asOf.Sub(later(f.path.since, d.expected)) > min(d.heartbeat, slowHeartbeat)+reconnectGrace {
		f.setUnreachable(d, Restarted)
	}
}

func (f *Fleet) setUnreachable(d *device, cause Cause) {
	d.Cause = cause
	f.setLiveness(d, Unreachable)
}

// view is a device as others see it. While the bridge is cut off, one that is
// still heard keeps its acks and assignments, but its words may be of any age.
func (f *Fleet) view(d *device) Device {
	v := d.Device
	if f.path.cutOff != "" && !v.Liveness.Stale() {
		v.Liveness, v.Cause, v.Sample = Unreachable, f.path.cutOff, nil
	}
	evidence := d.confirmed
	if v.Liveness == Lost || v.Liveness == Stopped {
		if evidence = d.LastSeen; f.path.verified.Sub(f.path.since) > d.patience() {
			evidence = f.path.verified // its silence
		}
	}
	v.Verified = earlier(evidence, f.path.verified)
	return v
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
