package workloads

import (
	"math"
	"time"

	"github.com/outvane/outvane/agent/internal/workloads/source"
	"github.com/outvane/outvane/topics"
)

// A crash loop is loopRestarts restarts after a crash, each within loopGap of the one before.
// The gap is the kubelet's, and twice its longest back-off.
const (
	loopRestarts = 3
	loopGap      = 10 * time.Minute
)

// tracked is what is remembered of one workload between two lists.
type tracked struct {
	kind    topics.WorkloadKind
	reading topics.Container
	// readAt is zero until a list has given the workload's state, or shown that it did not exist.
	readAt   time.Time
	restarts source.Counter
	cpuTime  *time.Duration
	lastExit source.Exit
	// lastCrash is nil once the workload has run well since.
	lastCrash *source.Exit
	// endedCleanly is true from a clean exit until the restart that follows it, which is no sign of a crash.
	endedCleanly bool
	// restartIsDue is true if the last list came between a unit's crash and its restart.
	restartIsDue bool
	streak       streak
}

// A streak is crashes and failures that follow one another within loopGap.
type streak struct {
	restarts           int64
	since, lastRestart time.Time
	// lastSeen is the last restart or failure. quietSince is the last restart, or else the agent's start.
	lastSeen, quietSince time.Time
	longestGap           time.Duration
	// fault is the streak's record, once it is bad enough to have one.
	fault *fault
}

func (t *tracked) update(w source.Workload, now time.Time, h *history, clearAfter time.Duration) {
	if t.reading.Name == "" {
		t.resume(h.find(t.kind, w.Name), now)
	}
	if s := t.streak; !s.fault.ongoing() && !s.since.IsZero() && t.readAt.Sub(s.lastSeen) > loopGap {
		t.streak = streak{}
	}
	t.reading.Name, t.reading.Image, t.reading.State, t.reading.MemoryBytes = w.Name, w.Image, w.State, w.MemoryBytes
	t.measureCPU(w.CPUTime, now)
	crashes := t.takeExits(w.Exits)
	restarted := t.countRestarts(w, crashes, now)
	if len(crashes) > 0 {
		t.lastCrash = &crashes[len(crashes)-1]
	}
	t.updateFault(w, restarted, now, h, clearAfter)
	t.restartIsDue = t.kind == topics.UnitWorkload && w.State == topics.StateRestarting && !t.endedCleanly
	if t.readAt = now; w.State == topics.StateRunning && t.streak.since.IsZero() {
		t.lastCrash = nil
	}
}

// resume carries on with a fault that was ongoing when the agent stopped.
func (t *tracked) resume(f *fault, now time.Time) {
	if f == nil {
		return
	}
	t.streak = streak{restarts: f.Restarts, since: f.Since, lastRestart: f.LastRestart, lastSeen: now, quietSince: now, fault: f}
	t.streak.longestGap = f.LastRestart.Sub(f.Since) / time.Duration(max(1, f.Restarts-1))
}

func (t *tracked) measureCPU(used *time.Duration, now time.Time) {
	t.reading.CPUCores = nil
	if used != nil && t.cpuTime != nil && *used >= *t.cpuTime && now.After(t.readAt) {
		t.reading.CPUCores = new(math.Round(1000*float64(*used-*t.cpuTime)/float64(now.Sub(t.readAt))) / 1000)
	}
	t.cpuTime = used
}

// takeExits records the new exits, and returns those that were not clean.
func (t *tracked) takeExits(exits []source.Exit) (crashes []source.Exit) {
	for _, exit := range exits {
		if exit.Time.Equal(t.lastExit.Time) {
			continue
		}
		t.lastExit, t.reading.LastExitCode, t.reading.LastExitUnixSeconds = exit, &exit.Code, new(max(0, exit.Time.Unix()))
		t.reading.CPUCores = nil // the two counts are of different runs
		if exit.Cause == source.OOMKill {
			t.reading.OOMKills++
		}
		if !exit.Clean {
			crashes = append(crashes, exit)
		}
		t.endedCleanly = len(crashes) == 0
	}
	return crashes
}

