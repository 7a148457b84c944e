package checks

import (
	"context"
	"reflect"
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
	changed      func()
	reconfigured chan struct{}

	mu             sync.Mutex
	checks         []*check
	runtimeVersion string
}

type check struct {
	Config
	try    probe
	result Result // the runner's lock guards it
}

// New returns a runner that [Runner.Configure] has been called on. It calls
// changed, from any goroutine, when a result or the runtime's version changes.
func New(configs []Config, containerRuntime string, changed func()) *Runner {
	r := &Runner{changed: changed, reconfigured: make(chan struct{}, 1)}
	r.Configure(configs, containerRuntime)
	return r
}

// Configure replaces the checks with configs, plus a check of the runtime on the socket containerRuntime
// unless that is empty. An unchanged check keeps its result and its schedule. An invalid one always fails.
func (r *Runner) Configure(configs []Config, containerRuntime string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.checks
	r.checks = nil
	kept := func(c Config) bool {
		i := slices.IndexFunc(old, func(o *check) bool { return reflect.DeepEqual(o.Config, c.withDefaults()) })
		if i >= 0 {
			r.checks = append(r.checks, old[i])
		}
		return i >= 0
	}
	if c := (Config{Name: runtimeCheck, Socket: containerRuntime, GatesReady: true}); !kept(c) {
		if r.runtimeVersion = ""; containerRuntime != "" {
			r.add(c, runtimeProbe(containerRuntime, r.setRuntimeVersion))
		}
	}
	for _, c := range configs {
		if kept(c) {
			continue
		}
		try, err := c.probe()
		if err != nil {
			try = func(context.Context) error { return err }
		}
		r.add(c, try)
	}
	select {
	case r.reconfigured <- struct{}{}:
	default:
	}
}

func (r *Runner) add(c Config, try probe) {
	r.checks = append(r.checks, &check{c.withDefaults(), try, Result{Name: c.Name, GatesReady: c.GatesReady, Pending: true}})
}

// Run tries the checks until ctx ends, and then ends those that are running. It logs to the logger in ctx.
func (r *Runner) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	running := map[*check]context.CancelFunc{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.reconfigured:
		}
		r.mu.Lock()
		wanted := r.checks
		r.mu.Unlock()
		for c, stop := range running {
			if !slices.Contains(wanted, c) {
				stop()
				delete(running, c)
			}
		}
		for _, c := range wanted {
			if running[c] == nil {
				ctx, stop := context.WithCancel(ctx)
				running[c] = stop
				wg.Go(func() { r.watch(ctx, c) })
			}
		}
	}
}

// Results returns the latest outcome of every check, in the order of the config.
func (r *Runner) Results() (results []Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.checks {
		results = append(results, c.result)
	}
	return results
}

// RuntimeVersion returns the container runtime's last answer, such as containerd://1.7.2.
func (r *Runner) RuntimeVersion() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runtimeVersion
}

func (r *Runner) watch(ctx context.Context, c *check) {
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
		r.record(ctx, c, err, failures >= c.FailureThreshold || !isClosed(ended))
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
func (c *check) attempt(ctx context.Context) (ended <-chan struct{}, err error) {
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
			return done, safeErrorf("no answer within %s, and it cannot be stopped", c.Timeout)
		}
	}
	if deadline, _ := ctx.Deadline(); result != nil && !time.Now().Before(deadline) {
		return done, safeErrorf("no answer within %s", c.Timeout)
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
func (r *Runner) record(ctx context.Context, c *check, err error, decisive bool) {
	public := err
	if err != nil && !c.PublishOutput {
		public = redactedError{err}
	}
	r.mu.Lock()
	before := c.result
	if err == nil || decisive || before.Pending {
		c.result.Pending, c.result.Err = false, public
	}
	changed := before.Pending || (before.Err == nil) != (c.result.Err == nil)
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
