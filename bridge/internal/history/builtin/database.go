package builtin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/wlog"
	"github.com/prometheus/prometheus/util/compression"

	"github.com/outvane/outvane/topics"
)

const (
	// BlockRange is a sixth of Prometheus's two hours. That cuts, by as much, the chunks that a compaction maps and the log that a start must replay.
	BlockRange = 20 * time.Minute
	// chunkPoints gives chunks of ten minutes at the usual interval. Each series has its newest chunk in memory.
	chunkPoints = 55
	// forever turns off those of the TSDB's limits and timers that the store handles itself.
	forever = 100 * 365 * 24 * time.Hour
)

// A database is the TSDB from one opening to its close. After one failed write it refuses all others:
// its log may end in half a record, and the next opening drops whatever follows that record.
type database struct {
	*tsdb.DB
	users sync.WaitGroup
	logs  *logSyncer

	// writing is held for each commit, so that none can follow a failed one unnoticed.
	writing sync.Mutex
	failure atomic.Pointer[error]

	// chunksWrittenAt is the count of commits when full chunks were last written.
	chunksWrittenAt atomic.Uint64

	counts  seriesCounts
	newest  newestTimes
	late    lateMemory
	damaged sync.Map // a block's directory → the error that showed its damage
	// corruption is what the TSDB repaired as it opened.
	corruption atomic.Pointer[wlog.CorruptionErr]
}

func (s *Store) tsdbPath(parts ...string) string {
	return filepath.Join(append([]string{s.o.Dir, tsdbDir}, parts...)...)
}

func (s *Store) openTSDB(ctx context.Context) (*database, error) {
	disk, err := s.o.diskSpace(s.o.Dir)
	if err != nil {
		return nil, err
	}
	db := &database{}
	o := tsdb.DefaultOptions()
	o.MinBlockDuration = BlockRange.Milliseconds()
	// A backlog causes the blocks of its period to be rewritten, so blocks are kept small.
	o.MaxBlockDuration = (s.o.Retention / 30).Milliseconds()
	// The TSDB measures this window from its newest point, so one point dated in the future would make current points too old.
	o.OutOfOrderTimeWindow = forever.Milliseconds()
	o.SamplesPerChunk = chunkPoints
	o.OutOfOrderCapMax = lateChunkPoints
	o.BlocksToDelete = s.expiredBlocks
	o.BlockReloadInterval = forever
	o.NewCompactorFunc = db.newCompactor(ctx, s.releaseMappedHead)
	o.BlockQuerierFunc = db.watchedQuerier
	o.SeriesLifecycleCallback = &db.counts
	o.WALCompression = compression.Snappy
	// These sizes scale with the space: the log is truncated a segment at a time, and a chunk file is allocated whole before it is written.
	o.WALSegmentSize = int(min(max(s.o.RetentionBytes>>26, 1), 128)) << 20
	o.MaxBlockChunkSegmentSize = max(disk.reserve()/4, 1<<20)
	o.IsolationDisabled = true // it costs memory for each series, and a record's points need not appear at once
	o.StripeSize = 1 << 10     // a sixteenth of the usual locks on series, since there is one writer at a time
	o.NoLockfile = true
	db.DB, err = tsdb.Open(s.tsdbPath(), slog.New(&tsdbLog{log: s.o.Log, noteError: db.noteLoggedError}), nil, o, nil)
	if err != nil {
		return nil, err
	}
	db.DisableCompactions() // the maintainer does them
	db.newest.floor = max(db.Head().MaxTime(), db.Head().MaxOOOTime())
	for _, block := range db.Blocks() {
		meta := block.Meta()
		if meta.Compaction.FromOutOfOrder() { // such a block's MaxTime is the end of its range, and not its newest point
			meta.MaxTime = min(meta.MaxTime, s.o.Now().Add(topics.MaxClockSkew).UnixMilli())
		}
		db.newest.floor = max(db.newest.floor, meta.MaxTime)
	}
	return db, nil
}

// openDatabase returns a database whose every point is on the disk.
func (s *Store) openDatabase(ctx context.Context) (*database, error) {
	if err := s.probeDisk(); err != nil {
		return nil, err
	}
	if err := s.writeSynced(formatFile, formatText()); err != nil {
		return nil, err
	}
	db, err := s.openAndRepair(ctx)
	if err != nil {
		return nil, err
	}
	// A crash can leave late points in the WBL whose series never reached the WAL. New series would reuse
	// those series' references, and the next opening would give them the points.
	if dirBytes(s.tsdbPath(wlog.WblDirName)) > 0 {
		err = db.CompactOOOHead(ctx)
	}
	if err == nil {
		db.logs, err = s.newLogSyncer()
	}
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

// noteLoggedError sees the errors that the TSDB only logs. Among them is a failed write of late points.
func (db *database) noteLoggedError(err error) {
	if corruption, ok := errors.AsType[*wlog.CorruptionErr](err); ok {
		db.corruption.Store(corruption)
	} else if failed, ok := errors.AsType[*fs.PathError](err); ok && isLog(filepath.Base(filepath.Dir(failed.Path))) {
		db.fail(err)
	}
}

func (db *database) fail(err error) {
	err = fmt.Errorf("the disk failed: %w", err)
	db.failure.CompareAndSwap(nil, &err)
}

func (db *database) failed() error {
	if err := db.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (db *database) release() { db.users.Done() }

func (db *database) close() (err error) {
	// Closing writes the head's chunks, and panics on a full disk. The log has their points.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("close the history store: %v", cause)
		}
	}()
	if db.logs != nil {
		db.logs.close()
	}
	return db.Close()
}
