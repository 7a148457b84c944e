package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
)

// maxRelapses is how often a device's soak may be cut short. Without a limit, one that flaps would hold its wave for ever.
const maxRelapses = 3

// timeoutHeartbeats is the least timeout, in heartbeats. An agent tries an EdgeConfig for one heartbeat, and its report may wait for the next.
const timeoutHeartbeats = 3

// resume lifts a halt if the resume annotation has a new value, which also excuses the failures so far, or if
// maxFailures has changed. If the cause remains, [step.advance] halts again.
func (s *step) resume() {
	asked := s.Resume != "" && s.Resume != s.record.Resume
	if asked {
		s.record.Resume, s.mustSave = s.Resume, true
		for _, m := range s.members {
			m.excused = m.failure != ""
		}
	}
	if s.halted() && (asked || s.record.HaltedAt != s.Policy.maxFailures.String()) {
		s.record.HaltedAt, s.mustSave = "", true
		s.setOutcome(string(v1alpha1.RolloutProgressing))
	}
}

// checkHealth updates the timers of each device that has been sent the change, and marks those that have failed.
func (s *step) checkHealth() {
	for _, d := range s.devices {
		m := d.member
		if !d.inWave() || s.complete() && m.soaked && m.failure == "" {
			continue
		}
		healthy := d.Link == Online && d.Healthy
		// No failure is cleared during a halt, so that the status still shows its cause.
		if m.failure != "" && healthy && !s.halted() && (m.failure == v1alpha1.FaultWentDark || m.excused || s.complete()) {
			m.failure, m.message, m.excused, m.unhealthyFor, s.mustSave = "", "", false, 0, true
		}
		switch {
		case m.failure != "":
			// A device that went dark and is back may report a more specific failure.
			if m.failure == v1alpha1.FaultWentDark && d.Link == Online && d.Failure != "" {
				s.fail(m, d.Failure, d.Message)
			}
		case d.Link == Awaited || d.Link == Unreachable:
			m.wasHealthy = false
		case healthy:
			s.soak(d)
		default:
			s.trackUnhealthy(d)
		}
	}
}

func (s *step) soak(d *device) {
	m := d.member
	if m.wasHealthy {
		m.healthyFor += s.elapsed
	}
	if m.wasHealthy, m.offlineFor = true, 0; m.soaked {
		m.unhealthyFor = 0
		return
	}
	s.unsavedSoak = true
	switch {
	case m.healthyFor < s.Policy.soak:
		m.soakEnded = time.Time{}
	case m.soakEnded.IsZero():
		m.soakEnded = s.Now
	case d.LastSeen.After(m.soakEnded): // it must be heard after the soak, since a dead device looks online until it times out
		m.soaked = true
	}
}

// trackUnhealthy times a device that is not healthy on the change, and fails it if it reports a failure or exceeds a limit.
func (s *step) trackUnhealthy(d *device) {
	m := d.member
	if !m.soaked && m.healthyFor > 0 {
		// Save at once, or a restarted bridge would credit the device with the soak time that is on record.
		s.mustSave = s.mustSave || !m.late && m.healthyFor >= time.Second
		m.relapses++
	}
	m.wasHealthy, m.healthyFor, m.soakEnded = false, 0, time.Time{}
	m.unhealthyFor += s.elapsed
	if d.Link == Offline {
		m.offlineFor += s.elapsed
	} else {
		m.offlineFor = 0
	}
	switch timeout := max(s.Policy.timeout, timeoutHeartbeats*d.Heartbeat); {
	case d.Link == Online && d.Failure != "":
		s.fail(m, d.Failure, d.Message)
	case d.Link == Offline && m.offlineFor >= s.Policy.offlineLimit():
		s.fail(m, v1alpha1.FaultWentDark, "went offline after it was sent the change")
	case !m.soaked && m.relapses >= maxRelapses:
		s.fail(m, v1alpha1.FaultTimedOut, fmt.Sprintf("its soak was cut short %d times", maxRelapses))
	case m.unhealthyFor >= timeout:
		s.fail(m, v1alpha1.FaultTimedOut, fmt.Sprintf("not healthy within %s: %s", timeout, cmp.Or(d.Message, "no report")))
	}
}

func (s *step) fail(m *member, reason, message string) {
	m.failure, m.message, s.mustSave = reason, message, true
}

// fault returns the device's recorded failure or, unless it has yet to be sent the change, the failure that it currently reports.
func (s *step) fault(d *device) (f v1alpha1.DeviceFault, failed bool) {
	switch {
	case d.inWave() && d.member.failure != "":
		f = v1alpha1.DeviceFault{Name: d.name, Reason: d.member.failure, Message: d.member.message}
		if f.Reason == d.Failure {
			f.Message = d.Message
		}
		return f, true
	case !d.awaitsChange() && d.Link == Online && d.Failure != "":
		return v1alpha1.DeviceFault{Name: d.name, Reason: d.Failure, Message: d.Message}, true
	}
	return f, false
}

func (d *device) excused() bool { return d.inWave() && d.member.excused }

// failures returns the devices' failures, the excused ones last.
func (s *step) failures() (all []v1alpha1.DeviceFault) {
	var excused []v1alpha1.DeviceFault
	for _, d := range s.devices {
		if f, failed := s.fault(d); failed && d.excused() {
			excused = append(excused, f)
		} else if failed {
			all = append(all, f)
		}
	}
	return append(all, excused...)
}

// soakedFor returns how long the slowest device of the wave has been healthy.
func (s *step) soakedFor() time.Duration {
	least, found := s.Policy.soak, false
	for _, d := range s.devices {
		if d.inWave() && d.member.inSoak() && !d.member.late {
			least, found = min(least, d.member.healthyFor), true
		}
	}
	if !found {
		return 0
	}
	return least
}

func (s *step) anySoaking() bool {
	return slices.ContainsFunc(s.devices, func(d *device) bool { return d.inWave() && d.member.inSoak() })
}
