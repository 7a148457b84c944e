package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/outvane/outvane/internal/protocol/uplink"
)

const (
	fleetName = "default"
	// maxSteps is several times what the busiest schedule takes.
	maxSteps = 200_000
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is the whole simulated system during one schedule.
type world struct {
	rand   *rand.Rand
	now    time.Duration // since the epoch
	queue  stepQueue
	serial int
	steps  int

	broker  *broker
	bridge  *bridge
	sink    *sink
	devices []*device
	objects []*object
	// calmAt is when the last planned fault ends.
	calmAt     time.Duration
	longOutage bool
	// faultsEnd is when the faults that have begun so far end.
	faultsEnd time.Duration
	cluster   Cluster // nil if no status is written

	trace   []string
	failure string
}

// run plays a schedule: first faults, then no faults with perhaps one device dead, then no faults with all devices running.
func run(seed uint64, cluster Cluster) (w *world) {
	var stream uint64
	if cluster == nil {
		stream = 1 // so that the searches with and without a cluster do not play the same faults
	}
	w = &world{rand: rand.New(rand.NewPCG(seed, stream)), cluster: cluster}
	defer func() {
		if cause := recover(); cause != nil {
			w.failf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	w.broker, w.sink = newBroker(w), newSink(w)
	for i := range 1 + w.rand.IntN(3) {
		w.devices = append(w.devices, newDevice(w, "edge-"+strconv.Itoa(i)))
	}
	// No large samples for a device with the small buffer or the short queue: it holds only a few, and would never catch up.
	if d := w.devices[0]; seed%4 == 0 && d.buffer.MaxBytes == 0 && d.wire.room > 1000 {
		d.readings = scrapingSample
	}
	w.objects, w.bridge = newObjects(w), &bridge{w: w}
	w.bridge.start()
	for _, d := range w.devices {
		w.after(w.upTo(2*time.Second), d.start)
	}
	w.planFaults()
	for w.now < w.calmAt && w.failure == "" {
		w.advance(w.calmAt - w.now)
	}

	victim := pick(w, w.devices...)
	if w.chance(0.3) {
		pick(w, victim.stop, victim.crash)()
		w.converge()
		victim.start()
	}
	w.converge()
	// Let the reports expire now, or one could expire during checkQuiet.
	if w.chance(0.05) || w.now > uplink.ReportLifetime-3*time.Minute {
		w.advance(uplink.ReportLifetime + 2*time.Minute) // only the programs that wait on their assignment stay healthy
		w.converge()
	}
	w.checkQuiet()
	for _, d := range w.devices {
		d.checkCounts()
		d.checkHistory()
	}
	return w
}

func (w *world) time() time.Time { return epoch.Add(w.now) }

func (w *world) after(wait time.Duration, do func()) {
	w.serial++
	heap.Push(&w.queue, step{w.now + wait, w.serial, do})
}

func (w *world) advance(span time.Duration) {
	end := w.now + span
	for w.failure == "" && len(w.queue) > 0 && w.queue[0].at <= end {
		next := heap.Pop(&w.queue).(step)
		w.now = next.at
		next.do()
		w.bridge.observe()
		if w.steps++; w.steps > maxSteps {
			w.failf("a storm: over %d steps", maxSteps)
		}
	}
	w.now = end
}

func (w *world) tracef(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf("%9.3f ", w.now.Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) failf(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf("at %.3f s: ", w.now.Seconds()) + fmt.Sprintf(format, args...)
	}
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(limit) + 1))
}

func pick[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

type step struct {
	at     time.Duration
	serial int
	do     func()
}

// stepQueue is a heap of steps, by time and then by the order in which they were planned.
type stepQueue []step

func (a stepQueue) Len() int      { return len(a) }
func (a stepQueue) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a stepQueue) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].serial < a[j].serial
}
func (a *stepQueue) Push(s any) { *a = append(*a, s.(step)) }
func (a *stepQueue) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
