package uplink

import "time"

// bridgeTime is the bridge's clock, or the device's own if no ack has come since the boot.
func (u *Uplink) bridgeTime() time.Time {
	if anchor, known := u.anchors[u.bootID()]; known {
		return anchor.Add(u.now())
	}
	return u.o.Clock.Now()
}

func (a assignment) overdue(now time.Time) bool {
	return !a.Deadline.IsZero() && !now.Before(a.Deadline)
}

// tickDeadlines keeps from programs the Jobs whose deadline has passed, also offline.
// They stay on the disk, since the clock may be wrong and the deadline may have been put off.
func (u *Uplink) tickDeadlines() time.Duration {
	all, now, wait := &u.assignments, u.bridgeTime(), never
	changed := false
	for _, a := range all.held {
		changed = changed || a.overdue(now) != a.overdue(all.shownAt)
		if a.Deadline.After(now) {
			wait = min(wait, a.Deadline.Sub(now))
		}
	}
	if changed {
		all.wakePrograms(now)
	}
	return wait
}
