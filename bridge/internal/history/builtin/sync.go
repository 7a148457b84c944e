package builtin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/prometheus/tsdb/wlog"
)

// logNames are the TSDB's two logs, the WAL and the WBL. Series and points go to the WAL, and late points to the WBL too.
var logNames = [2]string{"wal", wlog.WblDirName}

func isLog(name string) bool { return name == logNames[0] || name == logNames[1] }

// syncSpacing gathers writes into groups, so that a large fleet costs each log at most 100 syncs a second.
const syncSpacing = 10 * time.Millisecond

// logSyncer syncs the TSDB's logs, which a commit writes without a sync. The TSDB does not expose
// its files, so logSyncer opens them again: fsync covers a file, whichever descriptor wrote it.
type logSyncer struct {
	o       *Options
	commits atomic.Uint64

	mu       sync.Mutex
	logs     [2]logTail
	mark     *os.File
	synced   uint64 // commits
	syncedAt time.Time
	err      error // sticky, since a second fsync succeeds even though the data is lost
}

// A position is a place in a log.
type position struct {
	Segment int   `json:"segment"`
	Offset  int64 `json:"offset"`
}

func (p position) before(q position) bool {
	return p.Segment < q.Segment || (p.Segment == q.Segment && p.Offset < q.Offset)
}

// A syncMark says how far the logs were synced. Damage before the mark loses acked records.
// Damage after it is only a write that a crash cut short.
type syncMark struct {
	Logs [2]position `json:"logs"`
	Time time.Time   `json:"time"`
}

type logTail struct {
	dir    string
	file   *os.File
	synced position
}

// newLogSyncer syncs all that the logs hold. A killed bridge may have left points that will now be acked as duplicates.
func (s *Store) newLogSyncer() (_ *logSyncer, err error) {
	l := &logSyncer{o: &s.o}
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	for i, name := range logNames {
		l.logs[i].dir = s.tsdbPath(name)
		if err := l.logs[i].advance(-1, s.o.syncFile); err != nil {
			return nil, err
		}
	}
	if l.mark, err = os.OpenFile(filepath.Join(s.o.Dir, markFile), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	fleetDir := filepath.Dir(s.o.Dir)
	for _, dir := range []string{s.tsdbPath(), s.o.Dir, fleetDir} {
		if err := syncPath(dir, s.o.syncFile); err != nil {
			return nil, err
		}
	}
	// The data directory may be new too. It may also be one that the bridge cannot list.
	_ = syncPath(filepath.Dir(fleetDir), s.o.syncFile)
	if err := l.syncLogs(); err != nil {
		return nil, err
	}
	return l, s.o.syncFile(l.mark)
}

// wait returns once every commit so far is on the disk.
func (l *logSyncer) wait() error {
	needed := l.commits.Load()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || l.synced >= needed {
		return l.err
	}
	time.Sleep(syncSpacing - time.Since(l.syncedAt))
	l.synced, l.syncedAt = l.commits.Load(), time.Now()
	l.err = l.syncLogs()
	return l.err
}

func (l *logSyncer) syncLogs() error {
	m := syncMark{Time: l.o.Now().UTC()}
	for i := range l.logs {
		if err := l.logs[i].sync(l.o.syncFile); err != nil {
			return err
		}
		m.Logs[i] = l.logs[i].synced
	}
	// The mark needs no sync: an older mark only understates what was synced.
	text, err := json.Marshal(m)
	if err == nil {
		_, err = l.mark.WriteAt(fmt.Appendf(nil, "%-255s\n", text), 0)
	}
	return err
}

func (t *logTail) sync(syncFile func(*os.File) error) error {
	for {
		// A segment is complete once the next exists, so the order of these steps matters.
		_, last, err := wlog.Segments(t.dir)
		if err != nil {
			return err
		}
		if last < t.synced.Segment {
			return fmt.Errorf("%s was removed", t.file.Name())
		}
		info, err := t.file.Stat()
		if err != nil {
			return err
		}
		if info.Size() > t.synced.Offset {
			if err := syncFile(t.file); err != nil {
				return err
			}
			t.synced.Offset = info.Size()
		}
		if last == t.synced.Segment {
			return nil
		}
		if err := t.advance(t.synced.Segment, syncFile); err != nil {
			return err
		}
	}
}

// advance opens the first segment with a number above after. Compaction may have removed some, whose points are then in blocks.
func (t *logTail) advance(after int, syncFile func(*os.File) error) error {
	for {
		first, last, err := wlog.Segments(t.dir)
		if err != nil {
			return err
		}
		next := max(first, after+1)
		file, err := os.Open(wlog.SegmentName(t.dir, next))
		if errors.Is(err, fs.ErrNotExist) && next < last {
			continue
		} else if err != nil {
			return err
		}
		t.file.Close()
		t.file, t.synced = file, position{Segment: next}
		return syncPath(t.dir, syncFile) // the TSDB does not sync a new segment's name
	}
}

func (l *logSyncer) close() {
	l.logs[0].file.Close()
	l.logs[1].file.Close()
	l.mark.Close()
}
