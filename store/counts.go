package store

import (
	"maps"

	"github.com/outvane/outvane/topics"
)

// acked is passed in place of a drop reason for records that were delivered.
const acked topics.DropReason = ""

// Counts say what became of every record in the life of the buffer. After an
// unclean stop they resume from the last write.
func (s *Store) Counts() topics.BufferCounts {
	a := s.counts
	a.DroppedBy = maps.Clone(a.DroppedBy)
	return a
}

// countRemoved moves n records from pending to acked or dropped.
func (s *Store) countRemoved(n uint64, reason topics.DropReason) {
	s.counts = plus(s.counts, removalDelta(n, reason))
}

// removalDelta returns the change in the counts when n records are acked or dropped. The counts are unsigned, so -n wraps around.
func removalDelta(n uint64, reason topics.DropReason) topics.BufferCounts {
	if reason == acked {
		return topics.BufferCounts{Pending: -n, Acked: n}
	}
	return topics.BufferCounts{Pending: -n, Dropped: n, DroppedBy: map[topics.DropReason]uint64{reason: n}}
}

func plus(a, b topics.BufferCounts) topics.BufferCounts {
	return combine(a, b, func(x, y uint64) uint64 { return x + y })
}

func minus(a, b topics.BufferCounts) topics.BufferCounts {
	return combine(a, b, func(x, y uint64) uint64 { return x - y })
}

func combine(a, b topics.BufferCounts, op func(x, y uint64) uint64) topics.BufferCounts {
	a.Produced, a.Acked = op(a.Produced, b.Produced), op(a.Acked, b.Acked)
	a.Pending, a.Dropped = op(a.Pending, b.Pending), op(a.Dropped, b.Dropped)
	if len(b.DroppedBy) == 0 {
		return a
	}
	by := map[topics.DropReason]uint64{}
	maps.Copy(by, a.DroppedBy)
	for reason, n := range b.DroppedBy {
		if by[reason] = op(by[reason], n); by[reason] == 0 {
			delete(by, reason)
		}
	}
	if a.DroppedBy = by; len(by) == 0 {
		a.DroppedBy = nil
	}
	return a
}

func isBalanced(a topics.BufferCounts) bool {
	var dropped uint64
	for _, n := range a.DroppedBy {
		dropped += n
	}
	return a.Dropped == dropped && a.Produced == a.Acked+a.Pending+a.Dropped
}
