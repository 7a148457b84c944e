package fleet

import (
	"cmp"
	"time"
)

// maxCheckPeriod is the longest that a device goes unchecked.
const maxCheckPeriod = time.Minute

// A check is the earliest moment at which time alone could change a device. The fleet keeps
// them in one list, which takes far less time to pass over than the devices themselves.
type check struct {
	due    time.Duration // by [Fleet.sinceStart]
	device *device
}

// checkDue blocks acks while it runs, so it looks only at the devices that are due.
func (f *Fleet) checkDue(asOf time.Time) {
	now := f.sinceStart(asOf)
	f.path.overdue = time.Time{}
	for i, c := range f.checks {
		if c.due > now {
			continue
		}
		d := c.device
		f.checks[i].due = now + maxCheckPeriod
		f.checkDevice(d, asOf)
		deadline := d.LastSeen.Add(d.Timeout())
		if d.Liveness == Online && deadline.Before(cmp.Or(f.path.overdue, asOf)) {
			f.path.overdue = deadline
		}
		switch {
		case d.Liveness == Online && !d.WillPending() && !d.Duplicate:
			if f.scheduleCheck(d, deadline); !d.reports.settled {
				f.scheduleCheck(d, d.reports.incompleteSince.Add(d.Timeout()))
			}
		case !d.Liveness.Offline() || d.Duplicate:
			f.scheduleCheck(d, asOf)
		}
	}
}

// scheduleCheck makes a device's next check due no later than moment.
func (f *Fleet) scheduleCheck(d *device, moment time.Time) {
	c := &f.checks[d.checkIndex]
	c.due = min(c.due, f.sinceStart(moment))
}

func (f *Fleet) addCheck(d *device) {
	d.checkIndex, f.checks = len(f.checks), append(f.checks, check{device: d})
}

func (f *Fleet) removeCheck(d *device) {
	last := len(f.checks) - 1
	moved := f.checks[last]
	f.checks[d.checkIndex], moved.device.checkIndex = moved, d.checkIndex
	f.checks[last], f.checks = check{}, f.checks[:last]
}
