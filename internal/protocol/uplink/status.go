package uplink

import (
	"cmp"
	"errors"
	"fmt"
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
	Fleet        string              `json:"fleet"`
	Device       string              `json:"device"`
	RunID        string              `json:"runId"`
	AgentVersion string              `json:"agentVersion"`
	Link         LinkStatus          `json:"link"`
	Buffer       topics.BufferCounts `json:"buffer"`
	BufferError  string              `json:"bufferError,omitempty"`
	Conditions   []topics.Condition  `json:"conditions"`
	Reports      []ReportStatus      `json:"reports"`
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
	// RoundTripSeconds is how long an acknowledgement takes of late.
	RoundTripSeconds float64 `json:"roundTripSeconds,omitempty"`
	// BitsPerSecond is the rate at which the link has carried the device's messages. Unless it was Full then, it may carry more.
	BitsPerSecond int64 `json:"bitsPerSecond,omitempty"`
	Full          bool  `json:"full,omitempty"`
	// PacketLimit is there once messages of some size have twice not got through.
	PacketLimit *PacketLimit `json:"packetLimit,omitempty"`
	// KeepAliveSeconds is the period of the pings that keep the connection open, if it needs any.
	KeepAliveSeconds float64 `json:"keepAliveSeconds,omitempty"`
	// Error says why the device is not connected, or why its records are not stored.
	Error string `json:"error,omitempty"`
}

// PacketLimit says between which sizes of a payload the broker's limit lies.
type PacketLimit struct {
	CarriedBytes int `json:"carriedBytes"`
	RefusedBytes int `json:"refusedBytes"`
	// HangsUp is false if the broker confirms such a message, and the bridge does not get it.
	HangsUp bool `json:"hangsUp"`
}

// String leaves out the size that is carried, which changes often.
func (l *PacketLimit) String() string {
	switch {
	case l == nil:
		return "no packet limit is known"
	case l.HangsUp:
		return fmt.Sprintf("the broker hangs up on a message of %d bytes", l.RefusedBytes)
	}
	return fmt.Sprintf("the broker does not pass on a message of %d bytes", l.RefusedBytes)
}

// Figures spells what has been measured of the link, for people.
func (s LinkStatus) Figures() string {
	if s.RoundTripSeconds == 0 {
		return "the link is not measured yet"
	}
	text := "round trip " + roundDuration(time.Duration(s.RoundTripSeconds*float64(time.Second))).String()
	if kbits := float64(s.BitsPerSecond) / 1000; s.Full {
		text += fmt.Sprintf(", rate %.1f kbit/s", kbits)
	} else if kbits > 0 {
		text += fmt.Sprintf(", rate at least %.1f kbit/s", kbits)
	}
	if s.PacketLimit != nil {
		text += ", " + s.PacketLimit.String()
	}
	return text
}

func roundDuration(d time.Duration) time.Duration {
	if d > time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return max(d.Round(time.Millisecond), time.Millisecond)
}

func (u *Uplink) packetLimit() *PacketLimit {
	limit, hangsUp := &u.link.disconnectLimit, true
	if dropped := u.link.dropLimit.Refused(); dropped > 0 && (limit.Refused() == 0 || dropped < limit.Refused()) {
		limit, hangsUp = &u.link.dropLimit, false
	}
	if limit.Refused() == 0 {
		return nil
	}
	return &PacketLimit{CarriedBytes: limit.LargestCarried(), RefusedBytes: limit.Refused(), HangsUp: hangsUp}
}

func (u *Uplink) linkStatus() LinkStatus {
	rate, full := u.link.Rate()
	s := LinkStatus{
		Connected: u.conn.out != nil, Answered: u.live.answered, LastAckTime: u.live.lastAck, Error: u.live.problem,
		BytesToday: u.bytesToday(), DailyBytes: u.opts.DailyBytes, HistoryHeld: u.budget.held,
		RoundTripSeconds: u.link.RoundTrip().Round(time.Microsecond).Seconds(), BitsPerSecond: int64(8 * rate), Full: full,
		PacketLimit: u.packetLimit(), KeepAliveSeconds: u.keepAlive().Seconds(),
	}
	if u.conn.err != nil {
		s.Error = u.conn.err.Error()
	}
	return s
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
		Fleet: u.opts.Fleet, Device: u.opts.Device, RunID: u.runID, AgentVersion: u.state.AgentVersion,
		Link:   u.linkStatus(),
		Buffer: u.buffer.Counts(), Conditions: u.state.Conditions, Reports: []ReportStatus{},
	}
	if err := u.health().DiskError; err != nil {
		s.BufferError = err.Error()
	}
	for _, r := range u.sortedReports() {
		left := u.remainingTTL(r)
		s.Reports = append(s.Reports, ReportStatus{Object: r.Object, Source: r.Source, Assigned: u.isAssigned(r), Expired: left != nil && *left == 0})
	}
	return s
}
