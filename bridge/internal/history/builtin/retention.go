package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/prometheus/prometheus/tsdb"

	"github.com/outvane/outvane/internal/config"
)

// expiredBlocks applies the retention by age and by size. The TSDB's own rule would not say up to which time it has deleted for size.
func (s *Store) expiredBlocks(blocks []*tsdb.Block) map[ulid.ULID]struct{} {
	expired := map[ulid.ULID]struct{}{}
	// Just after a compaction, its sources are still there, and must not count twice.
	for _, block := range blocks {
		for _, parent := range block.Meta().Compaction.Parents {
			expired[parent.ULID] = struct{}{}
		}
	}
	blocks = slices.SortedFunc(slices.Values(blocks), func(a, b *tsdb.Block) int { return cmp.Compare(b.MaxTime(), a.MaxTime()) })
	size := dirBytes(s.tsdbPath(logNames[0])) + dirBytes(s.tsdbPath(logNames[1])) + dirBytes(s.tsdbPath(headChunks))
	now := s.o.Now().UnixMilli()
	for _, block := range blocks {
		meta := block.Meta()
		// Neither a clock that jumps ahead nor a block from the future removes history by itself.
		tooOld := meta.MaxTime <= min(now, blocks[0].MaxTime())-s.o.Retention.Milliseconds()
		if _, replaced := expired[meta.ULID]; replaced || tooOld || meta.Compaction.Deletable {
			expired[meta.ULID] = struct{}{}
			continue
		}
		if size += block.Size(); size <= s.o.RetentionBytes {
			continue
		}
		expired[meta.ULID] = struct{}{}
		if until := min(meta.MaxTime, now-BlockRange.Milliseconds()); until > s.removedUntil.Load() {
			s.removedUntil.Store(until)
			s.o.Log.Warn().Str("until", formatMillis(meta.MaxTime)).Int64("retentionBytes", s.o.RetentionBytes).
				Msg("removed history that is within --retention, to keep to --retention-bytes")
		}
	}
	return expired
}

// oldest returns the time before which a record would be removed as soon as it was stored, and why.
func (s *Store) oldest() (_ time.Time, reason string) {
	byAge, bySize := s.o.Now().Add(-s.o.Retention), time.UnixMilli(s.removedUntil.Load())
	if bySize.After(byAge) {
		return bySize, "older than what fits the bridge's history store: raise its --retention-bytes"
	}
	return byAge, fmt.Sprintf("older than the %v that the bridge keeps: raise its --retention", config.FormatDuration(s.o.Retention))
}
