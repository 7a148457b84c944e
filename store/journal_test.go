package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/outvane/outvane/internal/simulate/memdisk"
	"github.com/outvane/outvane/topics"
)

func save(s *Store) error {
	s.BeginSave(AllRecords).Do()
	return s.Finish()
}

func journalPath(dir string) string { return filepath.Join(dir, "buffer.journal") }

// crashed leaves records 1 to 3 in the file, and 4 to 8 in a frame each. 2 and 5 are acked.
func crashed(t *testing.T) (dir string) {
	dir = t.TempDir()
	s := open(t, dir, Options{})
	appendSamples(s, "a", 1, 3, 500)
	must(t, s.Commit())
	for seq := uint64(4); seq <= 8; seq++ {
		if s.Append(sample("a", seq, 500)); seq == 7 {
			s.Ack(slices.Concat(from("a", 2, 2), from("a", 5, 5)))
		}
		must(t, save(s))
	}
	must(t, s.disk.Close())
	return dir
}

func TestTheJournalOutlastsACrash(t *testing.T) {
	dir := crashed(t)
	for _, losses := range [][]topics.EventType{uncleanStop, noLoss} {
		s := open(t, dir, Options{})
		// Only a commit removes from the file.
		equal(t, "pending", pendingRanges(t, s), slices.Concat(from("a", 1, 4), from("a", 6, 8)))
		equal(t, "counts", s.Counts(), topics.BufferCounts{Produced: 8, Acked: 1, Pending: 7})
		equal(t, "losses", lossTypes(s), losses)
		must(t, s.Close())
	}
}

func TestAHarmedFrameCostsOnlyItsRecords(t *testing.T) {
	for i, want := range []topics.BufferCounts{
		{Produced: 8, Acked: 1, Pending: 6, Dropped: 1},
		{Produced: 8, Acked: 1, Pending: 7}, // its record was acked
		{Produced: 8, Acked: 1, Pending: 6, Dropped: 1},
		{Produced: 8, Acked: 1, Pending: 6, Dropped: 1},
		{Produced: 7, Acked: 1, Pending: 6}, // as if its write was torn
	} {
		dir := crashed(t)
		content := readFile(t, journalPath(dir))
		content[i*frameAlign+400] ^= 1
		must(t, os.WriteFile(journalPath(dir), content, 0o600))
		s := open(t, dir, Options{})
		pending(t, s)
		if want.Dropped > 0 {
			want.DroppedBy = map[topics.DropReason]uint64{topics.DropDamaged: 1}
		}
		equal(t, fmt.Sprint("counts without frame ", i), s.Counts(), want)
		equal(t, "the loss is told", slices.Contains(lossTypes(s), topics.BufferLoss), want.Dropped > 0)
		must(t, s.Close())
	}
}

func TestTheJournalOutlastsADamagedFile(t *testing.T) {
	dir := crashed(t)
	must(t, os.WriteFile(bufferPath(dir), []byte("not a database"), 0o600))
	s := open(t, dir, Options{})
	defer s.Close()
	equal(t, "pending", pendingRanges(t, s), slices.Concat(from("a", 4, 4), from("a", 6, 8)))
	equal(t, "dropped", s.Counts().Dropped, 3)
}

// The first release knows no journal, so it leaves the frames behind whatever it does to the file.
func TestFramesOfAnotherCommitDoNotCount(t *testing.T) {
	dir := crashed(t)
	frames := readFile(t, journalPath(dir))
	must(t, Remove(dir))
	for commits := range 4 {
		must(t, os.RemoveAll(dir))
		s := open(t, dir, Options{})
		for n := range commits {
			s.Put("key", []byte{byte(n)})
			must(t, s.Commit())
		}
		must(t, s.disk.Close())
		must(t, os.WriteFile(journalPath(dir), frames, 0o600))
		s = open(t, dir, Options{})
		equal(t, "counts", s.Counts(), topics.BufferCounts{})
		must(t, s.Close())
	}
}

