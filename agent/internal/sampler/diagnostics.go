package sampler

import (
	"context"
	"maps"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

const (
	// Diagnostics cost a device that is in trouble more work, and bytes on its link.
	diagnosticsPerHour = 6
	diagnosticsTimeout = 3 * time.Second
)

// processOrder says which processes are to blame for each pressure. None can be blamed for a full disk.
var processOrder = map[string]hw.Order{topics.MemoryPressure: hw.ByMemory, topics.PIDPressure: hw.ByThreads, topics.ThermalPressure: hw.ByCPU}

// diagnostics tell why a fault came about, such as the top processes at the time.
type diagnostics struct {
	// processes are by condition type. The map is replaced and never changed, since the state shares it.
	processes map[string][]topics.Process
	// gathered holds the times of the last hour, for each sort of diagnostics.
	gathered map[string][]time.Time
}

func (e *diagnostics) allow(sort string, now time.Time) bool {
	recent := slices.DeleteFunc(e.gathered[sort], func(at time.Time) bool { return now.Sub(at) >= time.Hour })
	allowed := len(recent) < diagnosticsPerHour
	if allowed {
		recent = append(recent, now)
	}
	if e.gathered == nil {
		e.gathered = map[string][]time.Time{}
	}
	e.gathered[sort] = recent
	return allowed
}

type topFunc func(ctx context.Context, by hw.Order, limit int) []hw.Process

// update takes the top processes for each pressure that has turned true, and forgets them at its next change.
func (e *diagnostics) update(ctx context.Context, changed []topics.Condition, top topFunc) {
	for _, c := range changed {
		order, pressure := processOrder[c.Type]
		if !pressure {
			continue
		}
		next := map[string][]topics.Process{}
		maps.Copy(next, e.processes)
		delete(next, c.Type)
		if c.Status && !c.Unknown && e.allow(c.Type, time.Now()) {
			if found := topProcesses(ctx, top, order); len(found) > 0 {
				next[c.Type] = found
			}
		}
		e.processes = next
	}
}

func topProcesses(ctx context.Context, top topFunc, by hw.Order) (processes []topics.Process) {
	ctx, cancel := context.WithTimeout(ctx, diagnosticsTimeout)
	defer cancel()
	for _, p := range top(ctx, by, topics.MaxProcesses) {
		processes = append(processes, topics.Process{
			Name: input.Line(p.Name, 64), Count: p.Count, Threads: p.Threads, MemoryBytes: p.MemoryBytes,
			CPUPercent: min(100, math.Round(10*p.CPUPercent/float64(runtime.NumCPU()))/10),
		})
	}
	return processes
}

// attachLogs gives the events of failed units their last lines.
func (s *Sampler) attachLogs(ctx context.Context, events []topics.Event) {
	deadline := time.Now().Add(diagnosticsTimeout)
	for i, e := range events {
		if e.Type != topics.WorkloadFailed || e.Workload.Kind != topics.UnitWorkload || !s.diagnostics.allow("log", time.Now()) {
			continue
		}
		ctx, cancel := context.WithDeadline(ctx, deadline)
		lines, err := workloads.LastLogLines(ctx, e.Workload.Name)
		cancel()
		if events[i].Log = lines; err != nil {
			s.Log.Warn().Err(err).Str("unit", e.Workload.Name).Msg("the unit's log cannot be read: is the agent in the group systemd-journal?")
		}
	}
}
