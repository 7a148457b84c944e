package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled returns a file whose long keys make a deep tree of few entries.
func filled(t testing.TB, entries int) (*File, map[string][]byte) {
	f, err := Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { f.Close() })
	content := map[string][]byte{}
	for i := range entries {
		content[longKey(i)] = make([]byte, 400)
	}
	must(t, f.Write(content))
	return f, content
}

func longKey(i int) string { return fmt.Sprintf("%0400d", i) }

// The reader must take all that bbolt writes, through splits, merges and overflows.
func TestReaderAgreesWithWhatWasWritten(t *testing.T) {
	f, want := filled(t, 600)
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range 100 {
		batch, first := map[string][]byte{}, rng.IntN(600)
		for i := range rng.IntN(150) {
			key := longKey(first + i*(1+round%3))
			batch[key] = nil
			delete(want, key)
			if round%5 < 2 {
				batch[key] = bytes.Repeat([]byte{byte(i)}, rng.IntN(1<<rng.IntN(15)))
				want[key] = batch[key]
			}
		}
		must(t, f.Write(batch))

		keys := slices.Sorted(maps.Keys(want))
		skip, _ := slices.BinarySearch(keys, longKey(first/2))
		keys = keys[skip:]
		must(t, f.Scan(longKey(first/2), func(key string, value []byte) bool {
			if len(keys) == 0 || key != keys[0] || !bytes.Equal(value, want[key]) {
				t.Fatalf("round %d: wrong entry at %s", round, key[395:])
			}
			keys = keys[1:]
			return true
		}))
		if len(keys) > 0 {
			t.Fatalf("round %d: %d entries are missing", round, len(keys))
		}
	}
}

// In a deep tree too, a page that bbolt would trip over must be found before bbolt runs.
func TestWriteChecksEveryPageThatBoltFollows(t *testing.T) {
	f, _ := filled(t, 240)
	sound, err := os.ReadFile(f.path)
	must(t, err)
	batch := map[string][]byte{}
	for i := 101; i < 139; i++ {
		batch[longKey(i)] = nil
	}
	unchecked := 0
	for id := range len(bytes.TrimRight(sound, "\x00")) / pageSize {
		harmed := bytes.Clone(sound)
		clear(harmed[id*pageSize:][:pageSize])
		tree, err := newTree(bytes.NewReader(harmed), int64(len(harmed)))
		must(t, err)
		if tree.checkForWrite(slices.Sorted(maps.Keys(batch))); tree.damage == nil {
			unchecked++
			must(t, os.WriteFile(f.path, harmed, 0o600))
			must(t, update(f.path, batch, false))
		}
	}
	if unchecked < 20 {
		t.Errorf("a write left only %d pages unread", unchecked)
	}
}

// The file can still go bad between the check and the write.
func TestFaultInsideBoltIsDamage(t *testing.T) {
	f, content := filled(t, 100)
	must(t, os.Truncate(f.path, 2*pageSize))
	if err := update(f.path, content, true); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	must(t, f.Replace(true, func(write func(map[string][]byte) error) error { return write(content) }))
	must(t, f.Write(content))
}

func TestReleaseTakesOnlyFreePages(t *testing.T) {
	f, content := filled(t, 400)
	batch := map[string][]byte{}
	for i := range 400 {
		if i%100 > 0 {
			batch[longKey(i)] = nil
		}
	}
	must(t, f.Write(batch))
	released := f.punchFreePages()
	file, err := os.ReadFile(f.path)
	must(t, err)
	if used := len(file) - bytes.Count(file, []byte{0}); !errors.Is(released, errors.ErrUnsupported) && used > 4*pageSize {
		t.Errorf("%d bytes are left after release gave %v", used, released)
	}
	entries := 0
	must(t, f.Scan("", func(string, []byte) bool { entries++; return true }))
	if entries != 4 {
		t.Errorf("%d of 4 entries are left", entries)
	}
	must(t, f.Write(content))
}

// badSectors fails the reads that start in the pages from first to last.
type badSectors struct {
	io.ReaderAt
	first, last int64
}

func (b badSectors) ReadAt(p []byte, offset int64) (int, error) {
	if id := offset / pageSize; b.first <= id && id <= b.last {
		return 0, syscall.EIO
	}
	return b.ReaderAt.ReadAt(p, offset)
}

func TestBadSectorsAreDamageUnlessNothingCanBeRead(t *testing.T) {
	f, _ := filled(t, 60)
	content, err := os.ReadFile(f.path)
	must(t, err)
	for _, c := range []struct {
		first, last int64
		want        error
	}{{0, 0, ErrDamaged}, {1, 1, ErrDamaged}, {6, 6, ErrDamaged}, {0, 1, syscall.EIO}} {
		tree, err := newTree(badSectors{bytes.NewReader(content), c.first, c.last}, int64(len(content)))
		if err == nil {
			tree.scan(nil, func(string, []byte) bool { return true })
			err = tree.damage
		}
		if !errors.Is(err, c.want) {
			t.Errorf("pages %d to %d: got %v, want %v", c.first, c.last, err, c.want)
		}
	}
}

func TestLockOfAnotherProgramIsNotDamage(t *testing.T) {
	f, content := filled(t, 1)
	db, err := bolt.Open(f.path, 0, &bolt.Options{ReadOnly: true})
	must(t, err)
	if err := f.Write(content); err == nil || errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
	must(t, db.Close())
	must(t, f.Write(content))
}

func FuzzTree(f *testing.F) {
	var files [][]byte
	for _, entries := range []int{1, 60} { // an inline bucket, and three levels
		file, _ := filled(f, entries)
		content, err := os.ReadFile(file.path)
		must(f, err)
		files = append(files, content)
	}
	for id := range uint8(24) {
		f.Add(id%2 == 0, id/2, uint16(10), []byte{0xFF, 0xFF})
		f.Add(true, id, uint16(24), []byte{id})
	}
	f.Fuzz(func(t *testing.T, deep bool, id uint8, offset uint16, patch []byte) {
		content := files[0]
		if deep {
			content = files[1]
		}
		content = bytes.Clone(content)
		copy(content[(int(id)*pageSize+int(offset))%len(content):], patch)
		tree, err := newTree(bytes.NewReader(content), int64(len(content)))
		must(t, err)
		var previous string
		tree.scan(nil, func(key string, _ []byte) bool {
			if key <= previous {
				t.Fatalf("%q follows %q", key, previous)
			}
			previous = key
			return true
		})
		if previous == "" && tree.damage == nil {
			t.Error("the file reads as empty, and not as damaged")
		}
		tree.checkForWrite([]string{longKey(30)})
	})
}
