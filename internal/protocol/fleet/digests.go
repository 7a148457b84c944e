package fleet

import (
	"time"

	"github.com/outvane/outvane/topics"
)

// compareDigests compares a sample's digests with what the bridge holds, and asks again or sends again
// where they differ. That repairs what a lost message or any restart leaves out of date.
func (f *Fleet) compareDigests(d *device, digests topics.Digests, now time.Time) {
	d.reports.deviceDigest = &digests.Reports
	f.checkReports(d)

	ask := topics.Resync{State: digests.State != d.stateDigest, Reports: digests.Reports != d.reports.Digest()}
	if ask.Reports {
		f.reportsDiffer(d, now)
	}
	// A device that is still sending its reports is asked only once, since the request tells it which it can leave out.
	answering := digests.Sending && !ask.State && d.resyncBackoff.wait > 0
	if !answering && d.resyncBackoff.due(ask.State || ask.Reports, now) {
		if ask.Reports {
			ask.Seq = d.Sample.Seq
		}
		if ask.Reports && !ask.State && d.takesParts() {
			ask.Held = d.reports.Digests()
		}
		f.sendResync(d, ask)
	}
	f.compareAssignments(d, digests.Assignments, now)
	f.flushOutbox(d)
}

// backoff spaces the attempts to repair one difference.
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
