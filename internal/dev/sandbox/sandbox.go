// Package sandbox starts real servers on free loopback ports, for tests, the
// demo and benchmarks. All that it starts ends with the T that asked for it.
// It needs Linux.
package sandbox

import (
	"context"
	"time"
)

// T is the part of testing.TB that the sandbox needs. Programs use a Scope.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Timeout bounds every wait. It is long enough for an overloaded machine, and
// costs time only when something is broken.
const Timeout = 2 * time.Minute

// Eventually calls check until it returns nil. After Timeout it fails t with
// the last error.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	if err := poll(interruption(t), Timeout, check); err != nil {
		t.Fatalf("gave up waiting for %s: %v", what, err)
	}
}

// poll returns nil as soon as check does, or else its last error.
func poll(ctx context.Context, limit time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// interruption is done when t should stop waiting. A test's own context will
// not do: it ends before the cleanups, which may have to wait too.
func interruption(t T) context.Context {
	if scope, ok := t.(*Scope); ok {
		return scope.ctx
	}
	return context.Background()
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("sandbox: %v", err)
	}
}
