package hw

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		os.RemoveAll(builtDir)
		os.Exit(code)
	}))
}

// A rig is a Reader on an unpacked testdata/*.tree, with a clock that the test moves.
//
// A tree is a list of files, each under a line "-- path --", where \0 stands
// for a zero byte. The files under later/ are the same machine ten seconds on.
// A line "-- path -> target --" is a link. The file dev/vcio holds a Pi's flags, in hexadecimal.
// The file statfs gives each mount's bytes (total, used, free) and inodes (total, free).
type rig struct {
	*Reader
	t     testing.TB
	dir   string
	later map[string]string

	state sync.Mutex
	clock time.Time
	logs  []string
}

func newRig(t testing.TB, board string, changes ...func(*rig, *host)) *rig {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	r := &rig{t: t, dir: dir, later: map[string]string{}, clock: time.Unix(1e9, 0)}
	r.unpack(board)
	h := newHost(Options{
		procDir: dir + "/proc", sysDir: dir + "/sys", etcDir: dir + "/etc", rootDir: dir,
		NVMLHelper: "off",
		Timeout:    time.Minute, // so that a busy machine is never taken for a hang
		Log:        zerolog.New(r),
	})
	h.now, h.statfs, h.piFirmware = r.now, r.statfs, piFirmware
	h.adjtimex = func(*unix.Timex) (int, error) { return 0, nil }
	h.interfaces = func() ([]netInterface, error) {
		return []netInterface{{"eth0", prefixes("fe80::1/64", "2001:db8::7/64", "192.0.2.7/24")}}, nil
	}
	for _, change := range changes {
		change(r, h)
	}
	r.Reader = newReader(h, registrations)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) unpack(board string) {
	tree, err := os.ReadFile("testdata/" + board + ".tree")
	must(r.t, err)
	for _, section := range strings.Split(strings.TrimSuffix(string(tree), "\n"), "\n-- ")[1:] {
		name, content, _ := strings.Cut(section, " --\n")
		if link, target, ok := strings.Cut(strings.TrimSuffix(name, " --"), " -> "); ok {
			r.link(link, target)
			continue
		}
		content = strings.NewReplacer(`\040`, `\040`, `\0`, "\x00").Replace(content) + "\n" // mountinfo's own escape stays
		if name, ok := strings.CutPrefix(name, "later/"); ok {
			r.later[name] = content
		} else {
			r.write(name, content)
		}
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, content string) {
	r.t.Helper()
	must(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	must(r.t, os.WriteFile(r.path(name), []byte(content), 0o644))
}

func (r *rig) link(name, target string) {
	r.t.Helper()
	must(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	must(r.t, os.Symlink(target, r.path(name)))
}

func piFirmware(path string, m *piMessage) error {
	if *m != (piMessage{size: 28, tag: 0x30046, valueSize: 4}) {
		return unix.EINVAL
	}
	flags, _ := os.ReadFile(path)
	m.status, m.tagStatus = piAnswered, piAnswered|4
	_, err := fmt.Sscanf(string(flags), "%x", &m.value)
	return err
}

func (r *rig) remove(name string) { must(r.t, os.RemoveAll(r.path(name))) }

func (r *rig) edit(name, from, to string) {
	r.t.Helper()
	data, err := os.ReadFile(r.path(name))
	must(r.t, err)
	if !strings.Contains(string(data), from) {
		r.t.Fatalf("%s has no %q", name, from)
	}
	r.write(name, strings.ReplaceAll(string(data), from, to))
}

func (r *rig) statfs(path string, st *unix.Statfs_t) error {
	table, err := os.ReadFile(r.path("statfs"))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(table)) {
		var mount string
		var used uint64
		if _, err := fmt.Sscan(line, &mount, &st.Blocks, &used, &st.Bavail, &st.Files, &st.Ffree); err != nil {
			return err
		}
		if r.path(mountEscapes.Replace(mount)) == path {
			st.Bsize, st.Frsize, st.Bfree = 1, 1, st.Blocks-used
			return nil
		}
	}
	return unix.ENOENT
}

func (r *rig) now() time.Time {
	r.state.Lock()
	defer r.state.Unlock()
	return r.clock
}

// after moves the clock on and takes a sample.
func (r *rig) after(d time.Duration) topics.Readings {
	r.state.Lock()
	r.clock = r.clock.Add(d)
	r.state.Unlock()
	return r.Read(r.t.Context())
}

// second primes the rates and returns the sample of ten seconds later.
func (r *rig) second() topics.Readings {
	r.after(0)
	for name, content := range r.later {
		r.write(name, content)
	}
	return r.after(10 * time.Second)
}

func (r *rig) inventory() topics.Inventory { return r.Inventory(r.t.Context()) }

// Write receives the log.
func (r *rig) Write(line []byte) (int, error) {
	var entry struct{ Level, Source string }
	err := json.Unmarshal(line, &entry)
	r.state.Lock()
	defer r.state.Unlock()
	r.logs = append(r.logs, entry.Level+" "+entry.Source)
	return len(line), err
}

func (r *rig) wantLogs(want ...string) {
	r.t.Helper()
	r.state.Lock()
	defer r.state.Unlock()
	equal(r.t, "log", r.logs, want)
}

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

func mountsOf(r topics.Readings) (names []string) {
	for _, f := range r.Filesystems {
		names = append(names, f.Mount)
	}
	return names
}

func sensorsOf(r topics.Readings) (names []string) {
	for _, t := range r.Temperatures {
		names = append(names, t.Sensor)
	}
	return names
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
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !ok(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}
