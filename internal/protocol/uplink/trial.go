package uplink

import (
	"slices"
	"sort"
	"time"

	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

const (
	// The wait between trials starts at a heartbeat, and doubles up to maxTrialWait.
	maxTrialWait = time.Hour
	// trialSpread is how much further back each record of a trial lies than the one before.
	trialSpread = 4
)

// A pick is one record of a trial, and the deferred records that it stands for.
type pick struct {
	store.Record
	standsFor []topics.Range
}

func (u *Uplink) postponeTrial() {
	r := &u.backlog.refused
	r.wait = min(max(2*r.wait, u.opts.HeartbeatPeriod(), time.Second), maxTrialWait)
	r.due = u.now() + u.jitter(r.wait)
}

// postponeTrialLongest is for a record that the broker does not carry, since each trial may cost the connection.
func (u *Uplink) postponeTrialLongest() {
	u.backlog.refused.wait = maxTrialWait
	u.postponeTrial()
}

// trialRecords returns the records of a trial, if one is due.
func (u *Uplink) trialRecords() (records []store.Record) {
	r := &u.backlog.refused
	if len(r.Records) == 0 || u.now() < r.due {
		return nil
	}
	u.postponeTrial()
	if r.trial = u.pickTrial(); r.unanswered && len(r.trial) > 1 {
		r.trial = r.trial[u.opts.Rand.IntN(len(r.trial)):][:1]
	}
	u.reviewRefused()
	for _, p := range r.trial {
		records = append(records, p.Record)
	}
	return records
}

// pickTrial returns the oldest deferred record, the newest, and some between,
// closer together towards the newest, which a wider window cures first. Those
// between are random, so that no record that stays refused can hide the others.
func (u *Uplink) pickTrial() (picks []pick) {
	all := seqLine(u.buffer.Deferred())
	size := all.size()
	end := sort.Search(size, func(at int) bool { return !u.buffer.Holds(all.cut(at, size)) })
	u.buffer.Resume(all.cut(end, size)) // nothing is left there

	starts := []int{0}
	for back := 1; back < end; back *= trialSpread {
		starts = append(starts, end-back-u.opts.Rand.IntN(min(back*(trialSpread-1), end-back)))
	}
	starts = append(starts, max(end-1, 0), end)
	slices.Sort(starts)
	for i, start := range starts[:len(starts)-1] {
		part := all.cut(start, starts[i+1])
		for record := range u.buffer.PendingIn(part) {
			picks = append(picks, pick{record, part})
			break
		}
	}
	return picks
}

// A seqLine is ranges laid end to end.
type seqLine []topics.Range

func (l seqLine) size() (n int) {
	for _, r := range l {
		n += int(r.Last - r.First + 1)
	}
	return n
}

// cut returns the part from one place up to, but without, another.
func (l seqLine) cut(from, to int) (part []topics.Range) {
	for _, r := range l {
		size := int(r.Last - r.First + 1)
		if first, end := max(from, 0), min(to, size); first < end {
			part = append(part, topics.Range{RunID: r.RunID, First: r.First + uint64(first), Last: r.First + uint64(end) - 1})
		}
		from, to = from-size, to-size
	}
	return part
}
