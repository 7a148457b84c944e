package uplink

import (
	"fmt"
	"reflect"
	"slices"
)

// makeRoom evicts the oldest report that can be spared, if the device is at its limit.
// The bridge keeps its totals and its result.
func (u *Uplink) makeRoom() error {
	u.noteDelivered()
	if len(u.reports.latest) < u.opts.MaxReports {
		return nil
	}
	all := u.latestReports()
	slices.SortStableFunc(all, func(a, b *report) int { return a.Made.Compare(b.Made) })
	for _, spare := range []func(*report) bool{
		func(r *report) bool { return r.UID != "" && !u.isAssigned(r) },
		func(r *report) bool { return r.Delivered && r.Gone },
		func(r *report) bool { return r.Delivered && u.hasEnded(r) },
		func(r *report) bool { return r.Gone }, // otherwise deleting a report would make no room while offline
	} {
		if i := slices.IndexFunc(all, spare); i >= 0 && !u.disk.unread {
			u.opts.Log.Info().Str("report", all[i].Key()).Msg("made room by removing a report that is expired, withdrawn or no longer assigned")
			u.evict(*all[i])
			return nil
		}
	}
	return fmt.Errorf("%w: the device holds %d reports: delete one, or raise --max-reports", ErrTooMany, len(u.reports.latest))
}

// noteDelivered goes with the write of a new report, so it costs no commit of its own.
func (u *Uplink) noteDelivered() {
	if !u.live.answered {
		return
	}
	for key, r := range u.reports.latest {
		if r.Delivered || !u.hasEnded(r) {
			continue
		}
		if _, unsent := u.reports.unsent[key]; !unsent && u.isFullySendable(*r) {
			r.Delivered = true
			u.saveReport(*r, true)
		}
	}
}

// isFullySendable reports whether all that the report says may be sent, its latest totals too.
func (u *Uplink) isFullySendable(r report) bool {
	held := u.reports.sendable[r.Key()]
	r.sendableTotals = nil
	return held != nil && reflect.DeepEqual(u.wireForm(held), u.wireForm(&r))
}

func (u *Uplink) hasEnded(r *report) bool {
	left := u.remainingTTL(r)
	return r.Gone || left != nil && *left == 0
}

func (u *Uplink) evict(r report) {
	r.Evicted = true
	u.removeReport(r)
}
