package fleet

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

// Recall is [Fleet.Unassign] for a device whose reports still count towards the object's status.
// [Fleet.Assign] or [Fleet.EndWithdrawal] ends it.
func (f *Fleet) Recall(device string, object topics.ObjectRef, uid string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unassign(device, object)
	putEntry(f.assigned, device, object, &Manifest{object: object, uid: uid})
}

// HeardUntil reports whether the bridge has every report that a device could send up to a moment. After a start
// or a break of the bridge's own, the device first gets the time to send again what was lost meanwhile.
func (f *Fleet) HeardUntil(device string, moment time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, d := &f.path, f.devices[device]
	if !p.reachable || p.cutOff != "" || p.verified.Before(moment) {
		return false
	}
	switch {
	case d == nil:
		return true
	case d.Liveness.Offline() && !d.LastSeen.Before(p.since):
		return true // the bridge saw it go
	case d.Liveness == Online && d.reports.complete && d.reports.differsSince.IsZero() && !d.reports.agreedAt.Before(p.since):
		return true
	}
	// One device that never gets its reports through must not hold up the answer for ever.
	timeout := d.Timeout() + liveness.ReconnectGrace
	return p.verified.Sub(p.since) > timeout && (d.Liveness.Offline() || p.verified.Sub(moment) > timeout)
}
