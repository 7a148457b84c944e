package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outvane/outvane/internal/simulate/memdisk"
	"github.com/outvane/outvane/store/internal/boltfile"
	"github.com/outvane/outvane/topics"
)

// faulty puts faults and counters in front of either disk.
type faulty struct {
	Disk
	writeErr error
	readErr  error
	spare    int  // writes that succeed before writeErr applies
	lands    bool // a failed write goes through all the same
	writes   int
	reads    int // entries
}

func (f *faulty) Scan(from string, yield func(string, []byte) bool) error {
	if f.readErr != nil {
		return f.readErr
	}
	return f.Disk.Scan(from, func(key string, value []byte) bool {
		f.reads++
		return yield(key, value)
	})
}

func (f *faulty) Write(batch map[string][]byte) error {
	return f.attempt(func() error { return f.Disk.Write(batch) })
}

func (f *faulty) Replace(setAside bool, fill func(func(map[string][]byte) error) error) error {
	return f.attempt(func() error { return f.Disk.Replace(setAside, fill) })
}

func (f *faulty) WriteJournal(offset int64, data []byte) error {
	return f.attempt(func() error { return f.Disk.WriteJournal(offset, data) })
}

func (f *faulty) attempt(write func() error) error {
	if f.writeErr != nil && f.spare == 0 {
		if f.lands {
			_ = write()
		}
		return f.writeErr
	}
	f.spare = max(0, f.spare-1)
	f.writes++
	return write()
}

// Close leaves the disk open for the next store.
func (f *faulty) Close() error { return nil }

func fileDisk(t testing.TB, dir string) *faulty {
	file, err := boltfile.Open(dir)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return &faulty{Disk: file}
}

func onBothDisks(t *testing.T, test func(*testing.T, *faulty)) {
	t.Run("memory", func(t *testing.T) { test(t, &faulty{Disk: memdisk.New()}) })
	t.Run("file", func(t *testing.T) { test(t, fileDisk(t, t.TempDir())) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func start(t testing.TB, d Disk, o Options) *Store {
	t.Helper()
	s, err := New(d, o)
	must(t, err)
	return s
}

func open(t testing.TB, dir string, o Options) *Store {
	t.Helper()
	s, err := Open(dir, o)
	must(t, err)
	return s
}

func bufferPath(dir string) string { return filepath.Join(dir, "buffer.db") }

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// sample returns a record whose payload can be told from its name and length.
func sample(runID string, seq uint64, size int) Record {
	unit := fmt.Appendf(nil, "<%s/%d>", runID, seq)
	return Record{RunID: runID, Seq: seq, Payload: bytes.Repeat(unit, size/len(unit)+1)[:size]}
}

func appendSamples(s *Store, runID string, first, last uint64, size int) {
	for seq := first; seq <= last; seq++ {
		s.Append(sample(runID, seq, size))
	}
}

func from(runID string, first, last uint64) []topics.Range {
	return []topics.Range{{RunID: runID, First: first, Last: last}}
}

// pending reads all that is pending, and checks it against the counts.
func pending(t testing.TB, s *Store) []Record {
	t.Helper()
	records := slices.Collect(s.Pending())
	for _, r := range records {
		if !bytes.Equal(r.Payload, sample(r.RunID, r.Seq, len(r.Payload)).Payload) {
			t.Fatalf("record %s/%d has the payload %q", r.RunID, r.Seq, r.Payload)
		}
	}
	if a := balanced(t, s); a.Pending != uint64(len(records)) {
		t.Fatalf("%d records are pending, and the counts say %+v", len(records), a)
	}
	return records
}

func pendingRanges(t testing.TB, s *Store) (ranges []topics.Range) {
	t.Helper()
	for _, r := range pending(t, s) {
		ranges = topics.AppendRange(ranges, r.RunID, r.Seq)
	}
	return ranges
}

func balanced(t testing.TB, s *Store) topics.BufferCounts {
	t.Helper()
	a, dropped := s.Counts(), uint64(0)
	for _, n := range a.DroppedBy {
		dropped += n
	}
	if a.Produced != a.Acked+a.Pending+a.Dropped || dropped != a.Dropped || a.Pending > a.Produced {
		t.Fatalf("the counts do not balance: %+v", a)
	}
	return a
}

func lossTypes(s *Store) (types []topics.EventType) {
	for _, l := range s.Losses() {
		types = append(types, l.Type)
	}
	return types
}

var (
	noLoss      []topics.EventType
	uncleanStop = []topics.EventType{topics.UncleanStop}
	bufferLoss  = []topics.EventType{topics.BufferLoss}
)
