package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/outvane/outvane/topics"
)

const (
	page          = 4096
	soundRecords  = 60
	soundStateKey = "report"
)

// soundFile returns a file with pages of every kind.
func soundFile(t testing.TB) []byte {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	appendSamples(s, "a", 1, soundRecords/2, 500)
	s.Put(soundStateKey, make([]byte, 2*page))
	must(t, s.Commit())
	appendSamples(s, "b", 1, soundRecords/2, 500)
	must(t, s.Close())
	return readFile(t, bufferPath(dir))
}

// survive harms a sound file, before or after Open, and checks that the store
// tells of all that it loses and is sound afterwards. It returns the records kept.
func survive(t *testing.T, sound, harmed []byte, whileOpen bool) (kept int) {
	t.Helper()
	dir := t.TempDir()
	var s *Store
	if whileOpen {
		// Opened without a write, so that the file is still the one that was harmed.
		must(t, os.WriteFile(bufferPath(dir), sound, 0o600))
		d := fileDisk(t, dir)
		d.writeErr = syscall.EROFS
		s = start(t, d, Options{})
		d.writeErr = nil
		must(t, os.WriteFile(bufferPath(dir), harmed, 0o600))
		s.disk = d.Disk
	} else {
		must(t, os.WriteFile(bufferPath(dir), harmed, 0o600))
		s = open(t, dir, Options{})
		must(t, s.Health().DiskError)
	}
	acked := s.Ack(from("a", 10, 20))
	appendSamples(s, "c", 1, 1, 500)
	must(t, s.Commit())
	records := pending(t, s)
	kept = acked + len(records) - 1
	must(t, s.Close())
	told := slices.Contains(lossTypes(s), topics.BufferLoss)
	if !told && (kept != soundRecords || s.Get(soundStateKey) == nil) {
		t.Fatalf("%d of %d records are left, and nothing was said", kept, soundRecords)
	}

	want := []string{bufferPath(dir)}
	if told {
		want = append(want, bufferPath(dir)+".damaged")
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	equal(t, "files", files, want)

	s = open(t, dir, Options{})
	equal(t, "records after a restart", len(pending(t, s)), len(records))
	equal(t, "losses after a restart", lossTypes(s), noLoss)
	if a := s.Counts(); whileOpen && (a.Produced != soundRecords+1 || s.Get(soundStateKey) == nil) {
		t.Fatalf("lost what was safe in memory: counts %+v", a)
	}
	must(t, s.Close())
	return kept
}

func usedPages(file []byte) int { return (len(bytes.TrimRight(file, "\x00")) + page - 1) / page }

func TestEveryPageOverwritten(t *testing.T) {
	sound := soundFile(t)
	for name, harm := range map[string]func(p []byte){
		"zeros":              func(p []byte) { clear(p) },
		"noise after its id": func(p []byte) { _, _ = rand.NewChaCha8([32]byte{p[0]}).Read(p[10:]) },
		"huge overflow":      func(p []byte) { binary.NativeEndian.PutUint32(p[12:], math.MaxUint32-1) },
		"its own child":      func(p []byte) { copy(p[24:32], p[:8]) },
	} {
		t.Run(name, func(t *testing.T) {
			var partly int
			for id := range usedPages(sound) {
				harmed := bytes.Clone(sound)
				harm(harmed[id*page:][:page])
				t.Run(fmt.Sprint("page ", id), func(t *testing.T) {
					survive(t, sound, harmed, true)
					if kept := survive(t, sound, harmed, false); kept < soundRecords && kept > soundRecords-10 {
						partly++
					}
				})
			}
			if partly < 7 {
				t.Errorf("only %d bad pages cost no more than their own records", partly)
			}
		})
	}
}

func TestWholeFileDamaged(t *testing.T) {
	sound := soundFile(t)
	for name, harmed := range map[string][]byte{
		"empty":      {},
		"zeroed":     make([]byte, len(sound)),
		"text":       []byte("not a database\n"),
		"one page":   sound[:page],
		"only roots": sound[:2*page],
		"half":       sound[:usedPages(sound)/2*page+100],
	} {
		t.Run(name, func(t *testing.T) {
			for _, whileOpen := range []bool{false, true} {
				if kept := survive(t, sound, harmed, whileOpen); kept == soundRecords {
					t.Error("the harm did nothing")
				}
			}
		})
	}
}

func TestOnlyTheLatestDamagedFileIsKept(t *testing.T) {
	dir := t.TempDir()
	for _, content := range []string{"first", "second"} {
		must(t, os.WriteFile(bufferPath(dir), []byte(content), 0o600))
		must(t, open(t, dir, Options{}).Close())
		equal(t, "set aside", string(readFile(t, bufferPath(dir)+".damaged")), content)
	}
}

func TestDirectoryRemovedWhileOpen(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	s := open(t, dir, Options{})
	s.Put("key", []byte("value"))
	appendSamples(s, "a", 1, 5, 50)
	must(t, s.Commit())
	must(t, os.RemoveAll(dir))
	appendSamples(s, "a", 6, 6, 50)
	must(t, s.Close())
	equal(t, "losses", lossTypes(s), bufferLoss)

	s = open(t, dir, Options{})
	defer s.Close()
	equal(t, "pending", pendingRanges(t, s), from("a", 6, 6))
	equal(t, "drops", s.Counts().DroppedBy, map[topics.DropReason]uint64{topics.DropDamaged: 5})
	equal(t, "state", string(s.Get("key")), "value")
}

func FuzzDamagedFile(f *testing.F) {
	sound := soundFile(f)
	for id := range uint8(usedPages(sound)) {
		f.Add(id, uint16(10), []byte{1}) // the count of elements
	}
	f.Fuzz(func(t *testing.T, id uint8, offset uint16, patch []byte) {
		harmed := bytes.Clone(sound)
		copy(harmed[int(id)%usedPages(sound)*page+int(offset)%page:], patch)
		survive(t, sound, harmed, offset >= page)
	})
}
