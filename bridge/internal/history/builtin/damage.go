package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/prometheus/tsdb/wlog"
)

// isDamage is true for a corrupt or missing file, and false for a fault that may be fixed, as of the disk, a permission or a limit.
func isDamage(err error) bool {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	return err != nil && (!fromSystem || errno == syscall.ENOENT || errno == syscall.EINVAL) // EINVAL is from mapping an empty file
}

// openAndRepair opens the TSDB without what is damaged, and reports each loss.
func (s *Store) openAndRepair(ctx context.Context) (*database, error) {
	if err := s.setAsideUnreadableBlocks(); err != nil {
		return nil, err
	}
	synced := s.readMark()
	var truncated [2]error // for each log, why it has lost data that was synced
	for i, name := range logNames {
		truncated[i] = checkLength(s.tsdbPath(name), synced.Logs[i])
	}
	// The TSDB repairs only one log each time that it opens, and then leaves the rest unread.
	for attempt := 0; ; attempt++ {
		db, err := s.openTSDB(ctx)
		if err == nil {
			corruption := db.corruption.Load()
			if corruption == nil {
				s.reportCutLogs(db, synced, truncated)
				return db, nil
			}
			for i, name := range logNames {
				// A checkpoint's segments have numbers of their own, and all of it was synced.
				inLog := filepath.Base(corruption.Dir) == name
				inCheckpoint := filepath.Base(filepath.Dir(corruption.Dir)) == name
				if inCheckpoint || (inLog && !synced.Logs[i].before(position{corruption.Segment, corruption.Offset})) {
					truncated[i] = corruption
				}
			}
			if err := db.close(); err != nil {
				return nil, err
			}
			if attempt < len(logNames) {
				continue
			}
			err = corruption
		}
		if !isDamage(err) || attempt > len(logNames)+1 {
			return nil, err
		}
		truncated = [2]error{err, err}
		if err := s.setAside(logNames[0], logNames[1], "chunks_head"); err != nil {
			return nil, err
		}
	}
}

// readMark returns the zero mark if there is none that it can read.
func (s *Store) readMark() (m syncMark) {
	if text, err := os.ReadFile(filepath.Join(s.o.Dir, markFile)); err != nil || json.Unmarshal(text, &m) != nil {
		return syncMark{}
	}
	return m
}

// checkLength detects a log that was truncated or removed, which the TSDB would treat as complete.
func checkLength(dir string, synced position) error {
	if first, _, err := wlog.Segments(dir); synced == (position{}) || (err == nil && first > synced.Segment) {
		return nil
	}
	name := wlog.SegmentName(dir, synced.Segment)
	switch info, err := os.Stat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return err
	case err == nil && info.Size() < synced.Offset:
		return fmt.Errorf("%s has %d bytes of the %d that were synced", name, info.Size(), synced.Offset)
	}
	return nil
}

func (s *Store) reportCutLogs(db *database, synced syncMark, truncated [2]error) {
	until := "the last stop"
	if !synced.Time.IsZero() {
		until = synced.Time.Format(time.RFC3339)
	}
	if truncated[0] != nil {
		from, newest := "the start", db.Head().MaxTime()
		for _, block := range db.Blocks() {
			if meta := block.Meta(); !meta.Compaction.FromOutOfOrder() { // such a block's MaxTime is the end of its range, and not its newest point
				newest = max(newest, meta.MaxTime)
			}
		}
		if newest > 0 {
			from = formatMillis(newest)
		}
		s.reportLoss(fmt.Sprintf("records that arrived between %s and %s", from, until), truncated[0])
	}
	if truncated[1] != nil {
		s.reportLoss("backlogs that arrived in the hour before "+until, truncated[1])
	}
}

// setAside moves files of the TSDB to where a person can look at them.
func (s *Store) setAside(names ...string) error {
	if err := os.MkdirAll(filepath.Join(s.o.Dir, damagedDir), 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Join(s.o.Dir, damagedDir), s.o.Now().UTC().Format("20060102T150405Z-"))
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Rename(s.tsdbPath(name), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// reportLoss also writes to a file, which outlasts the bridge's log.
func (s *Store) reportLoss(lost string, cause error) {
	dir := filepath.Join(s.o.Dir, damagedDir)
	s.metrics.damage.Inc()
	s.o.Log.Error().Err(cause).Str("lost", lost).Str("dir", dir).Msg("the history store was damaged, and goes on without what it could not read")
	_ = os.MkdirAll(dir, 0o700)
	if f, err := os.OpenFile(filepath.Join(dir, "lost.txt"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		fmt.Fprintf(f, "%s lost %s: %v\n", s.o.Now().UTC().Format(time.RFC3339), lost, cause)
		f.Close()
	}
}

func formatMillis(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339) }
