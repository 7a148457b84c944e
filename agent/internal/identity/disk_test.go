package identity

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// life takes a device from its first boot through renewals, an expiry, a move and a new bundle.
// Each stage is run again after a crash, and must still reach its end.
func life(w *world) {
	var name string
	w.file = w.joinFile("old")
	stages := []func(){
		func() { name = w.joinedName(); w.wantAcks(name+"@old", 15*time.Second) },
		func() { w.run(80 * time.Second); w.wantAcks(name+"@old", 15*time.Second) },
		func() { w.now += day; w.start(); w.wantAcks(name+"@old", 15*time.Second) },
		func() {
			w.hosts["new"], w.order = true, new(w.root.order("new", w.date()))
			w.wantAcks(name+"@new", 30*time.Second)
			w.run(2 * time.Second)
			w.hosts, w.order = map[string]bool{"new": true}, nil
		},
		func() { w.start(); w.wantAcks(w.joinedName()+"@new", 15*time.Second) },
		func() { w.file = w.bundle(name, "new"); w.run(15 * time.Second) },
		func() { w.file = nil; w.now += day; w.start(); w.wantAcks(name+"@new", 15*time.Second) },
	}
	w.start()
	for _, stage := range stages {
		if crashes(stage) {
			w.disk.cutPower(w.rand)
			w.start()
			stage()
		}
	}
}

func crashes(stage func()) (crashed bool) {
	defer func() {
		if r := recover(); r != nil {
			if err, _ := r.(error); !errors.Is(err, errCrash) {
				panic(r)
			}
			crashed = true
		}
	}()
	stage()
	return false
}

func TestAPowerCutAtAnyWriteLeavesADeviceThatConnects(t *testing.T) {
	whole := newWorld(t, 0)
	life(whole)
	if whole.disk.writes < 8*4 {
		t.Fatalf("a life has only %d calls to the disk", whole.disk.writes)
	}
	for at := 1; at <= whole.disk.writes; at++ {
		w := newWorld(t, uint64(at))
		w.disk.crashAt = at
		if life(w); w.disk.names[damagedFile] != nil {
			t.Errorf("a power cut at call %d has damaged the file", at)
		}
	}
}

func TestADamagedFileIsPutAsideAndAnUnreadableOneIsLeft(t *testing.T) {
	w := enrolled(t, day)
	w.disk.names[recordFile].content = []byte("kept: [")
	w.start()
	if w.wantAcks("a@old", 2*time.Second); w.disk.names[damagedFile] == nil {
		t.Error("the damaged file is gone")
	}

	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, recordFile), 0o700); err != nil {
		t.Fatal(err)
	}
	o := w.machine.o
	o.Disk, w.file = Dir(dir), w.joinFile("old")
	if _, err := New(o); err == nil || !strings.Contains(err.Error(), "cannot be read") {
		t.Errorf("with a join file: %v", err)
	}
}

func TestANewerFormatIsRefusedAndLeft(t *testing.T) {
	w := enrolled(t, day)
	if text := string(w.disk.names[recordFile].content); !strings.Contains(text, "\nformat: 1\nkept:") {
		t.Error("the file names no format")
	}
	const newer = "format: 2\nkept: [in, another, shape]\n"
	w.disk.names[recordFile].content = []byte(newer)
	w.start()
	if w.wantAcks("a@old", 2*time.Second); string(w.disk.names[recordFile].content) != newer {
		t.Error("the file has changed")
	}
	w.file = w.joinFile("old")
	if _, err := New(w.machine.o); err == nil || !strings.Contains(err.Error(), "format 2, and this release reads up to 1: upgrade the agent") {
		t.Errorf("with a join file: %v", err)
	}
}

func TestOnlyTheOwnerCanReadTheKey(t *testing.T) {
	dir := Dir(t.TempDir())
	w := enrolled(t, day)
	if err := errors.Join(os.WriteFile(dir.path(newFile), nil, 0o644), writeRecord(dir, w.machine.record)); err != nil {
		t.Fatal(err)
	}
	if mode := must(os.Stat(dir.path(recordFile))).Mode(); mode != 0o600 {
		t.Errorf("the mode is %v", mode)
	}
	if err := dir.Forget(); err != nil || len(must(os.ReadDir(string(dir)))) > 0 {
		t.Errorf("files are left: %v", err)
	}
}
