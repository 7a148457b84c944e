package checks

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// killGrace is how long a probe gets to end after its timeout.
const killGrace = 2 * time.Second

// Result is the latest outcome of one check.
type Result struct {
	Name       string
	GatesReady bool
	// Pending is true until the first try ends.
	Pending bool
	// Err says why the check fails, in text that may be published. Nil means that it passes.
	Err error
}

// Runner tries each check on its own schedule, so that a slow one delays no other.
type Runner struct {
	checks  []check
	changed func()

	mu             sync.Mutex
	results        []Result // in the order of checks
	runtimeVersion string
}

type check struct {
	Config
	try probe
}

// New returns a runner for configs and, unless containerRuntime is empty, for
// the runtime on that socket. It calls changed, from any goroutine, when a
// result or the runtime's version changes. An invalid check always fails.
func New(configs []Config, containerRuntime string, changed func()) *Runner {
	r := &Runner{changed: changed}
	if containerRuntime != "" {
		r.add(Config{Name: runtimeCheck, GatesReady: true}, runtimeProbe(containerRuntime, r.setRuntimeVersion))
	}
	for _, c := range configs {
		try, err := c.probe()
		if err != nil {
			try = func(context.Context) error { return err }
		}
		r.add(c, try)
	}
	return r
}

func (r *Runner) add(c Config, try probe) {
	r.checks = append(r.checks, check{c.withDefaults(), try})
	r.results = append(r.results, Result{Name: c.Name, GatesReady: c.GatesReady, Pending: true})
}

// Run tries the checks until ctx ends, and then ends those that are running. It logs to the logger in ctx.
func (r *Runner) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for i := range r.checks {
		wg.Go(func() { r.watch(ctx, i) })
	}
	<-ctx.Done()
	wg.Wait()
}

// Results returns the latest outcome of every check, in a fixed order.
func (r *Runner) Results() []Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.results)
}

// RuntimeVersion returns the container runtime's last answer, such as containerd://1.7.2.
func (r *Runner) RuntimeVersion() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runtimeVersion
}

func (r *Runner) watch(ctx context.Context, i int) {
	c := r.checks[i]
	failures := 0
	for {
		ended, err := c.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		failures++
		if err == nil {
			failures = 0
		}
		r.record(ctx, i, err, failures >= c.FailureThreshold || !isClosed(ended))
		select {
		case <-ended:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(c.Period):
		case <-ctx.Done():
			return
		}
	}
}

// attempt tries the check once. A process that waits on a dead disk outlives
// SIGKILL, so the result may come before ended is closed.
func (c check) attempt(ctx context.Context) (ended <-chan struct{}, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	done := make(chan struct{})
	var result error
	go func() {
		defer close(done)
		result = c.try(ctx)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(killGrace):
			return done, summaryf("no answer within %s, and it cannot be stopped", c.Timeout)
		}
	}
	if deadline, _ := ctx.Deadline(); result != nil && !time.Now().Before(deadline) {
		return done, summaryf("no answer within %s", c.Timeout)
	}
	return done, result
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// record stores a try's outcome. Only a decisive failure fails a check that was passing.
func (r *Runner) record(ctx context.Context, i int, err error, decisive bool) {
	public := err
	if err != nil && !r.checks[i].PublishOutput {
		public = withheld{err}
	}
	r.mu.Lock()
	before := r.results[i]
	if err == nil || decisive || before.Pending {
		r.results[i].Pending, r.results[i].Err = false, public
	}
	changed := before.Pending || (before.Err == nil) != (r.results[i].Err == nil)
	r.mu.Unlock()
	if changed && err != nil {
		zerolog.Ctx(ctx).Warn().Str("check", before.Name).Err(err).Msg("a check fails")
	}
	if changed {
		r.changed()
	}
}

func (r *Runner) setRuntimeVersion(version string) {
	r.mu.Lock()
	differs := r.runtimeVersion != version
	r.runtimeVersion = version
	r.mu.Unlock()
	if differs {
		r.changed()
	}
}
