package hw

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outvane/outvane/topics"
)

// withCollector puts p at the head of the table, where it can hold up the most.
func withCollector(t *testing.T, every time.Duration, p collectorFunc) *rig {
	r := newRig(t, "x86")
	r.Reader = newReader(r.host, append([]registration{{"odd", every, func() collector { return p }}}, registrations...))
	t.Cleanup(r.Close)
	return r
}

type collectorFunc func(*snapshot) error

func (f collectorFunc) read(_ *host, s *snapshot) error { return f(s) }

func setThrottled(s *snapshot) error {
	s.Throttled = new(true)
	return nil
}

func TestFailuresAreLoggedOnce(t *testing.T) {
	var step func(s *snapshot) error
	r := withCollector(t, eachSample, func(s *snapshot) error { return step(s) })
	for _, step = range []func(s *snapshot) error{
		func(s *snapshot) error { panic("odd") },
		func(s *snapshot) error { return errors.New("odd") },
		func(s *snapshot) error { s.Throttled = new(true); panic("odd") },
	} {
		if got := r.after(time.Second); got.Memory == nil || got.Throttled != nil {
			t.Errorf("want only the other readings, got %+v", got)
		}
	}
	step = setThrottled
	r.after(time.Second)
	equal(t, "once it works", r.after(time.Second).Throttled, new(true))
	r.wantLogs("warn odd", "info odd")
}

func TestASlowSourceIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delay atomic.Int64
		r := withCollector(t, eachSample, func(s *snapshot) error {
			time.Sleep(time.Duration(delay.Load()))
			return setThrottled(s)
		})
		interval := 3 * r.host.Timeout
		delay.Store(int64(2 * r.host.Timeout))
		got, took := timed(r, 0)
		equal(t, "first wait", took, r.host.Timeout)
		equal(t, "first reading", got.Throttled, nil)
		for i := range 8 {
			if i == 4 {
				r.wantLogs("warn odd")
				delay.Store(0)
			}
			time.Sleep(interval)
			got, took = timed(r, interval)
			equal(t, "later wait", took, 0)
			equal(t, "later reading", got.Throttled, new(true))
		}
		r.wantLogs("warn odd", "info odd")
	})
}

func TestAPeriodicSourceThatHangsKeepsItsLastResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck, first := &trap{release: make(chan struct{})}, true
		r := withCollector(t, time.Minute, func(s *snapshot) error {
			if !first {
				stuck.catch()
			}
			first = false
			return setThrottled(s)
		})
		for range 5 {
			equal(t, "reading", r.after(time.Minute).Throttled, new(true))
		}
		equal(t, "calls", stuck.calls.Load(), 1)
		close(stuck.release)
	})
}

func TestCancelAndCloseDuringAHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := &trap{release: make(chan struct{})}
		r := withCollector(t, eachSample, func(s *snapshot) error { stuck.catch(); return nil })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		r.Read(ctx)
		equal(t, "wait", time.Since(start), time.Second)

		synctest.Wait()
		if r.after(time.Second).Memory == nil {
			t.Error("the sources queued behind the hung one never ran")
		}
		r.Close()
		equal(t, "wait until closed", time.Since(start), r.host.Timeout)
		equal(t, "after Close", r.after(time.Second), topics.Readings{})
		close(stuck.release)
	})
}
