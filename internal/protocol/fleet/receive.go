package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/decode"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// Received implements [mqtt.Session]. It keeps no reference to the payload.
func (f *Fleet) Received(m mqtt.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.o.Now()
	if m.Topic == topics.Probe(f.o.Name) {
		f.probeReturned(string(m.Payload), now)
		return
	}
	topic, err := topics.Parse(m.Topic)
	switch {
	case len(m.Payload) == 0: // someone cleared a retained message
	case err != nil:
		f.o.Metrics.Refuse(metrics.BadTopic, m.Topic, err)
	case m.Retained:
		f.receiveRetained(topic, m.Payload)
	default:
		f.o.Metrics.Messages.WithLabelValues(string(topic.Kind)).Inc()
		if reason, err := f.receiveUnretained(topic, m.Payload, now); err != nil {
			f.o.Metrics.Refuse(reason, m.Topic, err)
		}
	}
}

// receiveRetained decides nothing, since a retained message can be of any age.
func (f *Fleet) receiveRetained(topic topics.Topic, payload []byte) {
	if topic.Kind != topics.KindPresence || int64(len(payload)) > f.o.Limits.MessageBytes {
		return
	}
	delete(f.goodbyes, topic.Device)
	p, err := decode.Valid[topics.Presence](payload)
	if err == nil && p.Reason == topics.Stopped && len(f.goodbyes) < f.o.Limits.Devices {
		f.goodbyes[topic.Device] = true
	}
	if err == nil && !p.Online && len(f.departed) < f.o.Limits.Devices {
		f.departed[topic.Device] = true
	}
}

func (f *Fleet) receiveUnretained(topic topics.Topic, payload []byte, now time.Time) (metrics.Refusal, error) {
	d := f.devices[topic.Device]
	if d == nil {
		if len(f.devices) >= f.o.Limits.Devices {
			return metrics.TooManyDevices, fmt.Errorf("the bridge has %d devices: raise --max-devices, or split the fleet", len(f.devices))
		}
		// Garbage, or the will of a device that was retired, makes no device.
		d = f.add(topic.Device)
		defer func() {
			if d.LastSeen.IsZero() {
				f.remove(d)
			}
		}()
	}
	oversized := int64(len(payload)) > f.o.Limits.MessageBytes
	// A backlog is paced by its acks instead.
	if topic.Kind == topics.KindBacklog && !oversized && !d.Duplicate && f.takeovers[d.Name] == nil && f.takeBatch(d, payload, now) {
		return "", nil
	}
	if !d.rateLimiter.spend(len(payload), f.o.Limits, now) {
		if d.Liveness == Online && topic.Kind == topics.KindSample {
			d.LastSeen = now // a rate-limited sample is still a heartbeat
		}
		return metrics.TooFast, errTooFast
	}
	// A new run that appears beside a connected one is held back, until it is clear whether they are two agents.
	if t := f.takeovers[d.Name]; t != nil && !oversized && topic.Kind != topics.KindPresence && topic.Kind != topics.KindBacklog {
		t.held = append(t.held, heldMessage{topic, bytes.Clone(payload), now})
		return "", nil
	}
	return f.dispatch(d, topic, payload, now)
}

func (f *Fleet) dispatch(d *device, topic topics.Topic, payload []byte, now time.Time) (metrics.Refusal, error) {
	if d.Duplicate && d.ignoresAsDuplicate(topic.Kind) {
		if topic.Kind == topics.KindBacklog {
			f.askToRetry(d, nil, now)
		}
		return "", nil
	}
	if topic.Kind == topics.KindReport {
		defer f.checkReports(d) // a refused one can end a resend too
	}
	if int64(len(payload)) > f.o.Limits.MessageBytes {
		d.refuse(topic.Kind, payload)
		return metrics.TooLarge, fmt.Errorf("%d bytes is over --max-message-bytes", len(payload))
	}
	var err error
	switch topic.Kind {
	case topics.KindBacklog:
		f.o.History.Busy(d.Name)
	case topics.KindPresence:
		err = f.receivePresence(d, payload, now)
	case topics.KindState:
		err = f.receiveState(d, payload, now)
	case topics.KindSample:
		err = f.receiveSample(d, payload, now)
	case topics.KindEvent:
		err = f.receiveEvent(d, payload, now)
	case topics.KindAssigned:
		err = f.receiveAssigned(d, payload, now)
	case topics.KindReport:
		return f.receiveReport(d, payload, now)
	}
	return metrics.Malformed, err
}

