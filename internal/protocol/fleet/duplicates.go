package fleet

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

// DuplicateMessage tells a person what to do about two agents with one name.
const DuplicateMessage = "Two agents use this name, so nothing that either says is used, and both keep their records. Give one another name."

// A takeover is a new run that connects while the old one seems alive. That is a restart
// after a crash, or a second agent, in which case the first comes straight back.
// Until that is clear, the messages wait. The device's rate limit bounds them.
type takeover struct {
	began time.Time
	held  []heldMessage
}

type heldMessage struct {
	topic   topics.Topic
	payload []byte
	at      time.Time
}

func (f *Fleet) runConnected(d *device, p topics.Presence, now time.Time) {
	wasDuplicate := d.Duplicate
	switch run := d.Connected(p, now); {
	case run == liveness.EarlierRun:
		f.duplicateSeen(d, wasDuplicate, now)
	case run == liveness.NewRun && d.Liveness == Online && !d.Duplicate:
		f.endTakeover(d)
		f.takeovers[d.Name] = &takeover{began: now}
	}
}

// checkOrder reports whether a sample is the newest. One from an earlier run shows that two agents use this name.
func (f *Fleet) checkOrder(d *device, s topics.Stamp, now time.Time) bool {
	wasDuplicate := d.Duplicate
	newest, earlierRun := d.Sampled(s, now)
	if earlierRun {
		f.duplicateSeen(d, wasDuplicate, now)
	}
	return newest
}

// endTakeover accepts the new run.
func (f *Fleet) endTakeover(d *device) {
	t := f.takeovers[d.Name]
	if t == nil {
		return
	}
	delete(f.takeovers, d.Name)
	for _, m := range t.held {
		if reason, err := f.dispatch(d, m.topic, m.payload, m.at); err != nil {
			f.o.Metrics.Refuse(reason, m.topic.String(), err)
		}
	}
}

// duplicateSeen drops the held messages: records stay on their device until they are acked, and digests heal the rest.
func (f *Fleet) duplicateSeen(d *device, wasDuplicate bool, now time.Time) {
	delete(f.takeovers, d.Name)
	d.confirmed = now
	if wasDuplicate {
		return
	}
	d.Sample, d.Buffer = nil, topics.BufferCounts{}
	d.reports.announced, d.reports.complete, d.reports.settled = nil, false, true
	f.deviceChanged(d)
	f.reportsChanged(d)
}

// checkDuplicate forgets the state once one agent is left, since it may be the other's.
func (f *Fleet) checkDuplicate(d *device, asOf time.Time) {
	if !d.EndDuplicate(f.subscription(asOf), asOf) {
		return
	}
	d.State, d.stateDigest, d.askAgain = nil, 0, backoff{}
	f.resync(d, topics.Resync{State: true, Reports: true})
	f.deviceChanged(d)
}

// ignoresAsDuplicate reports whether a duplicate's message is dropped. Those that show which agents
// are there are kept, and so is a first state, without which there is no EdgeDevice to warn on.
func (d *device) ignoresAsDuplicate(kind topics.Kind) bool {
	switch kind {
	case topics.KindPresence, topics.KindSample, topics.KindEvent:
		return false
	case topics.KindState:
		return d.State != nil || d.Expected
	}
	return true
}

// askToRetry tells the agents that share a name to keep their records. Without a stamp, it answers a batch.
func (f *Fleet) askToRetry(d *device, stamp *topics.Stamp, now time.Time) {
	ack := topics.Ack{Time: now.UTC().Truncate(time.Millisecond), Reason: DuplicateMessage, RetryAfterSeconds: 10}
	if stamp != nil {
		ack.Retry = topics.AppendRange(nil, stamp.RunID, stamp.Seq)
	}
	f.send(d.Name, topics.KindAck, encode(ack))
}
