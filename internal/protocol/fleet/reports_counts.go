package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/tally"
	"github.com/outvane/outvane/topics"
)

// Count is what the bridge has heard of one source's counters and withdrawals. It outlasts
// the report, since a checkpoint may wait for minutes, and must miss neither meanwhile.
type Count struct {
	Source string
	// Withdrawal is the id of the source's last withdrawal, if one is known. The tallies came after it.
	Withdrawal string
	// Tallies are the last few, oldest first.
	Tallies []Tally
}

// Tally is a stretch of counting by the agent or, if that does not count, by the bridge.
type Tally struct {
	tally.Reading
	ByBridge bool
}

// Totals adds a count to its checkpoint. With asOf, it gives the totals as they were
// at that sample, or nil if it cannot. It is called with the fleet locked.
type Totals func(device string, object topics.ObjectRef, uid string, count Count, asOf *topics.ReportValues) map[string]float64

// SetTotals makes history show the totals that statuses show.
func (f *Fleet) SetTotals(totals Totals) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.totals = totals
}

// MaxTallies is how many tallies a [Count] keeps.
const MaxTallies = 3

// counts are one device's.
type counts struct {
	byKey  map[string]*count
	serial int
}

type count struct {
	Count
	object  topics.ObjectRef
	uid     string // of the tallies
	touched int
}

func (c *counts) about(object topics.ObjectRef, uid string) (about []Count) {
	for _, one := range c.byKey {
		if one.object == object && (one.uid == uid || one.Withdrawal != "") {
			about = append(about, one.on(uid))
		}
	}
	slices.SortFunc(about, func(a, b Count) int { return cmp.Compare(a.Source, b.Source) })
	return about
}

func (c *count) on(uid string) Count {
	if c.uid != uid {
		return Count{Source: c.Source, Withdrawal: c.Withdrawal}
	}
	return c.Count
}

// newID differs from those of every other run of a bridge.
func (c *counts) newID(now time.Time) string { return fmt.Sprintf("%x.%x", now.UnixNano(), c.serial) }

// countOf returns the count for a report's key. At the limit it forgets the oldest that has no report.
func (f *Fleet) countOf(d *device, r topics.Report) *count {
	all := &d.reports.counts
	if all.byKey == nil {
		all.byKey = map[string]*count{}
	}
	if all.byKey[r.Key()] == nil {
		if len(all.byKey) >= 2*f.opts.Limits.Reports {
			spare := slices.DeleteFunc(slices.Collect(maps.Keys(all.byKey)), func(key string) bool {
				_, held := d.reports.Get(key)
				return held
			})
			delete(all.byKey, slices.MinFunc(spare, func(a, b string) int { return all.byKey[a].touched - all.byKey[b].touched }))
		}
		all.byKey[r.Key()] = &count{Count: Count{Source: r.Source}, object: r.Object}
	}
	all.serial++
	all.byKey[r.Key()].touched = all.serial
	return all.byKey[r.Key()]
}

// countWithdrawal notes the withdrawal that a message tells of. The first release's agents give theirs no id.
func (f *Fleet) countWithdrawal(d *device, r topics.Report, now time.Time) {
	unnamed := r.Withdrawn && !r.Evicted
	if r.Withdrawal == "" && !unnamed {
		return
	}
	c := f.countOf(d, r)
	if unnamed {
		r.Withdrawal = d.reports.counts.newID(now)
	}
	if c.Withdrawal != r.Withdrawal {
		c.Withdrawal, c.Tallies = r.Withdrawal, nil
		f.objectChanged(d, r.Object)
	}
}

// count takes a report's counters, and keeps the tally for an agent that keeps none.
func (f *Fleet) count(d *device, r topics.Report, now time.Time) {
	if r.UID == "" || len(r.Counters) == 0 {
		return
	}
	c := f.countOf(d, r)
	if c.uid != r.UID {
		c.uid, c.Tallies = r.UID, nil
	}
	var next Tally
	if r.Tally != nil {
		next.Reading = tally.Reading{Tally: *r.Tally, Totals: r.Counters}
		// After a crash the agent sends the totals that it last stored.
		if i := slices.IndexFunc(c.Tallies, func(t Tally) bool { return t.ID == next.ID }); i >= 0 {
			if merged := next.Merge(c.Tallies[i].Reading); len(merged.Totals) <= max(kinds.MaxEntries, len(next.Totals)) {
				next.Reading = merged
			}
		}
	} else {
		if n := len(c.Tallies); n > 0 && c.Tallies[n-1].ByBridge {
			next = c.Tallies[n-1]
		} else {
			next = Tally{tally.Start(d.reports.counts.newID(now)), true}
		}
		next.Reading, _ = next.Add(r.Counters) // the checkpoint says what is left out
	}
	// Earlier callers of DeviceReports share the old list.
	others := slices.DeleteFunc(slices.Clone(c.Tallies), func(t Tally) bool { return t.ID == next.ID })
	c.Tallies = append(others[max(0, len(others)-MaxTallies+1):], next)
}

func (f *Fleet) totalsOf(d *device, r topics.Report) map[string]float64 {
	c := d.reports.counts.byKey[r.Key()]
	if c == nil || f.totals == nil {
		return r.Counters
	}
	return f.totals(d.Name, r.Object, r.UID, c.on(r.UID), nil)
}
