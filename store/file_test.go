package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/outvane/outvane/internal/simulate/memdisk"
	"github.com/outvane/outvane/topics"
)

func TestSecondStoreIsRefused(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	if _, err := Open(dir, Options{}); !errors.Is(err, errLocked) {
		t.Fatalf("got %v", err)
	}
	must(t, s.Close())
	must(t, open(t, dir, Options{}).Close())
}

func TestNewerFormatIsLeftWhole(t *testing.T) {
	dir := t.TempDir()
	d := fileDisk(t, dir)
	must(t, d.Write(map[string][]byte{formatKey: encodeFormat(formatVersion + 1), headerKey: []byte("unheard of")}))
	must(t, d.Disk.Close())
	before := readFile(t, bufferPath(dir))
	for range 2 { // the first must let go of the lock
		if _, err := Open(dir, Options{}); !errors.Is(err, errNewerFormat) {
			t.Fatalf("got %v", err)
		}
	}
	equal(t, "unchanged", bytes.Equal(readFile(t, bufferPath(dir)), before), true)
}

func TestMistakesAreErrors(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	if _, err := Open(file, Options{}); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("a file for a directory: got %v", err)
	}
	if _, err := New(memdisk.New(), Options{MaxBytes: -1}); err == nil {
		t.Error("a negative cap was accepted")
	}
}

func TestFileShrinksAfterADrain(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	s.Put("key", []byte("value"))
	appendSamples(s, "a", 1, 4000, 1000)
	must(t, s.Commit())
	full := s.disk.Size()
	s.Ack(from("a", 1, 3990))
	must(t, s.Close())
	if drained := len(readFile(t, bufferPath(dir))); full < 4e6 || drained > 64<<10 {
		t.Errorf("the file went from %d to %d bytes", full, drained)
	}
	s = open(t, dir, Options{})
	defer s.Close()
	equal(t, "pending", pendingRanges(t, s), from("a", 3991, 4000))
	equal(t, "state", string(s.Get("key")), "value")
	equal(t, "losses", lossTypes(s), noLoss)
}

const childDir = "OUTVANE_STORE_TEST_DIR"

// child returns a command that runs the calling test alone, with childDir set.
func child(t *testing.T, dir string) *exec.Cmd {
	args := []string{os.Args[0], "-test.run=^" + t.Name() + "$"}
	if emulator := os.Getenv("OUTVANE_TEST_EMULATOR"); emulator != "" { // qemu-user does not follow an exec
		args = append([]string{emulator}, args...)
	}
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = append(os.Environ(), childDir+"="+dir)
	return cmd
}

// inChild runs a test that changes its process in a process of its own.
func inChild(t *testing.T, test func(dir string)) {
	if dir := os.Getenv(childDir); dir != "" {
		test(dir)
	} else if out, err := child(t, t.TempDir()).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestNoPermissionIsAnError(t *testing.T) {
	inChild(t, func(dir string) {
		must(t, os.Chmod(dir, 0o500))
		if os.Getuid() == 0 { // whom no permission binds
			must(t, syscall.Setreuid(65534, 65534))
		}
		if _, err := Open(dir, Options{}); !errors.Is(err, os.ErrPermission) || !strings.Contains(err.Error(), dir) {
			t.Fatalf("got %v", err)
		}
	})
}

// A limit on the size of files makes the kernel refuse bbolt's writes, as a full disk does.
func TestFileThatCannotGrow(t *testing.T) {
	inChild(t, func(dir string) {
		var limit syscall.Rlimit
		must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 0, Max: limit.Max}))
		s := open(t, dir, Options{})
		equal(t, "failing from the start", s.Health().DiskError != nil, true)

		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 256 << 10, Max: limit.Max}))
		appendSamples(s, "a", 1, 100, 1000)
		must(t, s.Commit())
		appendSamples(s, "a", 101, 500, 1000)
		equal(t, "full", s.Commit() != nil, true)
		equal(t, "pending", pendingRanges(t, s), from("a", 1, 500))
		s.Ack(from("a", 1, 490))
		must(t, s.Close())
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

		s = open(t, dir, Options{})
		equal(t, "pending after a restart", pendingRanges(t, s), from("a", 491, 500))
		equal(t, "losses", lossTypes(s), noLoss)
	})
}

// commitForever prints each seq that is durable. It drains now and then, so
// that a kill can also land amid deletes or a change of file.
func commitForever(t *testing.T, dir string) {
	s := open(t, dir, Options{})
	runID := fmt.Sprint(s.Counts().Produced)
	for seq := uint64(200); ; seq += 200 {
		appendSamples(s, runID, seq-199, seq, 1000)
		if a := s.Counts(); a.Pending > 1400 {
			var oldest []topics.Range
			for r := range s.Pending() {
				if r.RunID != runID || r.Seq < seq {
					oldest = topics.AppendRange(oldest, r.RunID, r.Seq)
				}
			}
			s.Ack(oldest)
		}
		s.Put("produced", fmt.Append(nil, s.Counts().Produced))
		must(t, s.Commit())
		s.Append(sample(runID+"-saved", seq, 1000))
		must(t, save(s))
		fmt.Println(s.Counts().Produced)
	}
}

func TestKilledAtAnyMoment(t *testing.T) {
	if dir := os.Getenv(childDir); dir != "" {
		commitForever(t, dir)
	}
	dir := t.TempDir()
	for round := range 12 {
		cmd := child(t, dir)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		committed, lines := uint64(math.MaxUint64), bufio.NewScanner(out)
		for n := 0; lines.Scan(); n++ {
			if _, err := fmt.Sscan(lines.Text(), &committed); err != nil {
				t.Errorf("the child says: %s", lines.Text())
			}
			if n == round%4 {
				// Work of varying length moves the kill through the child's next commit.
				appendSamples(start(t, memdisk.New(), Options{}), "delay", 1, uint64(round*400), 1000)
				must(t, cmd.Process.Kill())
			}
		}
		equal(t, "exit", fmt.Sprint(cmd.Wait()), "signal: killed")

		s := open(t, dir, Options{})
		equal(t, "losses", lossTypes(s), uncleanStop)
		pending(t, s)
		a := s.Counts()
		if a.Produced < committed || a.Dropped > 0 {
			t.Fatalf("%d records were committed, and the counts say %+v", committed, a)
		}
		if state := string(s.Get("produced")); state != fmt.Sprint(a.Produced) && state != fmt.Sprint(a.Produced-1) {
			t.Fatalf("the state is of the commit at %s records, and the counts say %+v", state, a)
		}
		must(t, s.Close())
	}
}
