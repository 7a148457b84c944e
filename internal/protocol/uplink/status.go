package uplink

import (
	"cmp"
	"errors"
	"time"

	"github.com/outvane/outvane/topics"
)

// The errors of a local program's request.
var (
	ErrTooMany  = errors.New("too many")
	ErrTooLarge = errors.New("too large")
	// ErrNotDurable means that the request took effect, but would not outlive a restart.
	ErrNotDurable = errors.New("held in memory only")
)

// Status is what the agent tells local programs about itself.
type Status struct {
	Fleet        string             `json:"fleet"`
	Device       string             `json:"device"`
	RunID        string             `json:"runId"`
	AgentVersion string             `json:"agentVersion"`
	Link         LinkStatus         `json:"link"`
	Buffer       topics.Accounts    `json:"buffer"`
	BufferError  string             `json:"bufferError,omitempty"`
	Conditions   []topics.Condition `json:"conditions"`
	Reports      []ReportStatus     `json:"reports"`
	// Goroutines is for the process to fill in. It shows a leak, as from hardware that never answers.
	Goroutines int `json:"goroutines"`
}

// LinkStatus says how far records get.
type LinkStatus struct {
	Connected bool `json:"connected"`
	// Answered is true while acks come back on this connection.
	Answered    bool      `json:"answered"`
	LastAckTime time.Time `json:"lastAckTime,omitzero"`
	// BytesToday is the traffic since midnight UTC, and DailyBytes its budget, if there is one.
	BytesToday int64 `json:"bytesToday"`
	DailyBytes int64 `json:"dailyBytes,omitempty"`
	// HistoryHeld is true while the backlog waits for room in the budget.
	HistoryHeld bool `json:"historyHeld,omitempty"`
	// Error says why the device is not connected, or why its records are not stored.
	Error string `json:"error,omitempty"`
}

// ReportStatus describes one report that the device holds.
type ReportStatus struct {
	Object topics.ObjectRef `json:"object"`
	Source string           `json:"source"`
	// Assigned is false for a report that changes nothing in the cluster.
	Assigned bool `json:"assigned"`
	Expired  bool `json:"expired,omitempty"`
}

// HistoryRefusal returns the receiver's words while the device keeps records that it has refused.
func (u *Uplink) HistoryRefusal() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return cmp.Or(u.backlog.refused.Everything, u.backlog.refused.Reason)
}

// Status returns the present status.
func (u *Uplink) Status() Status {
	u.mu.Lock()
	defer u.mu.Unlock()
	s := Status{
		Fleet: u.o.Fleet, Device: u.o.Device, RunID: u.runID, AgentVersion: u.state.AgentVersion,
		Link:   LinkStatus{Connected: u.conn.out != nil, Answered: u.live.answered, LastAckTime: u.live.lastAck, Error: u.live.trouble},
		Buffer: u.store.Accounts(), Conditions: u.state.Conditions, Reports: []ReportStatus{},
	}
	s.Link.BytesToday, s.Link.DailyBytes, s.Link.HistoryHeld = u.bytesToday(), u.o.DailyBytes, u.budget.held
	if u.conn.err != nil {
		s.Link.Error = u.conn.err.Error()
	}
	if err := u.health().DiskError; err != nil {
		s.BufferError = err.Error()
	}
	for _, r := range u.sortedReports() {
		left := u.remaining(r)
		s.Reports = append(s.Reports, ReportStatus{Object: r.Object, Source: r.Source, Assigned: u.isAssigned(r), Expired: left != nil && *left == 0})
	}
	return s
}