var errTooFast = errors.New("the device is over --max-message-rate")

// refuse counts bytes that are not used into the digests, so that they are not asked for again.
func (d *device) refuse(kind topics.Kind, payload []byte) {
	switch kind {
	case topics.KindState:
		d.stateDigest = topics.DigestOf(payload)
	case topics.KindReport:
		d.reports.Refuse(topics.DigestOf(payload))
	}
}

func (f *Fleet) receivePresence(d *device, payload []byte, now time.Time) error {
	p, err := decode.Valid[topics.Presence](payload)
	stranger := d.LastSeen.IsZero() && !d.Expected
	if err == nil && (p.Online || !stranger) {
		f.presence(d, *p, now)
	}
	return err
}

func (f *Fleet) receiveState(d *device, payload []byte, now time.Time) error {
	state, err := decode.Valid[topics.State](payload)
	digest := topics.DigestOf(payload)
	if err == nil {
		if digest != d.stateDigest {
			d.State, d.Heartbeat = state, state.Heartbeat()
			f.deviceChanged(d)
		}
		f.heard(d, "", now)
		d.accepted = digest
		f.checkState(d, digest, now)
	}
	d.stateDigest = digest
	if d.takesParts() {
		f.resync(d, topics.Resync{})
	}
	f.flush(d)
	return err
}

func (f *Fleet) receiveSample(d *device, payload []byte, now time.Time) error {
	sample, err := decode.Valid[topics.Sample](payload)
	if err != nil {
		return err
	}
	f.heard(d, sample.RunID, now)
	if d.brief = nil; sample.Brief {
		f.receiveBrief(d, sample.Stamp, now)
	} else if record, taken := f.takeSample(d, sample, now); taken {
		f.o.History.Live(record)
	}
	return nil
}

// takeSample keeps a live sample if it is the newest, and returns it for history. It takes none of a duplicate.
func (f *Fleet) takeSample(d *device, sample *topics.Sample, now time.Time) (_ history.Record, taken bool) {
	record := history.Record{Device: d.Name, Sample: sample}
	newest := f.checkOrder(d, sample.Stamp, now)
	if d.Duplicate {
		f.askToRetry(d, &sample.Stamp, now)
		return record, false
	}
	if newest && d.Liveness == Online {
		f.checkState(d, sample.Digests.State, now)
		d.Sample, d.Buffer = withoutScrapes(sample), sample.Buffer
		f.compareDigests(d, sample.Digests, now)
		f.usageChanged(d)
		record.Reports = f.reportsForHistory(d)
	}
	return record, true
}

func (f *Fleet) receiveEvent(d *device, payload []byte, now time.Time) error {
	event, err := decode.Valid[topics.Event](payload)
	if err != nil {
		return err
	}
	if f.heard(d, event.RunID, now); d.Duplicate {
		f.askToRetry(d, &event.Stamp, now)
	} else {
		f.o.History.Live(history.Record{Device: d.Name, Event: event})
	}
	return nil
}

// stateProof is the evidence that the state which the bridge holds is the device's present one.
type stateProof struct {
	accepted  topics.Digest
	confirmed time.Time
	differs   time.Time // since when samples have named another
}

// checkState takes the digest that a device gives for its state, which is zero if it gives none.
func (f *Fleet) checkState(d *device, digest topics.Digest, now time.Time) {
	agrees := d.State != nil && (digest == 0 || digest == d.accepted)
	if agrees {
		d.differs = time.Time{}
	} else if d.differs.IsZero() {
		d.differs = now
	}
	outdated := !agrees && now.Sub(d.differs) > CutOffAfter
	if agrees || outdated {
		d.confirmed = now
	}
	if d.StateOutdated != outdated {
		d.StateOutdated = outdated
		f.deviceChanged(d)
	}
}
