package hw

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/shirou/gopsutil/v3/common"
	"golang.org/x/sys/unix"
)

// A host is the machine as collectors see it: where its files are, and the calls
// that no file stands for, which tests replace.
type host struct {
	Options
	gopsutilCtx context.Context // points gopsutil at the same trees
	files       files

	mu        sync.Mutex
	procPaths map[string]string
	// severalDrives holds the kinds of drive, such as nvme, that have had more than one drive in this run.
	severalDrives sync.Map

	now        func() time.Time
	statfs     func(path string, into *unix.Statfs_t) error
	adjtimex   func(*unix.Timex) (int, error)
	interfaces func() ([]netInterface, error)
	piFirmware func(path string, m *piMessage) error
	nvmeLog    func(path string, into *nvmeLog) error
}

func newHost(o Options) *host {
	o.procDir = filepath.Clean(cmp.Or(o.procDir, os.Getenv("HOST_PROC"), "/proc"))
	o.sysDir = filepath.Clean(cmp.Or(o.sysDir, os.Getenv("HOST_SYS"), "/sys"))
	o.etcDir = filepath.Clean(cmp.Or(o.etcDir, os.Getenv("HOST_ETC"), "/etc"))
	o.rootDir = filepath.Clean(cmp.Or(o.rootDir, os.Getenv("HOST_ROOT"), "/"))
	if o.Timeout <= 0 {
		o.Timeout = 2 * time.Second
	}
	return &host{
		Options: o,
		gopsutilCtx: context.WithValue(context.Background(), common.EnvKey, common.EnvMap{
			common.HostProcEnvKey: o.procDir,
			common.HostSysEnvKey:  o.sysDir,
			common.HostEtcEnvKey:  o.etcDir,
			common.HostRootEnvKey: o.rootDir,
		}),
		files:      files{open: unix.Open, kept: map[string]int{}},
		procPaths:  map[string]string{},
		now:        time.Now,
		statfs:     unix.Statfs,
		adjtimex:   unix.Adjtimex,
		interfaces: upInterfaces,
		piFirmware: askPiFirmware,
		nvmeLog:    askNVMeLog,
	}
}

// procPath returns a path under /proc. Collectors ask for the same few on every sample, so each is built once.
func (h *host) procPath(name string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.procPaths[name] == "" {
		h.procPaths[name] = filepath.Join(h.procDir, name)
	}
	return h.procPaths[name]
}

func (h *host) sysPath(name string) string { return filepath.Join(h.sysDir, name) }

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

// onHost returns where this process finds a path of the host.
func (h *host) onHost(path string) string {
	if within(path, "/etc") {
		return h.etcDir + strings.TrimPrefix(path, "/etc")
	}
	return filepath.Join(h.rootDir, path)
}

// resolve follows the links in a path of the host. In a container, the kernel would follow an absolute one to the container's file.
// It returns "/" for a loop.
func (h *host) resolve(path string) string {
	const maxLinks = 40
	resolved, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		if next == resolved {
			continue
		}
		target, err := os.Readlink(h.onHost(next))
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "/"
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved
}

// ioctl opens a device for one request, and returns the call's result.
func ioctl(path string, request uintptr, argument unsafe.Pointer) (uintptr, error) {
	fd, err := unix.Open(path, openFlags, 0)
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(argument))
	if errno != 0 {
		return 0, &fs.PathError{Op: "ioctl", Path: path, Err: errno}
	}
	return result, nil
}

// entries returns the paths in dir whose names match a pattern, with 2 before 10.
func entries(dir string, patterns ...string) []string {
	list, _ := os.ReadDir(dir) // no directory, no such hardware
	var paths []string
	for _, e := range list {
		if matchesAny(patterns, e.Name()) {
			paths = append(paths, dir+"/"+e.Name())
		}
	}
	sort.SliceStable(paths, func(a, b int) bool { return len(paths[a]) < len(paths[b]) })
	return paths
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := filepath.Match(pattern, name)
		return ok
	})
}
