// Package workloads watches systemd's units and a runtime's containers, and keeps a record of those
// that fail or crash-loop. While the settings name none, it has no goroutine, timer or connection.
package workloads

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/workloads/source"
	"github.com/outvane/outvane/topics"
)

const maxPatterns = 64

// Config says what to watch.
type Config struct {
	Units, Containers []string
	// Runtime is the socket of the containers' runtime. Empty means the usual one.
	Runtime string
	// ClearAfter is the least time for which a crash loop must have stopped to be over.
	ClearAfter time.Duration
}

// Validate says what is wrong with the config.
func (c Config) Validate() error {
	if max(len(c.Units), len(c.Containers)) > maxPatterns {
		return fmt.Errorf("units and containers: each may have %d patterns", maxPatterns)
	}
	if err := source.Patterns(c.Units).Validate(); err != nil {
		return fmt.Errorf("units: %w", err)
	}
	if err := source.Patterns(c.Containers).Validate(); err != nil {
		return fmt.Errorf("containers: %w", err)
	}
	return nil
}

// Clock is the device's.
type Clock interface {
	Now() time.Time
	// Monotonic counts suspended time too.
	Monotonic() time.Duration
}

// Health is what is known of one kind of workload. The zero value means that none is watched.
type Health struct {
	Watched bool
	// Answered is true while the source answers. Only then does Faults hold every ongoing fault.
	Answered bool
	Faults   []topics.WorkloadFault
	// Failure says why the source has not answered for ClearAfter.
	Failure string
}

// Result is the outcome of [Watcher.Read].
type Result struct {
	Units, Containers Health
	// Faults are those for the device's state. Most samples leave them as they were.
	Faults []topics.WorkloadFault
	Events []topics.Event
}

// Watcher is not safe for concurrent use.
type Watcher struct {
	clock             Clock
	log               zerolog.Logger
	units, containers watch
	socket            string
	history           history
	// booted is when the device's clock last said that the device booted. It moves when the clock is set.
	booted time.Time
}

// New returns a watcher that has yet to ask anything.
func New(clock Clock, log zerolog.Logger) *Watcher {
	w := &Watcher{clock: clock, log: log}
	w.units.kind, w.containers.kind = topics.UnitWorkload, topics.ContainerWorkload
	return w
}

// Restore carries on from the faults of the agent's last run.
func (w *Watcher) Restore(faults []topics.WorkloadFault) { w.history.restore(faults, w.clock.Now()) }

// Read asks the sources, and adds their workloads to the readings. A source that takes
// over a second is not waited for: the next call has its answer.
func (w *Watcher) Read(ctx context.Context, c Config, readings *topics.Readings) (result Result) {
	if len(c.Units)+len(c.Containers)+len(w.history.faults) == 0 && w.units.source == nil && w.containers.source == nil {
		return result
	}
	w.followClock()
	w.configure(c)
	watches := []*watch{&w.units, &w.containers}
	for _, watch := range watches {
		w.receive(watch, c, nil)
		watch.startList(ctx, w.clock)
	}
	wait, cancel := context.WithTimeout(ctx, sampleWait)
	defer cancel()
	for _, watch := range watches {
		w.receive(watch, c, wait.Done())
	}

	now := w.clock.Now()
	result.Faults, result.Events = w.history.publish(now)
	result.Units, result.Containers = w.health(&w.units, c, now), w.health(&w.containers, c, now)
	w.units.addHealth(readings)
	w.containers.addHealth(readings)
	readings.Containers = w.containers.readings()
	for _, r := range w.units.readings() {
		readings.Units = append(readings.Units, topics.Unit{
			Name: r.Name, State: r.State, Restarts: r.Restarts, OOMKills: r.OOMKills,
			LastExitCode: r.LastExitCode, LastExitUnixSeconds: r.LastExitUnixSeconds, CPUCores: r.CPUCores, MemoryBytes: r.MemoryBytes,
		})
	}
	return result
}

// Close closes the connections to the sources.
func (w *Watcher) Close() {
	w.units.close()
	w.containers.close()
}

func (w *Watcher) configure(c Config) {
	if c.Runtime != w.socket {
		w.containers.close()
		w.socket = c.Runtime
	}
	w.units.configure(source.UnitPatterns(c.Units), func() lister { return &source.Systemd{} })
	w.containers.configure(c.Containers, func() lister {
		if c.Runtime == "" {
			return &source.DefaultRuntime{}
		}
		return &source.Runtime{Socket: strings.TrimPrefix(c.Runtime, "unix://")}
	})
	for _, watch := range []*watch{&w.units, &w.containers} {
		if watch.source == nil {
			w.history.endUnless(watch.kind, w.clock.Now(), func(string) (bool, string) { return false, "" })
		}
	}
}

func (w *Watcher) receive(watch *watch, c Config, timeout <-chan struct{}) {
	a, ok := watch.await(timeout)
	if !ok {
		return
	}
	if a.err != nil {
		if watch.failure == nil && !errors.Is(a.err, context.Canceled) {
			watch.failingSince = a.at
			w.log.Warn().Err(a.err).Msgf("the %ss cannot be listed", watch.kind)
		}
		watch.failure = a.err
		return
	}
	if watch.failure != nil {
		w.log.Info().Msgf("the %ss are listed again", watch.kind)
	}
	if len(a.workloads) > topics.MaxItems && len(watch.tracked) <= topics.MaxItems {
		w.log.Warn().Msgf("%d %ss match: all are watched, but a sample has only %d, and first those at fault", len(a.workloads), watch.kind, topics.MaxItems)
	}
	watch.update(a, &w.history, c.ClearAfter)
}

func (w *Watcher) health(watch *watch, c Config, now time.Time) Health {
	h := Health{Watched: watch.source != nil, Answered: watch.answered(), Faults: w.history.ongoingFaults(watch.kind)}
	if watch.failure != nil && now.Sub(watch.failingSince) >= c.ClearAfter {
		h.Failure = watch.failure.Error()
	}
	return h
}

// followClock moves this run's times when the clock is set, as it is once a device with no RTC gets its link back.
func (w *Watcher) followClock() {
	booted := w.clock.Now().Add(-w.clock.Monotonic())
	if step := booted.Sub(w.booted); !w.booted.IsZero() && step.Abs() > 2*time.Second {
		w.history.shift(step)
		w.units.shift(step)
		w.containers.shift(step)
	}
	w.booted = booted
}
