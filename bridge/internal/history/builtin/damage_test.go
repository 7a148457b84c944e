package builtin

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/bridge/internal/history/series"
)

func flipByte(t *testing.T, path string, offset int) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	data[(offset+len(data))%len(data)] ^= 0xff
	check(t, os.WriteFile(path, data, 0o600))
}

func TestADamagedStoreOpensAndSaysWhatWasLost(t *testing.T) {
	// A block has 500, the first log 20, 5 and 1, and the second log 10.
	whole := open(t, Options{})
	whole.store(samples("a", 20, 500)...)
	whole.maintain()
	whole.store(samples("a", 5, 10)...)
	whole.store(sample("a", 1))
	block := whole.db.Blocks()[0].Meta().ULID.String()
	const wal, wbl, inBlock = "wal/00000000", "wbl/00000001", "points from 2026-03-10T03:40:00Z to 2026-03-10T04:00:00Z"
	const recent = "records that arrived between 2026-03-10T11:55:00Z and 2026-03-10T12:00:00Z"

	flip := func(offset int) func(*testing.T, string) {
		return func(t *testing.T, path string) { flipByte(t, path, offset) }
	}
	remove := func(t *testing.T, path string) { check(t, os.RemoveAll(path)) }
	empty := func(t *testing.T, path string) { check(t, os.Truncate(path, 0)) }
	tear := func(t *testing.T, path string) {
		data, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, append(data, data[:20]...), 0o600))
	}
	for _, c := range []struct {
		name, file string
		harm       func(*testing.T, string)
		left       []int
		lost       string
	}{
		{"a write that a crash cut short", wal, tear, []int{500, 20, 10, 5, 1}, ""},
		{"the mark", "../" + markFile, flip(0), []int{500, 20, 10, 5, 1}, ""},
		{"the format", "../" + formatFile, empty, []int{500, 20, 10, 5, 1}, ""},
		{"the end of the log", wal, flip(-2), []int{500, 20, 10, 5}, recent},
		{"an emptied log", wal, empty, []int{500}, "records that arrived between"},
		{"a removed log", "wal", remove, []int{500}, "records that arrived between"},
		{"the log of late points", wbl, flip(10), []int{500, 20, 5, 1}, "backlogs that arrived in the hour before 2026-03-10T12:00:00Z"},
		{"a block's index", block + "/index", flip(-2), []int{20, 10, 5, 1}, inBlock},
		{"a block's empty chunks", block + "/chunks/000001", empty, []int{20, 10, 5, 1}, inBlock},
		{"a block's description", block + "/meta.json", empty, []int{20, 10, 5, 1}, "block " + block},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := whole.killedIn(t, func(dir string) { c.harm(t, filepath.Join(dir, tsdbDir, c.file)) })
			r.expect("a", c.left...)
			written, _ := os.ReadFile(filepath.Join(r.o.Dir, damagedDir, "lost.txt"))
			if said := r.log.String(); (c.lost == "") != (said == "") || !strings.Contains(said, c.lost) || !strings.Contains(string(written), c.lost) {
				t.Errorf("want %q; the log has %s, and the file %s", c.lost, said, written)
			}
			// A new device's series must not inherit the points of one that was lost.
			r.store(sample("b", 0))
			r = r.reopen(nil)
			r.expect("b", 0)
			r.expectLog("damaged", 0)
		})
	}

	t.Run("a chunk", func(t *testing.T) {
		r := whole.killedIn(t, func(dir string) { flipByte(t, filepath.Join(dir, tsdbDir, block, "chunks/000001"), -2) })
		if _, err := r.values(`{device="a"}`); err == nil {
			t.Error("a damaged chunk was read")
		}
		r.maintain()
		r.expect("a", 20, 10, 5, 1)
		r.expectLog(inBlock, 1)
	})
}

func TestACompactionThatFailsFindsItsDamagedBlock(t *testing.T) {
	r := open(t, Options{})
	r.store(samples("a", 1, 500)...)
	r.maintain()
	dir := r.db.Blocks()[0].Dir()
	r = r.reopen(func() {
		r.forgetHeadChunks()
		flipByte(t, filepath.Join(dir, "chunks/000001"), -2)
	})
	r.store(sample("b", 499))
	r.maintain()
	r.maintain()
	r.expectLog("was damaged", 1)
	r.expect("a", 1)
	r.expect("b", 499)
}

func TestOnlyOneBridgeOpensAStore(t *testing.T) {
	r := open(t, Options{})
	if _, err := Open(r.o); err == nil || !strings.Contains(err.Error(), "another bridge") {
		t.Errorf("got %v", err)
	}
}

func TestALaterFormatIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, formatFile), []byte("2\n"), 0o600))
	if _, err := Open(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the directory now has %v", files)
	}
}

func TestOwnPointsThatCannotBeLookedUpAreToldAndCostNoOthers(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	r.store(samples("a", 100, 1)...)
	r.maintain()
	r = r.reopen(func() {
		chunks, err := filepath.Glob(r.tsdbPath("*", "chunks", "000001"))
		check(t, err)
		text, err := os.ReadFile(chunks[0])
		check(t, err)
		clear(text[8:]) // all but the file's header
		check(t, os.WriteFile(chunks[0], text, 0o600))
	})
	var points []series.Point
	for _, device := range []string{"a", "b"} {
		points = slices.AppendSeq(points, series.Points("f", sample(device, 100)))
	}
	if err := r.Write(t.Context(), points); !errors.Is(err, series.ErrRefused) {
		t.Errorf("the write gives %v", err)
	}
	r.expect("b", 100)
}
