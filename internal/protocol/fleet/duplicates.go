package fleet

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/runs"
	"github.com/outvane/outvane/topics"
)

// DuplicateMessage tells a person what to do about two agents with one name.
const DuplicateMessage = "Two agents use this name, so nothing that either says is used, and both keep their records. Give one another name."

// agents is what tells one agent from two. MQTT orders each topic alone, so each has its own order of runs.
type agents struct {
	connected, sampled      runs.Order
	seq                     uint64 // the newest sample of the current run
	sampledSince, lastClash time.Time
}

// A takeover is a new run that connects while the old one seems alive. That is a restart
// after a crash, or a second agent, in which case the first comes straight back.
// Until that is clear, the messages wait. The device's allowance bounds them.
type takeover struct {
	began time.Time
	held  []heldMessage
}

type heldMessage struct {
	topic   topics.Topic
	payload []byte
	at      time.Time
}

func (f *Fleet) runConnected(d *device, runID string, now time.Time) {
	a := &d.agents
	// A run that connected before this bridge did is known from its samples, unless they only overtook its presence.
	if len(a.connected) == 0 && len(a.sampled) > 0 && now.Sub(a.sampledSince) > willGrace {
		a.connected.Note(a.sampled.Current())
	}
	previous := a.connected.Current()
	switch returned := a.connected.Note(runID); {
	case returned:
		f.clash(d, now)
	case runID != previous && previous != "" && d.Liveness == Live && !d.Duplicate:
		f.endTakeover(d)
		f.takeovers[d.Name] = &takeover{began: now}
	}
}

// runSampled reports whether a sample is the newest.
func (f *Fleet) runSampled(d *device, s topics.Stamp, now time.Time) bool {
	a := &d.agents
	if s.RunID != a.sampled.Current() {
		a.sampledSince = now
	} else if s.Seq <= a.seq {
		return false
	}
	if a.seq = s.Seq; a.sampled.Note(s.RunID) {
		f.clash(d, now)
	}
	return true
}

// endTakeover accepts the new run.
func (f *Fleet) endTakeover(d *device) {
	t := f.takeovers[d.Name]
	if t == nil {
		return
	}
	delete(f.takeovers, d.Name)
	will := d.will
	for _, m := range t.held {
		if reason, err := f.dispatch(d, m.topic, m.payload, m.at); err != nil {
			f.o.Metrics.Refuse(reason, m.topic.String(), err)
		}
	}
	if !will.Before(d.LastSeen) {
		d.will = will
	}
}

// clash drops what is held: records stay on their device until they are acked, and digests heal the rest.
func (f *Fleet) clash(d *device, now time.Time) {
	delete(f.takeovers, d.Name)
	d.agents.lastClash, d.confirmed = now, now
	if d.Duplicate {
		return
	}
	d.Duplicate, d.Sample, d.Buffer = true, nil, topics.Accounts{}
	d.reports.announced, d.reports.complete, d.reports.settled = nil, false, true
	f.deviceChanged(d)
	f.reportsChanged(d)
}

// judgeDuplicate forgets the state once one agent is left, since it may be the other's.
func (f *Fleet) judgeDuplicate(d *device, asOf time.Time) {
	if !d.Duplicate || asOf.Sub(later(d.agents.lastClash, f.path.since)) <= runs.AloneAfter(d.heartbeat) {
		return
	}
	d.Duplicate, d.State, d.stateDigest, d.askAgain = false, nil, 0, backoff{}
	f.send(d.Name, topics.KindResync, encode(topics.Resync{State: true, Reports: true}))
	f.deviceChanged(d)
}

// ignoresAsDuplicate leaves what shows which agents are there, and a first state, without which there is no EdgeDevice to warn on.
func (d *device) ignoresAsDuplicate(kind topics.Kind) bool {
	switch kind {
	case topics.KindPresence, topics.KindSample, topics.KindEvent:
		return false
	case topics.KindState:
		return d.State != nil || d.Expected
	}
	return true
}

// putOff tells the agents that share a name to keep their records. Without a stamp, it answers a batch.
func (f *Fleet) putOff(d *device, stamp *topics.Stamp, now time.Time) {
	ack := topics.Ack{Time: now.UTC().Truncate(time.Millisecond), Reason: DuplicateMessage, RetryAfterSeconds: 10}
	if stamp != nil {
		ack.Retry = topics.AppendRange(nil, stamp.RunID, stamp.Seq)
	}
	f.send(d.Name, topics.KindAck, encode(ack))
}
