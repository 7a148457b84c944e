package store

import (
	"iter"
	"slices"

	"github.com/outvane/outvane/topics"
)

// Newest is [Store.Pending] for the last n seqs of the newest run other than butRunID. It includes deferred records.
func (s *Store) Newest(n uint64, butRunID string) iter.Seq[Record] {
	runs := slices.DeleteFunc(s.extents(), func(r topics.Range) bool { return r.RunID == butRunID })
	if runs = runs[max(0, len(runs)-1):]; len(runs) > 0 && runs[0].Last > n {
		runs[0].First = runs[0].Last - n + 1
	}
	return s.PendingIn(runs)
}
