// Package runs notices two agents with one name. One agent's runs follow each
// other on any one topic, so a return to an earlier run takes two.
package runs

import (
	"slices"
	"time"
)

const remembered = 8

// Order is the latest run ids on one topic, with the current one last.
type Order []string

// Current returns the latest run, or "".
func (o Order) Current() string {
	if len(o) == 0 {
		return ""
	}
	return o[len(o)-1]
}

// Superseded reports whether another run has followed this one.
func (o Order) Superseded(runID string) bool {
	return runID != o.Current() && slices.Contains(o, runID)
}

// Note makes a run the current one, and reports whether it has returned.
func (o *Order) Note(runID string) (returned bool) {
	if runID == o.Current() {
		return false
	}
	returned = o.Superseded(runID)
	others := slices.DeleteFunc(*o, func(id string) bool { return id == runID })
	*o = append(others[max(0, len(others)+1-remembered):], runID)
	return returned
}

// AloneAfter is how long no run must return before one agent is taken to be left.
// It outlasts the longest wait of an agent that was thrown off the broker.
func AloneAfter(heartbeat time.Duration) time.Duration { return max(9*heartbeat, time.Minute) }
