// Package hw reads a Linux device's hardware. Each collector registers itself in a file of
// its own, such as memory.go, and [Reader.Read] runs those that are due.
//
// Hardware that is absent gives no reading and no error. A collector that fails,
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
	// Timeout is how long Read waits for a collector. Zero means two seconds.
	// A collector that overruns is not waited for again until it is quick.
	Timeout time.Duration
	// Log says when a collector fails and when it recovers. The zero value is silent.
	Log zerolog.Logger

	procDir, sysDir, etcDir, rootDir string // tests set these in place of the variables
}

// A Reader reads hardware. It is safe for concurrent use.
type Reader struct {
	host   *host
	runner *runner

	linkAddress atomic.Pointer[string]

	mu sync.Mutex
	// A task runs one collector. The registered collectors either have a period, such as a minute, or run for each sample.
	periodic, perSample []*task
	// found has a task for each mount, sensor and the like that a periodic collector has found, by name.
	found map[string]*task

	periodicResults snapshot          // what the periodic tasks have last read
	periodicDue     time.Time         // when the first of them is due again, or zero while a call is outstanding
	tasks           []*task           // reused by each Read, to save an allocation
	latest          *snapshot         // of the last Read
	storage         topics.Filesystem // the file system that counts as the device's storage
	linkInterfaces  []string          // the network interfaces that the connection to the broker has used
	closed          bool
}

// New returns a Reader, which touches no hardware until it is asked to.
func New(opts Options) *Reader {
	return newReader(newHost(opts), registrations)
}

func newReader(h *host, table []registration) *Reader {
	r := &Reader{
		host:   h,
		runner: &runner{host: h, timeout: h.Timeout},
		found:  map[string]*task{},
	}
	for _, entry := range table {
		t := newTask(entry.name, entry.every, entry.newCollector())
		if entry.every == eachSample {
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
	// The periodic collectors come first, since they find the mounts and sensors that each sample reads.
	s := r.readPeriodic(ctx)
	tasks := r.sampleTasks(s.found)
	r.runner.run(ctx, tasks, r.host.now(), s)
	s.addCollectorHealth(r.periodic, tasks)
	s.combineAndSort()
	r.markLinkInterface(s)
	r.storage = chooseStorage(r.storage, s)
	r.latest = s
	return s.Readings
}

// Inventory returns the device's hardware and OS as of the latest Read. It is equal from
// call to call while nothing changes. Before the first Read it lacks the GPUs and the link's network interface.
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

// current returns the snapshot of the latest Read. Before the first, it runs the periodic collectors.
func (r *Reader) current(ctx context.Context) *snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest == nil && !r.closed {
		r.latest = r.readPeriodic(ctx)
	}
	return cmp.Or(r.latest, &snapshot{})
}

// readPeriodic runs the periodic collectors that are due, and returns a new snapshot with the last results of them all.
func (r *Reader) readPeriodic(ctx context.Context) *snapshot {
	if now := r.host.now(); !now.Before(r.periodicDue) {
		r.periodicResults = snapshot{}
		r.runner.run(ctx, r.periodic, now, &r.periodicResults)
		sortLists(&r.periodicResults.Readings) // once, since every sample shares these lists
		r.periodicDue = nextDue(r.periodic)
	}
	s := &snapshot{}
	s.merge(&r.periodicResults)
	return s
}

// sampleTasks returns the tasks for one sample: those of perSample, and one for each collector that was found.
// A name keeps its task while a call is outstanding, so that a hung mount which comes and
// goes is still called only once.
func (r *Reader) sampleTasks(found []namedCollector) []*task {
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
			r.host.files.forget() // some of the open files belong to the hardware that has gone
		}
	}
	r.tasks = tasks
	return tasks
}
