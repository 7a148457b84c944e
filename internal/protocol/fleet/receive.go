package fleet

import (
	"errors"
	"fmt"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/decode"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// Received takes each message from the broker, as [mqtt.Session] requires. It keeps no reference to the payload.
func (f *Fleet) Received(m mqtt.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.opts.Now()
	if m.Topic == topics.Probe(f.opts.Name) {
		f.probeReturned(string(m.Payload), now)
		return
	}
	topic, err := topics.Parse(m.Topic)
	switch {
	case len(m.Payload) == 0: // someone cleared a retained message
	case err != nil:
		f.opts.Metrics.Refuse(metrics.BadTopic, m.Topic, err)
	case m.Retained:
		f.receiveRetained(topic, m.Payload)
	default:
		f.opts.Metrics.Messages.WithLabelValues(string(topic.Kind)).Inc()
		if reason, err := f.receiveUnretained(topic, m.Payload, now); err != nil {
			f.opts.Metrics.Refuse(reason, m.Topic, err)
		}
	}
}

// receiveRetained only notes which devices had stopped or gone offline. It changes no liveness, since a retained message can be of any age.
func (f *Fleet) receiveRetained(topic topics.Topic, payload []byte) {
	if topic.Kind != topics.KindPresence || f.tooLarge(payload) {
		return
	}
	delete(f.retainedStops, topic.Device)
	p, err := decode.Valid[topics.Presence](payload)
	if err == nil && p.Reason == topics.Stopped && len(f.retainedStops) < f.opts.Limits.Devices {
		f.retainedStops[topic.Device] = true
	}
	if err == nil && !p.Online && len(f.presenceOffline) < f.opts.Limits.Devices {
		f.presenceOffline[topic.Device] = true
	}
}

// receiveUnretained finds or adds the sender's entry, and applies the limits on devices and on their message rate.
// With an error it returns the reason under which the metrics count the refusal.
func (f *Fleet) receiveUnretained(topic topics.Topic, payload []byte, now time.Time) (metrics.Refusal, error) {
	d := f.devices[topic.Device]
	if d == nil {
		if len(f.devices) >= f.opts.Limits.Devices {
			return metrics.TooManyDevices, fmt.Errorf("the bridge has %d devices: raise --max-devices, or split the fleet", len(f.devices))
		}
		d = f.add(topic.Device)
		defer f.removeIfNeverSeen(d)
	}
	// Batches are paced by their acks, so one that is taken skips this check of the rate limit.
	if topic.Kind == topics.KindBacklog && f.receiveBatch(d, payload, now) {
		return "", nil
	}
	if !d.rateLimiter.allow(len(payload), f.opts.Limits, now) {
		if d.Liveness == Online && topic.Kind == topics.KindSample {
			d.LastSeen = now // a rate-limited sample is still a heartbeat
		}
		return metrics.TooFast, errTooFast
	}
	if f.holdDuringTakeover(d, topic, payload, now) {
		return "", nil
	}
	return f.dispatch(d, topic, payload, now)
}

// removeIfNeverSeen undoes the entry of a sender whose first message was no sign of life, such as garbage or a retired device's will.
func (f *Fleet) removeIfNeverSeen(d *device) {
	if d.LastSeen.IsZero() {
		f.remove(d)
	}
}

func (f *Fleet) tooLarge(payload []byte) bool {
	return int64(len(payload)) > f.opts.Limits.MessageBytes
}

// dispatch applies the limit on a message's size, and calls the handler for its kind.
func (f *Fleet) dispatch(d *device, topic topics.Topic, payload []byte, now time.Time) (metrics.Refusal, error) {
	if f.dropIfDuplicate(d, topic.Kind, now) {
		return "", nil
	}
	if topic.Kind == topics.KindReport {
		// This may be the last report that the bridge was waiting for, even if it is refused below.
		defer f.checkReports(d)
	}
	if f.tooLarge(payload) {
		d.noteRefused(topic.Kind, payload)
		return metrics.TooLarge, fmt.Errorf("%d bytes is over --max-message-bytes", len(payload))
	}
	var err error
	switch topic.Kind {
	case topics.KindBacklog: // receiveBatch has not taken it, so the device is told to try later
		f.opts.History.Busy(d.Name)
	case topics.KindPresence:
		err = f.receivePresence(d, payload, now)
	case topics.KindState:
		err = f.receiveState(d, payload, now)
	case topics.KindSample:
		err = f.receiveSample(d, payload, now)
	case topics.KindEvent:
		err = f.receiveEvent(d, payload, now)
	case topics.KindAssigned: // the device's list of the assignments that it holds
		err = f.receiveAssigned(d, payload, now)
	case topics.KindReport:
		return f.receiveReport(d, payload, now)
	}
	if err != nil {
		return metrics.Malformed, err
	}
	return "", nil
}

var errTooFast = errors.New("the device is over --max-message-rate")

// noteRefused adds a refused message to the bridge's digests as if it had been taken, so that it is not asked for again.
func (d *device) noteRefused(kind topics.Kind, payload []byte) {
	switch kind {
	case topics.KindState:
		d.stateDigest = topics.DigestOf(payload)
	case topics.KindReport:
		d.reports.Refuse(topics.DigestOf(payload))
	}
}

func (f *Fleet) receivePresence(d *device, payload []byte, now time.Time) error {
	p, err := decode.Valid[topics.Presence](payload)
	unknown := d.LastSeen.IsZero() && !d.Expected
	if err == nil && (p.Online || !unknown) {
		f.applyPresence(d, *p, now)
	}
	return err
}

func (f *Fleet) receiveEvent(d *device, payload []byte, now time.Time) error {
	event, err := decode.Valid[topics.Event](payload)
	if err != nil {
		return err
	}
	if f.markAlive(d, event.RunID, now); d.Duplicate {
		f.askToRetry(d, &event.Stamp, now)
	} else {
		f.opts.History.Live(history.Record{Device: d.Name, Event: event})
	}
	return nil
}
