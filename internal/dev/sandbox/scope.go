package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
)

// Scope is the T of a program that is not a test. Run and Main make one.
type Scope struct {
	ctx    context.Context
	cancel context.CancelFunc
	log    *log.Logger
	loud   bool // log a failure when it happens

	mu       sync.Mutex
	err      error
	failed   bool
	cleanups []func()
}

// Run calls body, and then the cleanups however body ended. Logf writes to out.
//
// Ctrl-C, SIGTERM and SIGHUP end the scope's Context, which body must watch, as
// Eventually does. The result is nil if body returned, the context's error if it
// was cut short, and otherwise the first message given to Fatalf.
func Run(ctx context.Context, out io.Writer, body func(*Scope)) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	s := newScope(ctx, out)
	s.do(func() { body(s) })
	return s.close()
}

// Main runs a package's tests around servers that they share, and exits.
//
//	func TestMain(m *testing.M) {
//		sandbox.Main(m, func(t sandbox.T) { shared = cluster.Start(t, cluster.Options{}) })
//	}
func Main(m interface{ Run() int }, setup func(T)) {
	s := newScope(context.Background(), os.Stderr)
	s.loud = true // a Fatalf on a test's goroutine ends the process before we could say why
	s.do(func() { setup(s) })
	code := 1
	if !s.Failed() {
		code = m.Run()
	}
	if code != 0 {
		s.fail(errors.New("the tests failed"))
	}
	if s.close() != nil {
		os.Exit(max(code, 1))
	}
	os.Exit(0)
}

func newScope(ctx context.Context, out io.Writer) *Scope {
	ctx, cancel := context.WithCancel(ctx)
	return &Scope{ctx: ctx, cancel: cancel, log: log.New(out, "", 0)}
}

// do gives f a goroutine that Fatalf can end. A panic fails the scope like any
// other error, so that the cleanups still run.
func (s *Scope) do(f func()) {
	var wg sync.WaitGroup
	wg.Go(func() {
		defer func() {
			if v := recover(); v != nil {
				s.fail(fmt.Errorf("panic: %v\n%s", v, debug.Stack()))
			}
		}()
		f()
	})
	wg.Wait()
}

func (s *Scope) close() error {
	defer s.cancel()
	for {
		s.mu.Lock()
		cleanups, err := s.cleanups, s.err
		s.cleanups = nil
		s.mu.Unlock()
		if len(cleanups) == 0 {
			return err
		}
		for _, cleanup := range slices.Backward(cleanups) {
			s.do(cleanup)
		}
	}
}

func (s *Scope) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loud {
		s.log.Print(err)
	}
	if s.err != nil {
		return
	}
	// What goes wrong after an interruption is its effect, not a failure.
	if s.err = s.ctx.Err(); s.err == nil {
		s.err, s.failed = err, true
	}
	s.cancel()
}

// Context ends when the run is interrupted, fails or is over.
func (s *Scope) Context() context.Context { return s.ctx }

// Helper does nothing.
func (s *Scope) Helper() {}

// Fatalf fails the run and ends the calling goroutine.
func (s *Scope) Fatalf(format string, args ...any) {
	s.fail(fmt.Errorf(format, args...))
	runtime.Goexit()
}

// Logf prints a line.
func (s *Scope) Logf(format string, args ...any) { s.log.Printf(format, args...) }

// Failed reports whether the run has failed. An interruption is no failure.
func (s *Scope) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

// Cleanup adds a function to call when the run ends, last added first.
func (s *Scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

// TempDir makes a new directory that lasts as long as the run.
func (s *Scope) TempDir() string {
	dir, err := os.MkdirTemp("", "outvane-")
	must(s, err)
	s.Cleanup(func() { must(s, os.RemoveAll(dir)) })
	return dir
}
