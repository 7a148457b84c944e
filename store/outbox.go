package store

import (
	"bytes"
	"iter"
	"slices"

	"github.com/outvane/outvane/topics"
)

// Record is a sample or an event that waits for an ack.
type Record struct {
	RunID   string // names one run of the program
	Seq     uint64 // counts the records of that run
	Event   bool   // events outlast samples in a full buffer
	Payload []byte
}

// Append adds a copy of the record, in memory. The seqs of a run must ascend from 1.
func (s *Store) Append(r Record) {
	r.Payload = bytes.Clone(r.Payload)
	e := entry{r, eventRank}
	if !r.Event {
		s.samples++
		e.rank = sampleRank(s.samples)
	}
	s.memory = append(s.memory, e)
	s.memoryBytes += e.size()
	s.counts.Produced++
	s.counts.Pending++
	s.boundMemory()
}

// Ack removes delivered records, and returns how many of them were pending. During a [Write] that number may be too high.
func (s *Store) Ack(ranges []topics.Range) int { return s.ackOrDrop(byRun(ranges), acked) }

// Drop removes records that will not be delivered, and returns the same as [Store.Ack].
func (s *Store) Drop(ranges []topics.Range, reason topics.DropReason) int {
	return s.ackOrDrop(byRun(ranges), reason)
}

func (s *Store) ackOrDrop(named map[string]spans, reason topics.DropReason) int {
	if len(named) == 0 {
		return 0
	}
	inMemory := s.removeFromMemory(func(e entry) bool { return named[e.RunID].contains(e.Seq) })
	s.countRemoved(inMemory, reason)
	if s.writing != nil {
		return int(inMemory + s.writing.ackOrDropLater(named, reason))
	}
	var onDisk uint64
	var failure error
	for i := range s.runs {
		r := &s.runs[i]
		removed, err := s.removeFromRun(r, named[r.id].within(0, r.last).without(r.gone))
		if onDisk += removed; err != nil {
			failure = err
		}
	}
	s.countRemoved(onDisk, reason)
	s.journal.removedOnDisk = plus(s.journal.removedOnDisk, removalDelta(onDisk, reason))
	s.readFailed(failure)
	return int(inMemory + onDisk)
}

func (s *Store) removeFromMemory(remove func(entry) bool) uint64 {
	before, saved, seen := len(s.memory), s.journal.saved, 0
	s.memory = slices.DeleteFunc(s.memory, func(e entry) bool {
		if seen++; !remove(e) {
			return false
		}
		if seen <= saved {
			s.journal.saved, s.journal.outdated = s.journal.saved-1, true
		}
		s.memoryBytes -= e.size()
		return true
	})
	return uint64(before - len(s.memory))
}

// removeFromRun marks seqs as gone, for the next commit to delete, and counts the records among them.
func (s *Store) removeFromRun(r *run, seqs spans) (n uint64, err error) {
	var reached uint64
	err = s.visit(*r, seqs, func(e entry) bool {
		s.diskBytes.add(e.rank, -e.size())
		reached = e.Seq
		n++
		return true
	})
	if n == 0 {
		return 0, err
	}
	if err != nil {
		seqs = seqs.within(0, reached)
	}
	r.pending -= min(n, r.pending)
	r.markGone(seqs)
	return n, err
}

func (r *run) markGone(seqs []span) {
	r.gone, r.changed = merged(slices.Concat(r.gone, seqs)), true
}

// held returns the seqs that may be pending: all up to last that are not gone.
func (r run) held() spans { return spans{{0, r.last}}.without(r.gone) }

// Pending yields the records that wait for an ack and are not deferred, oldest first.
// The payloads are the caller's. The loop must not change the store, and may stop
// early at no cost. Records that the disk cannot read just now are left out, and stay pending.
func (s *Store) Pending() iter.Seq[Record] { return s.pendingAmong(s.undeferredSeqs) }

func (s *Store) pendingAmong(wanted func(runID string) spans) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		if s.writing != nil {
			return
		}
		more := true
		give := func(e entry) bool {
			e.Payload = bytes.Clone(e.Payload)
			more = yield(e.Record)
			return more
		}
		s.readFailed(s.eachOnDisk(wanted, func(_ *run, e entry) bool { return give(e) }))
		var seqs spans
		for i := 0; more && i < len(s.memory); i++ {
			e := s.memory[i]
			if i == 0 || e.RunID != s.memory[i-1].RunID {
				seqs = wanted(e.RunID)
			}
			if seqs.contains(e.Seq) {
				give(e)
			}
		}
	}
}

// eachOnDisk yields the disk's pending records among the wanted seqs, and reads on past damage.
func (s *Store) eachOnDisk(wanted func(runID string) spans, yield func(*run, entry) bool) (failure error) {
	for i := range s.runs {
		r := &s.runs[i]
		if r.pending == 0 {
			continue
		}
		more, seen := true, uint64(0)
		seqs := wanted(r.id).within(0, r.last).without(r.gone)
		err := s.visit(*r, seqs, func(e entry) bool {
			seen++
			more = yield(r, e)
			return more
		})
		switch {
		case err != nil && !isDamage(err):
			return err
		case more && seen != r.pending && slices.Equal(seqs, r.held()):
			failure = errMiscount
		case failure == nil:
			failure = err
		}
		if !more {
			break
		}
	}
	return failure
}

// seekAfter is how many unwanted records in a row a scan skips before it seeks, which then costs no more.
const seekAfter = 16

// visit yields a run's intact records on the disk whose seqs are in seqs. Their
// payloads are valid only during the call.
func (s *Store) visit(r run, seqs spans, yield func(entry) bool) (failure error) {
	for len(seqs) > 0 {
		end, passed := recordKey(r.ordinal, seqs[len(seqs)-1].last), 0
		err := s.disk.Scan(recordKey(r.ordinal, seqs[0].first), func(key string, value []byte) bool {
			if key > end {
				return false
			}
			_, e, ok := decodeEntry(key, value)
			if !ok || e.RunID != r.id {
				failure = errDamaged
				return true
			}
			if seqs = seqs.endingFrom(e.Seq); e.Seq < seqs[0].first {
				passed++
				return passed < seekAfter
			}
			passed = 0
			return yield(e) && key < end
		})
		if err != nil && !isDamage(err) {
			return err
		} else if err != nil {
			failure = err
		}
		if passed < seekAfter {
			break
		}
	}
	return failure
}
