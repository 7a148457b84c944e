package uplink

import (
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// ReportLifetime is how long a report with no ttl lasts after its last renewal. The agent keeps this
// time alone, and sends the report again when it is up. So a renewal costs no message and no write.
const ReportLifetime = 10 * time.Minute

// waiter is a source that waits on one object or, if that is zero, on the list of them.
type waiter struct {
	source string
	object topics.ObjectRef
}

// Waiting says that a source has the object as it stands, or with a zero object all of
// them, and waits for news. Its reports of this boot stay fresh until it calls done.
func (u *Uplink) Waiting(source string, object topics.ObjectRef) (done func()) {
	w := waiter{source, object}
	change := func(by int) {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.reports.waiting[w] += by; u.reports.waiting[w] == 0 {
			delete(u.reports.waiting, w)
		}
		for _, r := range u.reports.latest {
			covered := r.Source == source && (r.Object == object || object == topics.ObjectRef{})
			if covered && r.TTLSeconds == nil && r.BootID == u.bootID() && u.isAssigned(r) {
				u.renew(r)
			}
		}
		u.reports.expiryDue = 0
		u.opts.Wake()
	}
	change(1)
	return func() { change(-1) }
}

func (u *Uplink) renew(r *report) {
	r.Made, r.MadeAt, r.metricsSetAt = u.opts.Clock.Now().UTC(), u.now(), nil
	if u.watchExpiry(r, r.MadeAt); r.lapsed {
		u.reports.expiryDue = 0
	}
	if r.TTLSeconds != nil && u.reports.sendable[r.Key()] == r { // the bridge keeps this time
		u.markUnsent(r.Report)
	}
}

func (u *Uplink) isAwaited(r *report) bool {
	waiters := u.reports.waiting[waiter{r.Source, r.Object}] + u.reports.waiting[waiter{source: r.Source}]
	return waiters > 0 && r.TTLSeconds == nil && r.BootID == u.bootID() && u.isAssigned(r)
}

// hasLapsed reports whether a report with no ttl has outlived its lifetime or its boot.
func (u *Uplink) hasLapsed(r *report) bool {
	return r.TTLSeconds == nil && !r.Gone && (r.BootID != u.bootID() || u.now()-r.MadeAt >= ReportLifetime) && !u.isAwaited(r)
}

// needsNoRenewal reports whether a report stands with no renewal: it is the agent's own, a result, a failure or counters alone.
func (r *report) needsNoRenewal() bool {
	switch {
	case r.Object.Kind == kinds.EdgeConfigName:
		return true
	case r.Status == nil:
		return len(r.Counters) > 0 && len(r.Metrics) == 0 && r.Indicators == nil
	case r.Object.Kind == kinds.Job.Name():
		status, err := kinds.ParseJobStatus(r.Status)
		return err == nil && len(status.Conditions) > 0
	case r.Object.Kind == kinds.EdgeService.Name():
		status, err := kinds.ParseEdgeService(r.ReportBody)
		return err == nil && status.Phase == kinds.PhaseFailed
	}
	return false
}

// remainingTTL returns the ttl with which the report would be sent now.
func (u *Uplink) remainingTTL(r *report) *float64 {
	switch {
	case r.TTLSeconds != nil:
		return new(max(0, *r.TTLSeconds-(u.now()-r.MadeAt).Truncate(time.Millisecond).Seconds()))
	case u.hasLapsed(r) && !r.needsNoRenewal():
		return new(0.0)
	}
	return nil
}

// wireForm returns the report as it would be sent now: with the ttl that is left, and the totals that may be sent.
func (u *Uplink) wireForm(r *report) topics.Report {
	now := r.Report
	if r.sendableTotals != nil {
		now.Counters, now.Tally = r.sendableTotals.Totals, &r.sendableTotals.Tally
	}
	if now.TTLSeconds = u.remainingTTL(r); now.TTLSeconds == nil && u.hasLapsed(r) {
		now.Metrics = nil // the failure stands, and the readings beside it do not
	}
	return now
}

// tickExpiry has the bridge told of each report that has lapsed or been revived.
func (u *Uplink) tickExpiry() time.Duration {
	now := u.now()
	if now >= u.reports.expiryDue {
		u.reports.expiryDue = now + never
		for _, r := range u.reports.sendable {
			if lapsed := u.hasLapsed(r); lapsed != r.lapsed {
				if r.lapsed = lapsed; len(r.Metrics) > 0 || !r.needsNoRenewal() {
					u.markUnsent(r.Report)
				}
			}
			u.watchExpiry(r, now)
		}
	}
	return u.reports.expiryDue - now
}

// watchExpiry takes a time from before lapsed was set, so that no lapse falls between the two.
func (u *Uplink) watchExpiry(r *report, now time.Duration) {
	if end := r.MadeAt + ReportLifetime; !r.lapsed && end > now {
		u.reports.expiryDue = min(u.reports.expiryDue, end)
	}
}

// resumeTTL works out the age of a stored report.
func (u *Uplink) resumeTTL(r *report) {
	r.lapsed = u.hasLapsed(r)
	if r.BootID == u.bootID() || r.TTLSeconds == nil {
		return
	}
	// Only the wall clock spans a reboot. If it was never set or has gone backwards, the age is unknown.
	age := u.opts.Clock.Now().Sub(r.Made)
	if ttl := time.Duration(*r.TTLSeconds * float64(time.Second)); age < 0 || age > ttl || !input.PlausibleTime(r.Made) {
		age = ttl + time.Millisecond
	}
	r.BootID, r.MadeAt = u.bootID(), u.now()-age
}
