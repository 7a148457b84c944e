package liveness

import (
	"slices"
	"time"

	"github.com/outvane/outvane/internal/times"
	"github.com/outvane/outvane/topics"
)

// runs detects two agents with one name. One agent's runs follow each other on any one topic, so a return to an
// earlier run means two agents. MQTT keeps order only within a topic, so presences and samples each have a runOrder.
type runs struct {
	connected, sampled            runOrder
	seq                           uint64 // the newest sample of the current run
	sampledSince, lastDuplicateAt time.Time
}

// RunChange says how the run that connects relates to the one before it.
type RunChange int

// The values of RunChange.
const (
	SameRun    RunChange = iota // the same run, or the first that is seen
	NewRun                      // a restart, or a second agent that has yet to show as one
	EarlierRun                  // a second agent: the device is now a duplicate
)

func (t *Tracker) runConnected(runID string, now time.Time) RunChange {
	r := &t.runs
	// A run that connected before the subscriber did is known from its samples, unless they only overtook its presence.
	if len(r.connected) == 0 && len(r.sampled) > 0 && now.Sub(r.sampledSince) > WillGrace {
		r.connected.note(r.sampled.current())
	}
	previous := r.connected.current()
	switch {
	case r.connected.note(runID):
		t.MarkDuplicate(now)
		return EarlierRun
	case runID != previous && previous != "":
		return NewRun
	}
	return SameRun
}

// Sampled notes a live sample's place among the others. It reports whether the sample
// is the newest, and whether it is of an earlier run, which makes the device a duplicate.
func (t *Tracker) Sampled(s topics.Stamp, now time.Time) (newest, earlierRun bool) {
	r := &t.runs
	if s.RunID != r.sampled.current() {
		r.sampledSince = now
	} else if s.Seq <= r.seq {
		return false, false
	}
	r.seq, t.delay = s.Seq, s.Delay()
	if earlierRun = r.sampled.note(s.RunID); earlierRun {
		t.MarkDuplicate(now)
	}
	return true, earlierRun
}

// MarkDuplicate notes evidence of two agents.
func (t *Tracker) MarkDuplicate(now time.Time) { t.Duplicate, t.runs.lastDuplicateAt = true, now }

// EndDuplicate clears Duplicate once there has been no evidence of two agents for a while, and reports whether it did. The
// wait outlasts the longest backoff of an agent that was thrown off the broker.
func (t *Tracker) EndDuplicate(s Subscription, now time.Time) bool {
	if !t.Duplicate || now.Sub(times.Later(t.runs.lastDuplicateAt, s.Since)) <= max(9*t.HeartbeatPeriod, time.Minute) {
		return false
	}
	t.Duplicate = false
	return true
}

const keptRuns = 8

// runOrder is the latest run ids on one topic, with the current one last.
type runOrder []string

func (o runOrder) current() string {
	if len(o) == 0 {
		return ""
	}
	return o[len(o)-1]
}

// superseded reports whether another run has followed this one.
func (o runOrder) superseded(runID string) bool {
	return runID != o.current() && slices.Contains(o, runID)
}

// note makes a run the current one, and reports whether it had been superseded.
func (o *runOrder) note(runID string) (returned bool) {
	if runID == o.current() {
		return false
	}
	returned = o.superseded(runID)
	others := slices.DeleteFunc(*o, func(id string) bool { return id == runID })
	*o = append(others[max(0, len(others)+1-keptRuns):], runID)
	return returned
}