func TestASaveCommitsIfTheJournalIsOfNoUse(t *testing.T) {
	for name, harm := range map[string]func(dir string) error{
		"it is removed":       func(dir string) error { return os.Remove(journalPath(dir)) },
		"the file is removed": func(dir string) error { return os.Remove(bufferPath(dir)) },
	} {
		dir := t.TempDir()
		s := open(t, dir, Options{})
		appendSamples(s, "a", 1, 1, 500)
		must(t, save(s))
		must(t, harm(dir))
		appendSamples(s, "a", 2, 2, 500)
		must(t, errors.Join(save(s), s.disk.Close()))
		s = open(t, dir, Options{})
		equal(t, name, pendingRanges(t, s), from("a", 1, 2))
		must(t, s.Close())
	}
}

func TestTheJournalStaysSmallAndTheCapHolds(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{MaxBytes: 100_000})
	defer s.Close()
	for seq := uint64(1); seq <= 140; seq++ {
		s.Append(sample("a", seq, 1000))
		must(t, save(s))
		if held := s.diskBytes.total() + s.memoryBytes; held > 100_000 {
			t.Fatalf("%d bytes are held", held)
		}
	}
	equal(t, "size", len(readFile(t, journalPath(dir))), journalBytes)
}

func TestAWriteThatHangsLeavesMemoryBounded(t *testing.T) {
	d := &faulty{Disk: memdisk.New()}
	s := start(t, d, Options{memoryBytes: 50_000})
	appendSamples(s, "old", 1, 3, 80)
	must(t, s.Commit())
	s.Defer(from("old", 1, 1))
	w := s.BeginCommit(AllRecords)
	d.reads = 0
	longOutage(s, 6000, func() { s.Ack(from("old", 2, 2)) })
	equal(t, "it holds the deferred one", s.Holds(s.Deferred()), true)
	if len(s.memory) > 500 || d.reads > 0 {
		t.Errorf("%d records are in memory, after %d reads", len(s.memory), d.reads)
	}
	w.Do()
	must(t, s.Finish())
	equal(t, "acked", balanced(t, s).Acked, 1)
	equal(t, "losses", lossTypes(s), bufferLoss)
}

// badSector fails to read the state.
type badSector struct {
	Disk
	bad bool
}

func (d *badSector) Scan(from string, yield func(string, []byte) bool) (failure error) {
	err := d.Disk.Scan(from, func(key string, value []byte) bool {
		if d.bad && key == stateKey("key") {
			failure = errors.Join(errDamaged, errReadFailed, syscall.EIO)
			return true
		}
		return yield(key, value)
	})
	return errors.Join(err, failure)
}

func TestAFailedReadAtTheStartIsDamageOnlyIfItLasts(t *testing.T) {
	for _, heals := range []bool{true, false} {
		d := &badSector{Disk: memdisk.New()}
		s := start(t, d, Options{})
		s.Put("key", []byte("value"))
		must(t, s.Close())

		d.bad = true
		s = start(t, d, Options{})
		for range loadTries - 1 {
			equal(t, "loaded", s.Commit() == nil || s.Loaded(), false)
		}
		d.bad = !heals
		must(t, s.Commit())
		equal(t, "the value is there", s.Get("key") != nil, heals)
		equal(t, "a loss is told", len(s.Losses()) > 0, !heals)
	}
}

// FuzzFrame seals its input, to get past the checksum.
func FuzzFrame(f *testing.F) {
	sealed, _, _ := cutText(frame{Pending: from("a", 1, 2), entries: []entry{{sample("a", 1, 20), 3}}}.encode())
	f.Add([]byte(sealed[:len(sealed)-checksumLen]))
	f.Fuzz(func(t *testing.T, body []byte) {
		frames := newestFrames(appendText(nil, string(appendChecksum(frameKey, bytes.Clone(body)))))
		if len(frames) > 0 {
			replay(frames, nil)
			equal(t, "after a round trip", newestFrames(frames[0].encode())[0].encode(), frames[0].encode())
		}
	})
}
