package builtin

import (
	"context"
	"log/slog"
	"math"
	"slices"

	"github.com/oklog/ulid/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/index"
)

// compactor wraps the TSDB's compactor, and skips merges that would lose points and blocks that would be empty.
type compactor struct {
	tsdb.Compactor
	db *database
	// chunksCopied is called when a new block has its chunks, and before the rest of its index is written.
	chunksCopied func()
}

// newCompactor ends its work with ctx, so that a stop need not wait for it.
func (db *database) newCompactor(ctx context.Context, chunksCopied func()) tsdb.NewCompactorFunc {
	return func(_ context.Context, r prometheus.Registerer, log *slog.Logger, ranges []int64, pool chunkenc.Pool, o *tsdb.Options) (tsdb.Compactor, error) {
		c, err := tsdb.NewLeveledCompactorWithOptions(ctx, r, log, ranges, pool, tsdb.LeveledCompactorOptions{
			MaxBlockChunkSegmentSize: o.MaxBlockChunkSegmentSize, EnableOverlappingCompaction: true,
		})
		return compactor{c, db, chunksCopied}, err
	}
}

// Plan does not merge a block of late points with in-order blocks while the head may have points of the same period.
// On opening, the TSDB drops all in its log that is older than the end of the newest block, not counting blocks of only late points.
func (c compactor) Plan(dir string) ([]string, error) {
	plan, err := c.Compactor.Plan(dir)
	if len(plan) == 0 {
		return nil, err
	}
	head, headFrom := c.db.Head(), int64(math.MinInt64) // an empty head takes any time
	if head.MinTime() <= head.MaxTime() {
		headFrom = min(head.MinTime(), head.MaxTime()-(BlockRange/2).Milliseconds())
	}
	var hasInOrder, reachesHead bool
	for _, block := range c.db.Blocks() {
		switch meta := block.Meta(); {
		case !slices.Contains(plan, block.Dir()):
		case meta.Compaction.FromOutOfOrder():
			reachesHead = reachesHead || meta.MaxTime > headFrom
		default:
			hasInOrder = true
		}
	}
	if hasInOrder && reachesHead {
		return nil, err
	}
	return plan, err
}

// Write skips a time range that has no point. The TSDB writes and syncs a block for each range
// before it finds the block empty, and one old record makes hundreds of such ranges.
func (c compactor) Write(dest string, b tsdb.BlockReader, mint, maxt int64, base *tsdb.BlockMeta) ([]ulid.ULID, error) {
	found := false
	var points chunkenc.Iterator
	err := eachChunk(b, func(chunk chunkenc.Iterable) bool {
		points = chunk.Iterator(points)
		found = (points.Seek(mint) != chunkenc.ValNone && points.AtT() < maxt) || points.Err() != nil
		return !found
	})
	if err == nil && !found {
		return nil, nil
	}
	return c.Compactor.Write(dest, watchedSource{b, c.chunksCopied}, mint, maxt, base)
}

// watchedSource calls closed when its index is closed, which the TSDB does once it has copied the chunks.
type watchedSource struct {
	tsdb.BlockReader
	closed func()
}

func (s watchedSource) Index() (tsdb.IndexReader, error) {
	reader, err := s.BlockReader.Index()
	return watchedIndex{reader, s.closed}, err
}

type watchedIndex struct {
	tsdb.IndexReader
	closed func()
}

func (i watchedIndex) Close() error {
	defer i.closed()
	return i.IndexReader.Close()
}

// eachChunk reads chunks for as long as visit returns true.
func eachChunk(b tsdb.BlockReader, visit func(chunkenc.Iterable) bool) error {
	series, err := b.Index()
	if err != nil {
		return err
	}
	defer series.Close()
	reader, err := b.Chunks()
	if err != nil {
		return err
	}
	defer reader.Close()
	name, value := index.AllPostingsKey()
	all, err := series.Postings(context.Background(), name, value)
	if err != nil {
		return err
	}
	var builder labels.ScratchBuilder
	var metas []chunks.Meta
	for all.Next() {
		if err := series.Series(all.At(), &builder, &metas); err != nil {
			return err
		}
		for _, meta := range metas {
			chunk, merged, err := reader.ChunkOrIterable(meta)
			if chunk != nil {
				merged = chunk
			}
			if err != nil || !visit(merged) {
				return err
			}
		}
	}
	return all.Err()
}
