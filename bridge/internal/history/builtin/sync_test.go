package builtin

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// A platter knows what a power cut would leave: of each file, the length that it had before its last
// sync, and only if its directory was synced since it was made.
type platter struct {
	mu      sync.Mutex
	lengths map[string]int64
	named   map[string]bool
	syncs   int
}

func (p *platter) sync(f *os.File) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	p.syncs++
	p.lengths[f.Name()] = info.Size()
	entries, _ := os.ReadDir(f.Name())
	for _, entry := range entries {
		p.named[filepath.Join(f.Name(), entry.Name())] = true
	}
	return nil
}

// cutPower opens what would be left of the logs. The head's chunks are never synced, so they go.
func (p *platter) cutPower(r *rig) *rig {
	return r.killed(func(dir string) {
		check(r.t, os.RemoveAll(filepath.Join(dir, tsdbDir, "chunks_head")))
		for _, name := range logNames {
			segments, err := os.ReadDir(r.tsdbPath(name))
			check(r.t, err)
			for _, segment := range segments {
				path, copied := r.tsdbPath(name, segment.Name()), filepath.Join(dir, tsdbDir, name, segment.Name())
				if p.named[path] {
					check(r.t, os.Truncate(copied, p.lengths[path]))
				} else {
					check(r.t, os.Remove(copied))
				}
			}
		}
	})
}

func newPlatter() *platter { return &platter{lengths: map[string]int64{}, named: map[string]bool{}} }

func TestAnAckedRecordSurvivesAPowerCut(t *testing.T) {
	p := newPlatter()
	r := open(t, Options{syncFile: p.sync})
	r.store(samples("a", 20, 2)...)
	r.store(sample("a", 10)) // late, so the second log has it
	// Compaction starts a new segment of each log, as a full one does.
	check(t, r.db.CompactOOOHead(t.Context()))
	check(t, r.db.Head().Truncate(noon.Add(-time.Hour).UnixMilli()))
	r.store(samples("a", 5, 1)...)

	// This one is committed and not synced, which shows that the cut takes what it may.
	check(t, r.storeRecords(t.Context(), r.db, samples("a", 7, 0), make([]history.Result, 2)))
	after := p.cutPower(r)
	after.expect("a", 20, 10, 5, 2, 1)
	after.expectLog("damaged", 0)

	// When it comes again, it is a duplicate, and must still wait for a sync.
	r.store(samples("a", 7, 0)...)
	p.cutPower(r).expect("a", 20, 10, 7, 5, 2, 1, 0)
}

func TestWhatAKilledBridgeLeftIsSyncedBeforeItIsAckedAsADuplicate(t *testing.T) {
	first := open(t, Options{})
	check(t, first.storeRecords(t.Context(), first.db, samples("a", 1), make([]history.Result, 1)))
	p, dir := newPlatter(), filepath.Join(t.TempDir(), "history")
	check(t, os.CopyFS(dir, os.DirFS(first.o.Dir)))
	second := open(t, Options{Dir: dir, syncFile: p.sync})
	second.store(sample("a", 1))
	p.cutPower(second).expect("a", 1)
}

func TestWritesShareSyncs(t *testing.T) {
	const writers = 20
	p, hold := newPlatter(), &sync.RWMutex{}
	r := open(t, Options{syncFile: func(f *os.File) error {
		hold.RLock()
		defer hold.RUnlock()
		return p.sync(f)
	}})
	before := p.syncs
	hold.Lock()
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			if got := r.try(sample(strings.Repeat("d", i+1), 1)); got.Outcome != history.Stored {
				t.Errorf("got %+v", got)
			}
		})
	}
	for r.db.logs.commits.Load() < writers {
		time.Sleep(time.Millisecond)
	}
	hold.Unlock()
	all.Wait()
	if syncs := p.syncs - before; syncs > 2 {
		t.Errorf("%d writes took %d syncs", writers, syncs)
	}
}

func (r *rig) expectOutage(record history.Record, reason string) {
	r.t.Helper()
	if got := r.try(record); got.Outcome != history.Retry || got.Refused != topics.RefusedEverything || !strings.Contains(got.Reason, reason) || r.Err() == nil {
		r.t.Fatalf("got %+v, want %q; the store's error is %v", got, reason, r.Err())
	}
}

func TestAFailedSyncStopsAcksUntilTheDiskWorks(t *testing.T) {
	var failing atomic.Bool
	r := open(t, Options{syncFile: func(*os.File) error {
		if failing.Load() {
			return syscall.EIO
		}
		return nil
	}})
	r.store(sample("a", 3))
	failing.Store(true)
	r.expectOutage(sample("a", 2), "cannot write")
	r.maintain()
	if got, err := r.values("outvane_device_sample_sequence"); len(got) == 0 {
		t.Errorf("history cannot be read meanwhile: %v", err)
	}
	// The point is in memory, and a second sync would succeed, but neither puts it on the disk.
	failing.Store(false)
	r.expectOutage(sample("a", 2), "cannot write")
	r.maintain()
	r.store(samples("a", 2, 1)...)
	r.killed(nil).expect("a", 3, 2, 1)
	r.expectLog("takes no records", 1)
	r.expectLog("takes records again", 1)
}

// breakWrites makes the TSDB's own descriptors of a log fail, as on a file system that has turned read-only.
func (r *rig) breakWrites(log string) {
	readOnly, err := os.Open(os.DevNull)
	check(r.t, err)
	defer readOnly.Close()
	for fd := range 1024 {
		var open, segment syscall.Stat_t
		flags, _, _ := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFL, 0)
		if syscall.Fstat(fd, &open) == nil && syscall.Stat(r.tsdbPath(log, "00000000"), &segment) == nil &&
			open.Dev == segment.Dev && open.Ino == segment.Ino && flags&syscall.O_WRONLY != 0 {
			check(r.t, unix.Dup2(int(readOnly.Fd()), fd))
			return
		}
	}
	r.t.Fatalf("the TSDB does not have %s open", log)
}

// The TSDB returns the error of its first log, and only logs that of its second.
func TestAFailedWriteOfEitherLogIsNotAcked(t *testing.T) {
	for _, log := range logNames {
		r := open(t, Options{})
		r.store(sample("a", 1))
		r.breakWrites(log)
		r.expectOutage(sample("a", 5), "cannot write")
		r.expectOutage(sample("a", 5), "cannot write")
		r.maintain()
		r.store(sample("a", 5))
		r.killed(nil).expect("a", 5, 1)
		r.expectLog("damaged", 0)
	}
}

func TestAFullDiskStopsAcksUntilThereIsRoom(t *testing.T) {
	var free atomic.Int64
	free.Store(1 << 27)
	r := open(t, Options{diskSpace: func(string) (space, error) { return space{total: 1 << 28, free: free.Load()}, nil }})
	r.store(sample("a", 3))
	free.Store(20 << 20)
	r.expectOutage(sample("a", 2), "is full")
	r.maintain()
	r.expect("a", 3)
	r.expectLog("the disk is full: free more than 25 MiB", 1)

	free.Store(0)
	r = r.reopen(nil)
	r.expectOutage(sample("a", 2), "is full")
	free.Store(1 << 27)
	r.maintain()
	r.store(sample("a", 2))
	r.expect("a", 3, 2)
	r.expectLog("takes records again", 1)
}