// countRestarts adds the restarts that followed a crash to the streak, and reports whether there were any.
func (t *tracked) countRestarts(w source.Workload, crashes []source.Exit, now time.Time) bool {
	if w.Restarts == nil {
		return false
	}
	n, clean := t.restarts.Observe(*w.Restarts), t.endedCleanly
	t.reading.Restarts = new(t.restarts.Total)
	t.endedCleanly = clean && w.State != topics.StateRunning
	if clean && t.restartIsDue { // that restart came before the clean exit
		n, clean = min(n, 1), false
	}
	if n == 0 || clean || t.readAt.IsZero() {
		return false
	}
	// The restarts came since the last list. The crashes, where they are known, say when.
	first, last := t.readAt, now
	if len(crashes) > 0 {
		last = clampTime(t.readAt, crashes[len(crashes)-1].Time, now)
	}
	if int64(len(crashes)) >= n-1 && len(crashes) > 1 {
		first = clampTime(t.readAt, crashes[0].Time, last)
	} else if n == 1 {
		first = last
	}
	s, gap := &t.streak, last.Sub(first)/time.Duration(max(1, n-1))
	if !s.fault.ongoing() && (gap > loopGap || first.Sub(s.lastSeen) > loopGap) {
		*s = streak{}
		if gap > loopGap {
			n, first, gap = 1, last, 0
		}
	}
	if s.since.IsZero() {
		s.since = first
	} else if s.restarts > 0 {
		gap = max(gap, first.Sub(s.quietSince))
	}
	s.restarts, s.longestGap = s.restarts+n, max(s.longestGap, gap)
	s.lastRestart, s.lastSeen, s.quietSince = last, last, last
	return true
}

// updateFault begins, updates or ends the streak's fault.
func (t *tracked) updateFault(w source.Workload, restarted bool, now time.Time, h *history, clearAfter time.Duration) {
	s, failed := &t.streak, w.State == topics.StateFailed
	// The longest gap between its restarts sets how long the workload must run for the crash loop to be over.
	recent := s.restarts >= loopRestarts && now.Sub(s.quietSince) < max(clearAfter, min(2*s.longestGap, loopGap))
	// systemd says that a unit has failed, or is stopped, only when it will not restart it. A runtime says so between two runs too.
	final := t.kind == topics.UnitWorkload && (failed || w.State == topics.StateStopped) || w.State == topics.StateMissing
	switch {
	case failed && (final || !recent):
		t.fail(now)
		h.record(t, topics.StateFailed, now)
	case restarted && s.restarts >= loopRestarts:
		h.record(t, topics.StateCrashLooping, now)
	}
	f := s.fault
	if !f.ongoing() {
		return
	}
	f.copyStreak(s, t.lastCrash)
	waiting := w.State == topics.StateStarting || w.State == topics.StateRestarting && !t.endedCleanly
	looping := f.State == topics.StateCrashLooping && !final && (recent || waiting)
	flapping := f.relapsed && f.State == topics.StateFailed && w.State != topics.StateMissing && now.Sub(s.lastSeen) < loopGap
	if looping {
		t.reading.State = topics.StateCrashLooping
	} else if !failed && !waiting && !flapping {
		h.end(f, now, w.State)
		if final && f.State == topics.StateCrashLooping {
			t.streak = streak{}
		}
	}
}

func (t *tracked) fail(now time.Time) {
	s := &t.streak
	if s.since.IsZero() {
		s.since = now
		// The exit gives the time of the failure, unless a command other than the main one failed later.
		if crash := t.lastCrash; crash != nil && crash.Time.Before(now) && crash.Time.After(t.readAt) {
			s.since = crash.Time
		}
	}
	s.lastSeen = now
}

func clampTime(earliest, t, latest time.Time) time.Time {
	return earliest.Add(max(0, min(t.Sub(earliest), latest.Sub(earliest))))
}
