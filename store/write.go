package store

import (
	"maps"
	"slices"

	"github.com/outvane/outvane/topics"
)

// A Write is a commit, or a save to the journal, whose I/O is done on a copy of the store, so that
// no lock need be held through it. Begin it, call [Write.Do], and then [Store.Finish].
//
// Meanwhile the store accepts every call but Commit and Close, and does not touch the disk.
// It yields no pending records, and acks of the write's records are counted only at Finish.
type Write struct {
	copy        Store // Do works on this alone
	journalOnly bool

	// The other fields are used by the store, and not by Do.
	counts  topics.BufferCounts // at the beginning
	samples uint64
	extents []topics.Range
	// held are the seqs, by run id, of the write's records that may be pending.
	held map[string]spans
	// removed are the seqs taken out of held by an ack or a drop, by reason and run id.
	removed map[topics.DropReason]map[string]spans
	bytes   int64
}

// Scope says which records a write takes.
type Scope bool

const (
	// AllRecords takes every pending record.
	AllRecords Scope = true
	// SavedRecords leaves out the records that are only in memory. If their acks are due soon, writing them would need a second write to delete them.
	SavedRecords Scope = false
)

// BeginCommit begins what [Store.Commit] does.
func (s *Store) BeginCommit(scope Scope) *Write { return s.begin(scope, false) }

// BeginSave begins to bring the journal up to date, which writes a seventh as much to flash as a
// commit. State is left for the next commit. If the journal cannot be used, the write commits.
func (s *Store) BeginSave(scope Scope) *Write { return s.begin(scope, s.CanSave()) }

func (s *Store) begin(scope Scope, journalOnly bool) *Write {
	w := &Write{copy: *s, journalOnly: journalOnly, samples: s.samples, extents: s.extents(), removed: map[topics.DropReason]map[string]spans{}}
	c := &w.copy
	s.memory, s.memoryBytes = nil, 0
	if scope == SavedRecords {
		c.memory, s.memory = c.memory[:c.journal.saved], slices.Clone(c.memory[c.journal.saved:])
		for _, e := range s.memory {
			s.memoryBytes, c.memoryBytes = s.memoryBytes+e.size(), c.memoryBytes-e.size()
		}
	}
	left := uint64(len(s.memory))
	w.counts = minus(s.Counts(), topics.BufferCounts{Produced: left, Pending: left})
	w.held, w.bytes = byRun(rangesOf(c.memory)), c.memoryBytes
	for _, r := range s.runs {
		if r.pending > 0 {
			w.held[r.id] = merged(slices.Concat(w.held[r.id], r.held()))
		}
	}
	c.counts, c.losses, c.deferred, c.state = w.counts, losses{}, maps.Clone(s.deferred), maps.Clone(s.state)
	s.runs, s.dirtyState, s.journal, s.writing = nil, map[string]struct{}{}, journal{}, w
	return w
}

// Do does the I/O. It is the only call that may run concurrently with the store's methods.
func (w *Write) Do() {
	if c := &w.copy; !w.journalOnly || c.writeJournal() != nil {
		c.diskErr = c.commit()
	}
}

// Writing reports whether a write has begun and is not finished.
func (s *Store) Writing() bool { return s.writing != nil }

// Finish ends the write once Do has returned, applies the changes made meanwhile, and returns the disk's error.
func (s *Store) Finish() error {
	w, meanwhile := s.writing, *s
	*s = w.copy
	s.counts = plus(s.counts, minus(meanwhile.counts, w.counts))
	s.samples += meanwhile.samples - w.samples
	s.losses.add(meanwhile.losses)
	s.memory, s.memoryBytes = append(s.memory, meanwhile.memory...), s.memoryBytes+meanwhile.memoryBytes
	s.deferred, s.withheld = meanwhile.deferred, meanwhile.withheld
	for name := range meanwhile.dirtyState {
		if value, held := meanwhile.state[name]; held {
			s.Put(name, value)
		} else {
			s.Delete(name)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(w.removed)) {
		s.ackOrDrop(w.removed[reason], reason)
	}
	s.boundMemory()
	return s.diskErr
}

// ackOrDropLater notes for Finish the acked or dropped seqs that the write holds, and returns an upper bound on their records.
func (w *Write) ackOrDropLater(named map[string]spans, reason topics.DropReason) (n uint64) {
	for id, seqs := range named {
		if seqs = seqs.intersect(w.held[id]); len(seqs) == 0 {
			continue
		}
		if w.removed[reason] == nil {
			w.removed[reason] = map[string]spans{}
		}
		w.removed[reason][id], w.held[id] = merged(slices.Concat(w.removed[reason][id], seqs)), w.held[id].without(seqs)
		n += seqs.size()
	}
	return n
}

// mayHold is [Store.Holds] without reading the disk, so it may give a false positive.
func (s *Store) mayHold(named map[string]spans) bool {
	for id, seqs := range named {
		if len(seqs.intersect(s.writing.held[id])) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(s.memory, func(e entry) bool { return named[e.RunID].contains(e.Seq) })
}

func rangesOf(entries []entry) (ranges []topics.Range) {
	for _, e := range entries {
		ranges = topics.AppendRange(ranges, e.RunID, e.Seq)
	}
	return ranges
}
