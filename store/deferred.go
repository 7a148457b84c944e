package store

import (
	"iter"
	"math"
	"slices"

	"github.com/outvane/outvane/topics"
)

// maxJoinedGap is the widest gap of acked or dropped records that one deferred range may cover.
// Without joining, a thinned backlog would take a range for each record.
const maxJoinedGap = 1024

// Defer makes [Store.Pending] skip records, until [Store.Resume] or until this Store is closed.
// They stay pending in the counts, and deferred samples are the first to be thinned.
func (s *Store) Defer(ranges []topics.Range) {
	named := byRun(ranges)
	for _, run := range s.extents() {
		if seqs := named[run.RunID].within(1, run.Last); len(seqs) > 0 {
			s.deferred[run.RunID] = s.joinAcrossGaps(run.RunID, merged(slices.Concat(s.deferred[run.RunID], seqs)))
		}
	}
}

// DeferAll defers every record that is pending now.
func (s *Store) DeferAll() {
	var all []topics.Range
	for _, run := range s.extents() {
		// From the run's first pending record, so that the range tells how many there are.
		for first := range s.PendingIn([]topics.Range{run}) {
			all = append(all, topics.Range{RunID: run.RunID, First: first.Seq, Last: run.Last})
			break
		}
	}
	s.Defer(all)
}

// Resume undoes [Store.Defer].
func (s *Store) Resume(ranges []topics.Range) {
	for id, seqs := range byRun(ranges) {
		if s.deferred[id] = s.deferred[id].without(seqs); len(s.deferred[id]) == 0 {
			delete(s.deferred, id)
		}
	}
}

// Deferred returns the ranges that hold the deferred records, oldest first. They
// may also cover records that are gone.
func (s *Store) Deferred() (ranges []topics.Range) {
	if len(s.deferred) == 0 {
		return nil
	}
	deferred := map[string]spans{}
	for _, run := range s.extents() {
		for _, p := range s.deferred[run.RunID] {
			ranges = append(ranges, topics.Range{RunID: run.RunID, First: p.first, Last: p.last})
			deferred[run.RunID] = s.deferred[run.RunID]
		}
	}
	s.deferred = deferred // without the runs that have no record left
	return ranges
}

// PendingIn is [Store.Pending] for the records within ranges, deferred or not.
func (s *Store) PendingIn(ranges []topics.Range) iter.Seq[Record] {
	named := byRun(ranges)
	return s.pendingAmong(func(runID string) spans { return named[runID] })
}

// extents returns a range up to the last seq of each run that has records, oldest first.
func (s *Store) extents() (runs []topics.Range) {
	extend := func(id string, last uint64) {
		if i := slices.IndexFunc(runs, func(r topics.Range) bool { return r.RunID == id }); i >= 0 {
			runs[i].Last = max(runs[i].Last, last)
		} else {
			runs = append(runs, topics.Range{RunID: id, First: 1, Last: last})
		}
	}
	if s.writing != nil {
		runs = slices.Clone(s.writing.extents)
	}
	for _, r := range s.runs {
		if r.pending > 0 {
			extend(r.id, r.last)
		}
	}
	for _, e := range s.memory {
		extend(e.RunID, e.Seq)
	}
	return runs
}

// joinAcrossGaps merges spans across the narrow gaps in which no record is pending.
func (s *Store) joinAcrossGaps(runID string, seqs spans) spans {
	out := spans{seqs[0]}
	for _, next := range seqs[1:] {
		last := &out[len(out)-1]
		if next.first-last.last <= maxJoinedGap && !s.Holds([]topics.Range{{RunID: runID, First: last.last + 1, Last: next.first - 1}}) {
			last.last = next.last
		} else {
			out = append(out, next)
		}
	}
	return out
}

// Holds reports whether a readable record is pending within ranges. During a [Write] it may give a false positive.
func (s *Store) Holds(ranges []topics.Range) bool {
	if s.writing != nil {
		return s.mayHold(byRun(ranges))
	}
	for range s.PendingIn(ranges) {
		return true
	}
	return false
}

func everySeq(string) spans { return spans{{0, math.MaxUint64}} }

func (s *Store) deferredSeqs(runID string) spans { return s.deferred[runID] }

func (s *Store) undeferredSeqs(runID string) spans {
	if slices.Contains(s.withheld, runID) {
		return nil
	}
	return everySeq(runID).without(s.deferred[runID])
}

func byRun(ranges []topics.Range) map[string]spans {
	named := map[string]spans{}
	for _, r := range ranges {
		named[r.RunID] = append(named[r.RunID], span{r.First, r.Last})
	}
	for id, list := range named {
		named[id] = merged(list)
	}
	return named
}
