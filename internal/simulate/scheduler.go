package simulate

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// scheduler runs devices' work on a few goroutines. With a goroutine for each device,
// a large fleet would use more processor time than the bridge that it is to measure.
type scheduler struct {
	// Real devices have a processor each. Here, ticks pack backlogs on only half of the cores, and leave room for sampling.
	samples, ticks chan *task
}

// task is work that waits in a queue at most once, so that a queue with room for each device never blocks.
type task struct {
	do      func()
	queue   atomic.Pointer[chan *task] // nil unless its device runs
	waiting atomic.Bool
	timer   *time.Timer
}

func (t *task) request() {
	if queue := t.queue.Load(); queue != nil && !t.waiting.Swap(true) {
		*queue <- t
	}
}

// startScheduler works until ctx ends.
func startScheduler(ctx context.Context, running *sync.WaitGroup, devices, cores int) *scheduler {
	s := &scheduler{samples: make(chan *task, devices), ticks: make(chan *task, devices)}
	for range cores {
		running.Go(func() { work(ctx, s.samples) })
	}
	for range max(1, cores/2) {
		running.Go(func() { work(ctx, s.ticks) })
	}
	return s
}

func work(ctx context.Context, queue <-chan *task) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case t := <-queue:
			t.waiting.Store(false)
			t.do()
		}
	}
}

// start has a device sample and tick.
func (s *scheduler) start(d *Device) {
	d.sample.queue.Store(&s.samples)
	d.tick.queue.Store(&s.ticks)
	// A random phase, as in a real fleet, where devices did not start together.
	d.sample.timer.Reset(rand.N(d.o.Interval))
	d.tick.request()
}

// makeTasks leaves the timers stopped.
func (d *Device) makeTasks() {
	var ticking sync.Mutex // without it, an earlier tick's wait could replace a later one's
	d.sample.do, d.tick.do = d.TakeSample, func() {
		ticking.Lock()
		defer ticking.Unlock()
		d.tick.timer.Reset(d.Tick())
	}
	d.tick.timer = time.AfterFunc(time.Hour, d.tick.request)
	d.sample.timer = time.AfterFunc(time.Hour, func() {
		if d.sample.queue.Load() != nil {
			d.sample.timer.Reset(d.o.Interval)
			d.sample.request()
		}
	})
	d.stop()
}

// stop undoes [scheduler.start], once the scheduler has ended.
func (d *Device) stop() {
	for _, t := range []*task{&d.sample, &d.tick} {
		t.queue.Store(nil)
		t.timer.Stop()
		t.waiting.Store(false)
	}
}
