package hw

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// A task is a probe and the history of its calls. Only done is shared with
// the goroutine that makes a call; the rest belongs to the holder of Reader.mu.
type task struct {
	name  string
	every time.Duration
	probe probe
	done  chan outcome

	next    time.Time // when a survey is due
	started time.Time // of the outstanding call; zero when there is none
	slow    bool      // it overran, so it is no longer waited for
	failing bool
	result  result
}

type outcome struct {
	result result
	err    error
	took   time.Duration
}

func newTask(name string, every time.Duration, p probe) *task {
	return &task{name: name, every: every, probe: p, done: make(chan outcome, 1)}
}

func (t *task) outstanding() bool { return !t.started.IsZero() }
func (t *task) running() bool     { return t.outstanding() && len(t.done) == 0 }

// A call is one run of a task's probe.
type call struct {
	probe probe
	done  chan<- outcome
}

func (c call) run() {
	var o outcome
	start := time.Now()
	defer func() {
		o.took = time.Since(start)
		c.done <- o
	}()
	defer recoverInto(&o.err)
	o.result, o.err = c.probe()
}

func recoverInto(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}

// A runner keeps probes from harming each other or its caller.
type runner struct {
	timeout time.Duration
	log     zerolog.Logger
}

// run calls the tasks that are due, and applies every task's result to s.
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
			go call{t.probe, t.done}.run() // the next run collects it
			continue
		}
		if calls == nil {
			calls = make([]call, 0, len(tasks))
		}
		calls = append(calls, call{t.probe, t.done})
	}
	if len(calls) > 0 {
		r.await(ctx, calls)
	}
	for _, t := range tasks {
		if !t.slow {
			r.collect(t)
		}
		if t.result != nil {
			t.result(s)
		}
		if t.every == eachSample {
			t.result = nil
		}
	}
}

// await makes the calls and waits for them until the timeout. One goroutine
// makes them all, since waking a thread costs more than most probes do. Only
// if that one is held up does each remaining call get its own.
func (r *runner) await(ctx context.Context, calls []call) {
	var taken, finished atomic.Int32
	total := int32(len(calls))
	all := make(chan struct{})
	work := func() {
		for i := taken.Add(1); i <= total; i = taken.Add(1) {
			calls[i-1].run()
			if finished.Add(1) == total {
				close(all)
			}
		}
	}
	go work()

	patience := r.timeout / 20
	timer := time.NewTimer(patience)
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
	timer.Reset(r.timeout - patience)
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
		if o.result != nil {
			t.result = o.result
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
	case err != nil && !t.failing:
		r.log.Warn().Str("source", t.name).Err(err).Msg("cannot read a hardware source; the others carry on")
	case err == nil && t.failing:
		r.log.Info().Str("source", t.name).Msg("hardware source recovered")
	}
	t.failing = err != nil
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
