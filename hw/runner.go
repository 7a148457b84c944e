package hw

import (
	"context"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"
)

// A task is a collector and the history of its calls. The goroutine of a call owns
// output until it sends on done; the rest belongs to the holder of Reader.mu.
type task struct {
	name      string
	every     time.Duration
	collector collector
	done      chan outcome
	output    snapshot

	next      time.Time // when a periodic one is due
	started   time.Time // of the outstanding call; zero when there is none
	slow      bool      // it overran, so it is no longer waited for
	failure   error
	listed    bool     // as failing, in the latest sample
	result    snapshot // of the last call that gave one
	hasResult bool
}

type outcome struct {
	err    error
	took   time.Duration
	usable bool // false after a panic, or an error with nothing read
}

func newTask(name string, every time.Duration, p collector) *task {
	return &task{name: name, every: every, collector: p, done: make(chan outcome, 1)}
}

func (t *task) outstanding() bool { return !t.started.IsZero() }
func (t *task) running() bool     { return t.outstanding() && len(t.done) == 0 }

// nextDue returns when the first of some periodic tasks is due, or zero while a call is outstanding.
func nextDue(tasks []*task) (due time.Time) {
	for i, t := range tasks {
		if t.outstanding() {
			return time.Time{}
		} else if i == 0 || t.next.Before(due) {
			due = t.next
		}
	}
	return due
}

// A call is one run of a task's collector.
type call struct {
	collector collector // the task's may be replaced meanwhile
	task      *task
}

func (c call) run(h *host) {
	var o outcome
	start := time.Now()
	defer func() {
		o.took = time.Since(start)
		c.task.done <- o
	}()
	defer recoverInto(&o.err)
	c.task.output = snapshot{}
	o.err = c.collector.read(h, &c.task.output)
	o.usable = o.err == nil || !reflect.ValueOf(&c.task.output).Elem().IsZero()
}

func recoverInto(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}

// A runner calls collectors, so that one which panics or hangs harms neither the others nor the caller.
type runner struct {
	host    *host
	timeout time.Duration
}

// run calls the tasks that are due, and merges every task's result into s.
func (r *runner) run(ctx context.Context, tasks []*task, now time.Time, s *snapshot) {
	var calls []call
	start := time.Now()
	for _, t := range tasks {
		r.collect(t)
		if t.outstanding() || now.Before(t.next) {
			continue
		}
		// A little early, so that a period equal to the sample interval is not missed by jitter.
		t.next, t.started = now.Add(t.every-t.every/20), start
		if t.slow {
			go call{t.collector, t}.run(r.host) // the next run collects it
			continue
		}
		if calls == nil {
			calls = make([]call, 0, len(tasks))
		}
		calls = append(calls, call{t.collector, t})
	}
	if len(calls) > 0 {
		r.await(ctx, calls)
	}
	for _, t := range tasks {
		if !t.slow {
			r.collect(t)
		}
		if t.hasResult {
			s.merge(&t.result)
		}
		if t.every == eachSample {
			t.hasResult = false
		}
	}
}

// await makes the calls and waits for them until the timeout. One goroutine
// makes them all, since waking a thread costs more than most collectors do. Only
// if that one is held up does each remaining call get its own.
func (r *runner) await(ctx context.Context, calls []call) {
	var taken, finished atomic.Int32
	total := int32(len(calls))
	all := make(chan struct{})
	work := func() {
		for i := taken.Add(1); i <= total; i = taken.Add(1) {
			calls[i-1].run(r.host)
			if finished.Add(1) == total {
				close(all)
			}
		}
	}
	go work()

	fanOutAfter := r.timeout / 20
	timer := time.NewTimer(fanOutAfter)
	defer timer.Stop()
	select {
	case <-all:
		return
	case <-timer.C:
	case <-ctx.Done():
	}
	for range total - taken.Load() {
		go work()
	}
	timer.Reset(r.timeout - fanOutAfter)
	select {
	case <-all:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// collect takes the outcome of t's outstanding call, if it has one by now.
func (r *runner) collect(t *task) {
	if !t.outstanding() {
		return
	}
	select {
	case o := <-t.done:
		t.started = time.Time{}
		if o.usable {
			t.result, t.hasResult = t.output, true
		}
		t.slow = t.slow && o.took > r.timeout/2
		if !t.slow {
			r.report(t, o.err)
		}
	default:
		if !t.slow && time.Since(t.started) >= r.timeout {
			t.slow = true
			r.report(t, fmt.Errorf("no answer within %v", r.timeout))
		}
	}
}

func (r *runner) report(t *task, err error) {
	switch {
	case err != nil && t.failure == nil:
		r.host.Log.Warn().Str("source", t.name).Err(err).Msg("cannot read a hardware source; the others carry on")
	case err == nil && t.failure != nil:
		r.host.Log.Info().Str("source", t.name).Msg("hardware source recovered")
	}
	t.failure = err
}

// wait gives each outstanding call the rest of its time.
func (r *runner) wait(tasks []*task) {
	for _, t := range tasks {
		if t.outstanding() {
			select {
			case <-t.done:
			case <-time.After(r.timeout - time.Since(t.started)):
			}
		}
	}
}
