package store

import (
	"cmp"
	"math/bits"

	"github.com/outvane/outvane/topics"
)

// Thinning takes the lowest ranks first. Every second sample has rank 0, every
// fourth rank 1, and so on, so each rank that goes halves the resolution evenly.
const eventRank = 32

func sampleRank(ordinal uint64) uint8 {
	return uint8(min(bits.TrailingZeros64(ordinal), eventRank-1))
}

// rankBytes is the bytes of records of each rank.
type rankBytes [eventRank + 1]int64

func (t *rankBytes) add(rank uint8, bytes int64) { t[rank] += bytes }

func (t *rankBytes) total() (sum int64) {
	for _, bytes := range t {
		sum += bytes
	}
	return sum
}

// excess returns the bytes of each rank that must go to leave a tenth of limit free.
func (t *rankBytes) excess(limit int64) rankBytes { return t.lowest(t.surplus(limit)) }

func (t *rankBytes) surplus(limit int64) int64 { return t.total() - (limit - limit/10) }

// lowest returns how many bytes to take from each rank, lowest first, to free need bytes.
func (t *rankBytes) lowest(need int64) (quota rankBytes) {
	for rank := 0; rank < len(t) && need > 0; rank++ {
		quota[rank] = min(t[rank], need)
		need -= quota[rank]
	}
	return quota
}

// take reports whether any of the quota is left for the entry's rank, and if so deducts the entry's size.
func (t *rankBytes) take(e entry) bool {
	if t[e.rank] <= 0 {
		return false
	}
	t[e.rank] = max(0, t[e.rank]-e.size())
	return true
}

// boundMemory thins the records in memory if they are over its cap, and the disk is failing or being written.
func (s *Store) boundMemory() {
	if s.diskErr == nil && s.writing == nil || s.memoryBytes <= s.opts.memoryBytes {
		return
	}
	var held rankBytes
	for _, e := range s.memory {
		held.add(e.rank, e.size())
	}
	quota := held.excess(s.opts.memoryBytes)
	n := s.removeFromMemory(quota.take)
	s.countRemoved(n, topics.DropDiskFailed)
	s.losses.thinnedMemory += n
}

// boundDisk thins the records on the disk, if they are over the cap. It only
// marks them as gone: the commit that calls it deletes them.
func (s *Store) boundDisk() error {
	if s.diskBytes.total() <= s.opts.MaxBytes {
		return nil
	}
	// Deferred samples go first, so that they take no room from records that can be delivered.
	var deferred rankBytes
	err := s.eachOnDisk(s.deferredSeqs, func(_ *run, e entry) bool {
		deferred.add(e.rank, e.size())
		return true
	})
	deferred[eventRank] = 0
	if err == nil {
		err = s.thinDisk(s.deferredSeqs, deferred.lowest(s.diskBytes.surplus(s.opts.MaxBytes)))
	}
	return cmp.Or(err, s.thinDisk(everySeq, s.diskBytes.excess(s.opts.MaxBytes)))
}

func (s *Store) thinDisk(among func(runID string) spans, quota rankBytes) error {
	if quota.total() == 0 {
		return nil
	}
	victims := map[*run][]span{}
	err := s.eachOnDisk(among, func(r *run, e entry) bool {
		if !quota.take(e) {
			return true
		}
		s.diskBytes.add(e.rank, -e.size())
		victims[r] = append(victims[r], span{e.Seq, e.Seq})
		return quota.total() > 0
	})
	for r, seqs := range victims {
		n := uint64(len(seqs))
		r.pending -= min(n, r.pending)
		r.markGone(seqs)
		s.countRemoved(n, topics.DropBufferFull)
		s.losses.thinnedDisk += n
	}
	if err == nil && quota.total() > 0 {
		return errMiscount
	}
	return err
}
