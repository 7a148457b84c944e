package hw

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sort"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v3/common"
	"golang.org/x/sys/unix"
)

// A host is the machine as collectors see it: where its files are, and the calls
// that no file stands for, which tests replace.
type host struct {
	Options
	env   context.Context // points gopsutil at the same trees
	files files

	mu        sync.Mutex
	procPaths map[string]string

	now        func() time.Time
	statfs     func(path string, into *unix.Statfs_t) error
	adjtimex   func(*unix.Timex) (int, error)
	interfaces func() ([]netInterface, error)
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
		env: context.WithValue(context.Background(), common.EnvKey, common.EnvMap{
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
	}
}

// proc returns a path under /proc. Collectors ask for the same few on every sample, so each is built once.
func (h *host) proc(name string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.procPaths[name] == "" {
		h.procPaths[name] = filepath.Join(h.procDir, name)
	}
	return h.procPaths[name]
}

func (h *host) sys(name string) string { return filepath.Join(h.sysDir, name) }

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

// entries returns the paths in dir whose names match pattern, with 2 before 10.
func entries(dir, pattern string) []string {
	list, _ := os.ReadDir(dir) // no directory, no such hardware
	var paths []string
	for _, e := range list {
		if ok, _ := filepath.Match(pattern, e.Name()); ok {
			paths = append(paths, dir+"/"+e.Name())
		}
	}
	sort.SliceStable(paths, func(a, b int) bool { return len(paths[a]) < len(paths[b]) })
	return paths
}
