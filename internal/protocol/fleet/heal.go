package fleet

import (
	"time"

	"github.com/outvane/outvane/topics"
)

// heal compares a sample's digests with the view, and asks again or sends again
// where they differ. That mends lost messages and every kind of restart.
func (f *Fleet) heal(d *device, digests topics.Digests, now time.Time) {
	d.reports.announced = &digests.Reports
	f.checkReports(d)

	ask := topics.Resync{State: digests.State != d.stateDigest, Reports: digests.Reports != d.reports.Digest()}
	if ask.Reports {
		f.doubtReports(d, now)
	}
	if d.askAgain.due(ask.State || ask.Reports, now) {
		f.send(d.Name, topics.KindResync, encode(ask))
	}
	f.healAssignments(d, digests.Assignments, now)
}

// backoff spaces the attempts to mend one difference.
type backoff struct {
	wait time.Duration
	next time.Time
}

func (b *backoff) due(differs bool, now time.Time) bool {
	if !differs {
		if b.wait > time.Second {
			b.next = now // the next difference is a new one
		}
		b.wait = 0
		return false
	}
	if now.Before(b.next) {
		return false
	}
	b.wait = min(max(2*b.wait, time.Second), 5*time.Minute)
	b.next = now.Add(b.wait)
	return true
}
