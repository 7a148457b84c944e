package uplink

import (
	"time"

	"github.com/outvane/outvane/internal/times"
)

// bridgeTime is the bridge's clock, or the device's own if no ack has come since the boot.
func (u *Uplink) bridgeTime() time.Time {
	if anchor, known := u.anchors[u.bootID()]; known {
		return anchor.Add(u.now())
	}
	return u.opts.Clock.Now()
}

func (a assignment) overdue(now time.Time) bool {
	return !a.Deadline.IsZero() && !now.Before(a.Deadline)
}

// deadlines are those of the committed assignments. What programs see stays the same from last until next, either of which may be zero.
type deadlines struct {
	byKey      map[string]time.Time
	last, next time.Time
}

func (d *deadlines) set(key string, deadline time.Time) {
	if d.byKey[key] = deadline; deadline.IsZero() {
		delete(d.byKey, key)
	}
}

func (d *deadlines) findAround(now time.Time) {
	d.last, d.next = time.Time{}, time.Time{}
	for _, deadline := range d.byKey {
		if !now.Before(deadline) {
			d.last = times.Later(d.last, deadline)
		} else if d.next.IsZero() || deadline.Before(d.next) {
			d.next = deadline
		}
	}
}

// tickDeadlines keeps from programs the Jobs whose deadline has passed, also offline.
// They stay on the disk, since the clock may be wrong and the deadline may have been put off.
func (u *Uplink) tickDeadlines() time.Duration {
	d, now := &u.assignments.deadlines, u.bridgeTime()
	if now.Before(d.last) || !d.next.IsZero() && !now.Before(d.next) {
		u.assignments.wakePrograms(now)
	}
	if d.next.IsZero() {
		return never
	}
	return min(never, d.next.Sub(now))
}
