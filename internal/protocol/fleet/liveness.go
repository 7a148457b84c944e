package fleet

import (
	"cmp"
	"time"

	"github.com/outvane/outvane/topics"
)

// Liveness says whether a device is there, and if not, why.
type Liveness int

// The values of Liveness.
const (
	Pending     Liveness = iota // expected, and not yet heard or overdue
	Live                        // heard lately
	Stopped                     // its agent said goodbye
	Lost                        // its connection broke, or it fell silent
	Unreachable                 // the bridge itself has long been unable to judge
)

// Stale reports whether what the device said of "now" has stopped counting.
func (l Liveness) Stale() bool { return l > Live }

const (
	// willGrace lets a device whose connection broke come straight back.
	willGrace = 3 * time.Second
	// reconnectGrace is for devices to find a broker that has just come back.
	reconnectGrace = 5 * time.Second
	// minPatience keeps a hiccup from looking like death where the heartbeat is very short.
	minPatience = 3 * time.Second
	// slowHeartbeat is the period past which a new bridge asks rather than waits.
	slowHeartbeat = 15 * time.Second
)

// pulse is the evidence for a device's liveness.
type pulse struct {
	expected     time.Time // when the cluster first named it
	recalled     time.Time // when an earlier bridge last had evidence
	connectionID string
	will         time.Time // when the broker said that the connection broke
	stoppedRun   string    // the run that said goodbye
	asked        bool
}

func (d *device) patience() time.Duration { return max(3*d.heartbeat, minPatience) }

// heard notes a live message. RunID is empty for the kinds that carry none.
func (f *Fleet) heard(d *device, runID string, now time.Time) {
	// MQTT orders each topic alone, so a run's last words can follow its goodbye.
	if d.stoppedRun != "" && (runID == "" || runID == d.stoppedRun) {
		return
	}
	d.LastSeen, d.will, d.stoppedRun = now, time.Time{}, ""
	delete(f.goodbyes, d.Name)
	f.setLiveness(d, Live)
}

func (f *Fleet) presence(d *device, p topics.Presence, now time.Time) {
	switch {
	case p.Online:
		f.runConnected(d, p.RunID, now)
		d.connectionID, d.stoppedRun = p.ConnectionID, ""
		d.askAgain, d.sendAgain = backoff{}, backoff{}
		f.heard(d, p.RunID, now)
	case d.agents.sampled.Superseded(p.RunID): // the next run's sample has overtaken it
	case p.Reason == topics.Stopped:
		f.endTakeover(d)
		d.LastSeen, d.stoppedRun = now, p.RunID
		f.setLiveness(d, Stopped)
	case d.connectionID == "" || d.connectionID == p.ConnectionID:
		d.will = now
		f.judgeBy(now)
	}
}

// judgeAll holds up the acks for as long as it takes, so it waits until something is due.
func (f *Fleet) judgeAll(asOf time.Time) {
	if asOf.Before(f.due) {
		return
	}
	f.due, f.path.overdue = asOf.Add(time.Minute), time.Time{}
	for _, d := range f.devices {
		f.judge(d, asOf)
		if due := d.LastSeen.Add(d.patience()); d.Liveness == Live && due.Before(cmp.Or(f.path.overdue, asOf)) {
			f.path.overdue = due
		}
		switch {
		case d.Liveness == Live && d.will.IsZero() && d.reports.settled && !d.Duplicate:
			f.judgeBy(d.LastSeen.Add(d.patience()))
		case d.Liveness != Stopped && d.Liveness != Lost || d.Duplicate:
			f.judgeBy(asOf)
		}
	}
}

func (f *Fleet) judgeBy(moment time.Time) {
	if moment.Before(f.due) {
		f.due = moment
	}
}

// judge looks at a device as of a moment up to which the bridge has heard all.
func (f *Fleet) judge(d *device, asOf time.Time) {
	f.judgeDuplicate(d, asOf)
	if d.Liveness == Stopped || d.Liveness == Lost {
		return
	}
	if d.Liveness == Pending && d.heartbeat > slowHeartbeat && !d.asked {
		d.asked = true
		f.send(d.Name, topics.KindResync, encode(topics.Resync{State: true, Reports: true}))
	}
	f.ageReports(d, asOf)

	graceOver := asOf.Sub(f.path.since) > d.patience()+reconnectGrace && asOf.Sub(d.expected) > d.patience()+reconnectGrace
	// One that has spoken since the path came back needs no grace.
	silent := asOf.Sub(d.LastSeen) > d.patience() && (graceOver || d.LastSeen.After(f.path.since))
	broke := d.will.After(f.path.since) && asOf.Sub(d.will) > willGrace
	switch {
	case silent && f.goodbyes[d.Name]:
		f.setLiveness(d, Stopped)
	case silent || broke:
		f.o.Metrics.DevicesLost.Inc()
		f.setLiveness(d, Lost)
	default:
		f.judgeOverdue(d, asOf)
		f.judgeRecalled(d, asOf)
	}
}

func (f *Fleet) setLiveness(d *device, liveness Liveness) {
	if d.Liveness == liveness {
		return
	}
	if liveness.Stale() {
		d.Sample, d.reports.announced, d.reports.complete, d.reports.settled = nil, nil, false, true
	} else {
		d.reports.settled, d.reports.awaited = d.reports.settled || d.Liveness.Stale(), d.LastSeen
	}
	d.Liveness = liveness
	f.deviceChanged(d)
	f.reportsChanged(d)
}
