// Package hw reads a Linux device's hardware. Each file, such as memory.go,
// registers a collector, and [Reader.Read] runs those that are due.
//
// Hardware that is absent gives no reading and no error. A source that fails,
// panics or hangs costs only its own readings. It is logged once, and named in each sample.
package hw

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/topics"
)

// Options configure a [Reader]. The zero value reads this machine. The variables HOST_PROC,
// HOST_SYS, HOST_ETC and HOST_ROOT say where its /proc, /sys, /etc and / are, as in a container.
type Options struct {
	// Mounts are the file systems to report, as the host's mount points.
	// Empty means / and every local file system.
	Mounts []string
	// StorageMount is the file system that counts as the device's storage, which is reported too.
	// Empty means the largest writable one.
	StorageMount string
	// ExtraMounts are paths as this process sees them, such as its data
	// directory. The file system of each is reported too, unless it already is.
	ExtraMounts []string
	// Packages are the names of the system's packages whose versions go in the inventory.
	Packages []string
	// NVMLHelper is the path of outvane-nvml, or "off".
	// Empty means beside this executable, else on PATH.
	NVMLHelper string
	// Timeout is how long Read waits for a source. Zero means two seconds.
	// A source that overruns is not waited for again until it is quick.
	Timeout time.Duration
	// Log says when a source fails and when it recovers. The zero value is silent.
	Log zerolog.Logger

	procDir, sysDir, etcDir, rootDir string // tests set these in place of the variables
}

// A Reader reads hardware. It is safe for concurrent use.
type Reader struct {
	host   *host
	runner *runner

	linkAddress atomic.Pointer[string]

	mu        sync.Mutex
	periodic  []*task
	perSample []*task
	seldom    snapshot         // what the periodic tasks have read
	seldomDue time.Time        // when one of them next needs attention
	found     map[string]*task // the collectors that sources found, by name
	tasks     []*task          // of the latest Read, kept for its capacity
	latest    *snapshot
	storage   topics.Filesystem
	carriers  []string // the interfaces that have carried the link
	closed    bool
}

// New returns a Reader, which touches no hardware until it is asked to.
func New(opts Options) *Reader {
	return newReader(newHost(opts), sources)
}

func newReader(h *host, table []source) *Reader {
	r := &Reader{
		host:   h,
		runner: &runner{host: h, timeout: h.Timeout},
		found:  map[string]*task{},
	}
	for _, s := range table {
		t := newTask(s.name, s.every, s.newCollector())
		if s.every == eachSample {
			r.perSample = append(r.perSample, t)
		} else {
			r.periodic = append(r.periodic, t)
		}
	}
	return r
}

// Read returns the readings for one sample. Rates cover the time since the call before, so the
// first call has none. If ctx ends, Read returns what it has by then.
func (r *Reader) Read(ctx context.Context) topics.Readings {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return topics.Readings{}
	}
	s := r.readPeriodic(ctx)
	tasks := r.tasksFor(s.found)
	r.runner.run(ctx, tasks, r.host.now(), s)
	s.addHealth(r.periodic, tasks)
	s.finish()
	r.markLink(s)
	r.storage, r.latest = chooseStorage(r.storage, s), s
	return s.Readings
}

// Inventory says what the device was at the latest Read, and is equal from
// call to call while nothing changes. Before the first Read it lacks GPUs and the link's interface.
// InternalIP and ContainerRuntimeVersion are left to the caller.
func (r *Reader) Inventory(ctx context.Context) topics.Inventory {
	inv := r.current(ctx).inventory
	inv.Addresses = slices.Clone(inv.Addresses)
	inv.GPUs = slices.Clone(inv.GPUs)
	inv.Interfaces, inv.Disks = slices.Clone(inv.Interfaces), slices.Clone(inv.Disks)
	inv.Modems, inv.Packages = slices.Clone(inv.Modems), slices.Clone(inv.Packages)
	return inv
}

// DefaultRouteIP returns this device's address on its default route, or ""
// if it has none. It comes from the routing table: nothing is sent.
func (r *Reader) DefaultRouteIP() string {
	return r.current(context.Background()).defaultRouteIP
}

// Close stops outvane-nvml and waits for calls in progress. A call that is
// stuck in the kernel cannot be ended, and is abandoned after the timeout.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	r.closed = true
	tasks := slices.Concat(r.periodic, r.perSample, slices.Collect(maps.Values(r.found)))
	for _, t := range r.perSample {
		if p, ok := t.collector.(stopper); ok {
			stop := newTask("close", eachSample, nil)
			stop.started = time.Now()
			go func() { // it can be held up by the collector's stuck call
				p.stop()
				stop.done <- outcome{}
			}()
			tasks = append(tasks, stop)
		}
	}
	r.runner.wait(tasks)
	r.host.files.close()
}

func (r *Reader) current(ctx context.Context) *snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest == nil && !r.closed {
		r.latest = r.readPeriodic(ctx)
	}
	return cmp.Or(r.latest, &snapshot{})
}

// readPeriodic starts a snapshot with what seldom changes.
func (r *Reader) readPeriodic(ctx context.Context) *snapshot {
	if now := r.host.now(); !now.Before(r.seldomDue) {
		r.seldom = snapshot{}
		r.runner.run(ctx, r.periodic, now, &r.seldom)
		sortLists(&r.seldom.Readings) // each sample shares them, and then has nothing to move
		r.seldomDue = nextDue(r.periodic)
	}
	s := &snapshot{}
	s.merge(&r.seldom)
	return s
}

// tasksFor returns the fixed tasks and one for each found collector. A name keeps
// its task while a call is outstanding, so that a dead mount which comes and
// goes is still called only once.
func (r *Reader) tasksFor(found []namedCollector) []*task {
	tasks := append(r.tasks[:0], r.perSample...)
	for _, t := range r.found {
		t.collector = nil
	}
	for _, p := range found {
		t := r.found[p.name]
		if t == nil {
			t = newTask(p.name, eachSample, nil)
			r.found[p.name] = t
		}
		if t.collector == nil {
			t.collector = p.collector
			tasks = append(tasks, t)
		}
	}
	for name, t := range r.found {
		if t.collector == nil && !t.running() {
			delete(r.found, name)
			r.host.files.forget() // some belong to the hardware that went
		}
	}
	r.tasks = tasks
	return tasks
}
