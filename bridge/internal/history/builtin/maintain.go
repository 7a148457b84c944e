package builtin

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	checkPeriod   = 2 * time.Second
	compactPeriod = time.Minute
	// maxReopenWait caps the backoff between attempts to open the TSDB on a disk that passes the probe. Each attempt replays the whole log.
	maxReopenWait = time.Minute
)

var errReopening = errors.New("the history store is opening again after a fault")

// A maintainer does the TSDB's background work, so that none is done on a disk that is full or has failed.
type maintainer struct {
	*Store
	compacted, compactedLate time.Time
	reopenAt                 time.Time
	reopenWait               time.Duration
	failureLog, damageSearch rate.Sometimes
}

func newMaintainer(s *Store) *maintainer {
	m := &maintainer{Store: s, compactedLate: time.Now()}
	m.failureLog.Interval, m.damageSearch.Interval = time.Hour, 24*time.Hour
	return m
}

func (s *Store) run(ctx context.Context) {
	defer close(s.done)
	_ = os.RemoveAll(filepath.Join(s.o.Dir, backupDir)) // left by a bridge that was killed during a backup
	m := newMaintainer(s)
	m.keepOpen(ctx)
	close(s.opened)
	// These have their own goroutines, since they must keep running during a long compaction.
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watchers.Go(func() { s.watchMappedBlocks(ctx) })
	watchers.Go(func() { s.watchFullChunks(ctx) })
	for tick := time.Tick(checkPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-s.wake:
		}
		if db := m.keepOpen(ctx); db != nil {
			m.maintain(ctx, db)
		}
	}
}

// keepOpen returns a working database, and reopens one that has failed or has a damaged block. It returns nil
// if it cannot. A failed database stays open for queries until the disk works again.
func (m *maintainer) keepOpen(ctx context.Context) *database {
	db := m.db // only this goroutine changes it
	damaged := map[string]error{}
	if db != nil {
		for dir, err := range db.damaged.Range {
			damaged[dir.(string)] = err.(error) //nolint:forcetypeassert // it holds nothing else
		}
		if db.failed() == nil && len(damaged) == 0 {
			m.setOutage(m.checkSpace(1))
			return db
		}
	}
	if time.Now().Before(m.reopenAt) {
		return nil
	}
	if err := m.probeDisk(); err != nil {
		m.setOutage(err)
		return nil
	}
	if db != nil {
		if err := m.closeDatabase(errReopening); err != nil {
			m.o.Log.Debug().Err(err).Msg("the history store did not close cleanly")
		}
		m.dropCachedLogs()
	}
	var err error
	for dir, cause := range damaged {
		err = errors.Join(err, m.setAsideBlock(dir, cause))
	}
	if err == nil {
		db, err = m.openDatabase(ctx)
	}
	if err != nil {
		m.reopenWait = min(2*m.reopenWait+time.Second, maxReopenWait)
		m.reopenAt = time.Now().Add(m.reopenWait)
		if ctx.Err() == nil {
			m.setOutage(err)
		}
		return nil
	}
	m.reopenWait = 0
	m.mu.Lock()
	m.db = db
	m.mu.Unlock()
	m.setOutage(m.checkSpace(1))
	return db
}

func (m *maintainer) maintain(ctx context.Context, db *database) {
	lateIsDue := db.late.due() || (db.late.bytes.Load() > 0 && time.Since(m.compactedLate) > BlockRange)
	if !lateIsDue && time.Since(m.compacted) < compactPeriod {
		return
	}
	m.releaseMappedHead()
	if err := m.compact(ctx, db, lateIsDue); err != nil && ctx.Err() == nil {
		m.metrics.compactionFailures.Inc()
		m.failureLog.Do(func() {
			m.o.Log.Error().Err(err).Msg("the history store cannot compact, so it takes more memory and disk")
		})
		if isDamage(err) {
			m.damageSearch.Do(func() { db.findDamagedBlocks(ctx) })
		}
	}
}

func (m *maintainer) compact(ctx context.Context, db *database, lateIsDue bool) error {
	if m.probeDisk() != nil {
		return nil // the next write or check reports it
	}
	// This also applies the retention, which may be what frees a full disk.
	if lateIsDue || m.Err() != nil {
		m.compactedLate = time.Now()
		if err := db.late.compact(func() error { return db.CompactOOOHead(ctx) }); err != nil {
			return err
		}
	}
	if time.Since(m.compacted) < compactPeriod {
		return nil
	}
	m.compacted = time.Now()
	db.newest.forgetBefore(m.o.Now().Add(-BlockRange).UnixMilli())
	// While backlogs pour in, merging their blocks would write the same hours again and again.
	head := db.Head()
	if time.Since(m.compactedLate) < compactPeriod && head.MaxTime()-head.MinTime() <= (BlockRange*3/2).Milliseconds() {
		return nil
	}
	db.late.compacting.Store(true)
	defer db.late.compacting.Store(false)
	defer m.releaseMappedHead()
	return db.Compact(ctx)
}
