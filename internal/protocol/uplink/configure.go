package uplink

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// This file lets settings change during a run, and tells whether they work.

func (o *Options) setLimits(from Options) {
	o.MaxMessageBytes = cmp.Or(from.MaxMessageBytes, topics.MaxMessageBytes)
	o.MaxReportBytes = cmp.Or(from.MaxReportBytes, topics.MaxReportBytes)
	o.MaxReports = cmp.Or(from.MaxReports, topics.MaxReports)
}

// Configure takes the intervals, the budget and the limits of o, and the size of the
// buffer. The bridge learns of a new heartbeat from the next [Uplink.SetState].
func (u *Uplink) Configure(o Options, buffer store.Options) {
	u.mu.Lock()
	defer u.mu.Unlock()
	old := u.opts
	u.opts.Interval, u.opts.SendInterval, u.opts.CommitInterval, u.opts.DailyBytes = o.Interval, o.SendInterval, o.CommitInterval, o.DailyBytes
	u.opts.WholeHeartbeats = o.WholeHeartbeats
	u.opts.setLimits(o)
	u.link.Heartbeat, u.disk.resize = u.opts.HeartbeatPeriod(), buffer.MaxBytes
	if u.opts.DailyBytes != old.DailyBytes {
		u.budget.held, u.budget.overspent = false, false
	}
	if u.opts.MaxMessageBytes > old.MaxMessageBytes {
		u.assignments.refused = nil
	}
	if u.opts.HeartbeatPeriod() != old.HeartbeatPeriod() {
		u.live.nextSampleAt = 0
	}
	u.opts.Wake()
}

// WantLiveSample has a sample made and sent now, whatever the send interval.
func (u *Uplink) WantLiveSample() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.wantLiveSample()
}

// Progress says how far a bridge has stored the samples of one run. The broker's PUBACKs never count.
type Progress struct {
	RunID string
	// Made is the number of the last record. If Acked passes it, a later sample has been sent and acked.
	Made, Acked uint64
	// Connection is the one on which Acked last rose.
	Connection string
	RoundTrip  time.Duration
}

// Progress returns the progress so far.
func (u *Uplink) Progress() Progress {
	u.mu.Lock()
	defer u.mu.Unlock()
	return Progress{RunID: u.runID, Made: u.seq, Acked: u.live.ackedSeq, Connection: u.live.ackedOn, RoundTrip: u.link.RoundTrip()}
}

func (u *Uplink) noteProgress(ack topics.Ack) {
	before := u.live.ackedSeq
	for _, ranges := range [][]topics.Range{ack.Stored, ack.Partial} {
		for _, r := range ranges {
			if r.RunID == u.runID {
				u.live.ackedSeq = max(u.live.ackedSeq, min(r.Last, u.live.lastSentSampleSeq))
			}
		}
	}
	if u.live.ackedSeq > before {
		if u.live.ackedOn = u.conn.id; u.opts.Progressed != nil {
			u.opts.Progressed()
		}
	}
}

// ErrReserved means that a program has tried to report on an EdgeConfig, or to withdraw such a report.
var ErrReserved = errors.New("kind: only the agent reports on an EdgeConfig")

// durablyFor is [Uplink.durably] for a program's request about an object.
func (u *Uplink) durablyFor(object topics.ObjectRef, change func() (commitNumber, error)) error {
	if object.Kind == kinds.EdgeConfigName {
		return ErrReserved
	}
	return u.durably(change)
}

// ReportConfigs replaces the agent's own reports about EdgeConfigs, and does not wait for the disk.
func (u *Uplink) ReportConfigs(all []topics.Report) (err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer u.opts.Wake()
	for _, old := range u.latestReports() {
		if old.Object.Kind == kinds.EdgeConfigName && !slices.ContainsFunc(all, func(r topics.Report) bool { return r.Key() == old.Key() }) {
			u.evict(*old)
		}
	}
	for _, r := range all {
		next := u.newReport(r.Object, r.Source)
		next.UID = r.UID
		err = cmp.Or(err, u.editReport(next, func(topics.ReportBody) topics.ReportBody { return r.ReportBody }, nil))
	}
	return err
}
