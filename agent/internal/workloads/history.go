package workloads

import (
	"slices"
	"time"

	"github.com/outvane/outvane/agent/internal/workloads/source"
	"github.com/outvane/outvane/topics"
)

// keepEnded is how long the device's state lists a fault that has ended.
const keepEnded = 30 * 24 * time.Hour

// history holds the ongoing faults, and the latest that have ended, oldest first.
type history struct {
	faults []*fault
	events []topics.Event
}

type fault struct {
	topics.WorkloadFault
	// published is the copy in the device's state. It lags behind, since each change is sent, and written to flash.
	published   topics.WorkloadFault
	publishedAt time.Time
	// relapsed is true if it had ended, and came back within loopGap.
	relapsed bool
	// restored is true if it is from an earlier run, whose clock may have been set differently.
	restored bool
}

func (f *fault) ongoing() bool { return f != nil && f.Ended.IsZero() }

func (f *fault) copyStreak(s *streak, crash *source.Exit) {
	f.Since, f.Restarts, f.LastRestart = s.since, s.restarts, s.lastRestart
	if crash != nil {
		f.ExitCode, f.Cause = &crash.Code, crash.Cause
	}
}

func (f *fault) publish(now time.Time) {
	f.published, f.publishedAt = f.WorkloadFault, now
	for _, t := range []*time.Time{&f.published.Since, &f.published.LastRestart, &f.published.Ended} {
		*t = t.Truncate(time.Second).UTC()
	}
}

func (h *history) restore(faults []topics.WorkloadFault, now time.Time) {
	var restored []*fault
	for _, stored := range faults {
		if !stored.Ended.IsZero() || h.find(stored.Kind, stored.Name) == nil {
			restored = append(restored, &fault{WorkloadFault: stored, published: stored, publishedAt: now, restored: true})
		}
	}
	h.faults = append(restored, h.faults...)
}

// find returns a workload's ongoing fault, or nil.
func (h *history) find(kind topics.WorkloadKind, name string) *fault {
	if i := slices.IndexFunc(h.faults, func(f *fault) bool { return f.ongoing() && f.Kind == kind && f.Name == name }); i >= 0 {
		return h.faults[i]
	}
	return nil
}

// record notes that a workload is at fault.
func (h *history) record(t *tracked, state string, now time.Time) {
	f := t.streak.fault
	began := !f.ongoing()
	if f == nil {
		f = &fault{WorkloadFault: topics.WorkloadFault{Kind: t.kind, Name: t.reading.Name}}
		t.streak.fault = f
	} else if began {
		f.relapsed, f.Ended, f.EndState = true, time.Time{}, ""
	}
	if !slices.Contains(h.faults, f) {
		h.faults = append(h.faults, f)
	}
	changed := f.State != state
	f.State = state
	f.copyStreak(&t.streak, t.lastCrash)
	if began || changed {
		f.publish(now)
	}
	if began {
		h.addEvent(topics.WorkloadFailed, f)
	}
}

func (h *history) end(f *fault, now time.Time, state string) {
	f.Ended, f.EndState = now, state
	f.publish(now)
	h.addEvent(topics.WorkloadFaultEnded, f)
}

// endUnless ends the faults of the workloads that are no longer listed, in the state that listed gives.
func (h *history) endUnless(kind topics.WorkloadKind, now time.Time, listed func(name string) (ok bool, endState string)) {
	for _, f := range h.faults {
		if f.ongoing() && f.Kind == kind {
			if ok, state := listed(f.Name); !ok {
				h.end(f, now, state)
			}
		}
	}
}

func (h *history) addEvent(what topics.EventType, f *fault) {
	h.events = append(h.events, topics.Event{Type: what, Message: f.published.Describe(time.UTC), Workload: new(f.published)})
}

func (h *history) ongoingFaults(kind topics.WorkloadKind) (faults []topics.WorkloadFault) {
	for _, f := range h.faults {
		if f.ongoing() && f.Kind == kind {
			faults = append(faults, f.published)
		}
	}
	return faults
}

// publish returns the faults for the state, and the events that are due. A growing count of restarts
// is brought up to date after a quarter of the fault's age, and at least once an hour.
func (h *history) publish(now time.Time) (faults []topics.WorkloadFault, events []topics.Event) {
	extra := len(h.faults) - topics.MaxWorkloadFaults
	h.faults = slices.DeleteFunc(h.faults, func(f *fault) bool {
		if f.ongoing() || extra <= 0 && now.Sub(f.Ended) < keepEnded {
			return false
		}
		extra--
		return true
	})
	for _, f := range h.faults[:min(len(h.faults), topics.MaxWorkloadFaults)] {
		if f.Restarts != f.published.Restarts && now.Sub(f.publishedAt) >= min(now.Sub(f.Since)/4, time.Hour) {
			f.publish(now)
		}
		faults = append(faults, f.published)
	}
	events, h.events = h.events, nil
	return faults, events
}

func (h *history) shift(step time.Duration) {
	for _, f := range h.faults {
		shift(step, &f.publishedAt)
		if !f.restored {
			shift(step, &f.Since, &f.LastRestart, &f.Ended)
			f.publish(f.publishedAt)
		}
	}
}
