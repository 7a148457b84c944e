package fleet

import (
	"bytes"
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

// checkSampleOrder reports whether a sample is the newest. One from an earlier run shows that two agents use this name.
func (f *Fleet) checkSampleOrder(d *device, s topics.Stamp, now time.Time) bool {
	wasDuplicate := d.Duplicate
	newest, earlierRun := d.Sampled(s, now)
	if earlierRun {
		f.duplicateSeen(d, wasDuplicate, now)
	}
	return newest
}

// holdDuringTakeover keeps a message for later while it is not yet clear whether two agents use the name, and reports whether it did.
func (f *Fleet) holdDuringTakeover(d *device, topic topics.Topic, payload []byte, now time.Time) bool {
	t := f.takeovers[d.Name]
	if t == nil || f.tooLarge(payload) || topic.Kind == topics.KindPresence || topic.Kind == topics.KindBacklog {
		return false
	}
	t.held = append(t.held, heldMessage{topic, bytes.Clone(payload), now})
	return true
}

// endTakeover accepts the new run, and handles the messages that were held.
func (f *Fleet) endTakeover(d *device) {
	t := f.takeovers[d.Name]
	if t == nil {
		return
	}
	delete(f.takeovers, d.Name)
	for _, m := range t.held {
		if reason, err := f.dispatch(d, m.topic, m.payload, m.at); err != nil {
			f.opts.Metrics.Refuse(reason, m.topic.String(), err)
		}
	}
}

// duplicateSeen drops the held messages: records stay on their device until they are acked, and digests heal the rest.
func (f *Fleet) duplicateSeen(d *device, wasDuplicate bool, now time.Time) {
	delete(f.takeovers, d.Name)
	d.confirmedAt = now
	if wasDuplicate {
		return
	}
	d.Sample, d.Buffer = nil, topics.BufferCounts{}
	d.reports.deviceDigest, d.reports.complete, d.reports.settled = nil, false, true
	f.deviceChanged(d)
	f.reportsChanged(d)
}

// checkDuplicate forgets the state once one agent is left, since it may be the other's.
func (f *Fleet) checkDuplicate(d *device, asOf time.Time) {
	if !d.EndDuplicate(f.subscription(asOf), asOf) {
		return
	}
	d.State, d.stateDigest, d.resyncBackoff = nil, 0, backoff{}
	f.sendResync(d, topics.Resync{State: true, Reports: true})
	f.deviceChanged(d)
}

// dropIfDuplicate drops a message of a device whose name two agents use, and reports whether it did. It lets through the
// kinds that show which agents are there, and a first state, without which there is no EdgeDevice to warn on.
func (f *Fleet) dropIfDuplicate(d *device, kind topics.Kind, now time.Time) bool {
	if !d.Duplicate {
		return false
	}
	switch kind {
	case topics.KindPresence, topics.KindSample, topics.KindEvent:
		return false
	case topics.KindState:
		return d.State != nil || d.Expected
	case topics.KindBacklog:
		f.askToRetry(d, nil, now)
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
