package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/outvane/outvane/bridge/internal/history"
	"github.com/outvane/outvane/bridge/internal/metrics"
	"github.com/outvane/outvane/internal/link"
	"github.com/outvane/outvane/topics"
)

// Received implements [link.Session].
func (f *Fleet) Received(m link.Message) {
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
		f.retained(topic, m.Payload)
	default:
		f.o.Metrics.Messages.WithLabelValues(string(topic.Kind)).Inc()
		if reason, err := f.live(topic, m.Payload, now); err != nil {
			f.o.Metrics.Refuse(reason, m.Topic, err)
		}
	}
}

// retained messages can be of any age, so they decide nothing.
func (f *Fleet) retained(topic topics.Topic, payload []byte) {
	if topic.Kind != topics.KindPresence || int64(len(payload)) > f.o.Limits.MessageBytes {
		return
	}
	delete(f.goodbyes, topic.Device)
	if p, err := decode[topics.Presence](payload); err == nil && p.Reason == topics.Stopped && len(f.goodbyes) < f.o.Limits.Devices {
		f.goodbyes[topic.Device] = true
	}
}

func (f *Fleet) live(topic topics.Topic, payload []byte, now time.Time) (metrics.Refusal, error) {
	d := f.devices[topic.Device]
	if d == nil {
		if len(f.devices) >= f.o.Limits.Devices {
			return metrics.TooManyDevices, fmt.Errorf("the bridge has %d devices: raise --max-devices, or split the fleet", len(f.devices))
		}
		// Garbage, or the will of a device that was retired, makes no device.
		d = f.add(topic.Device)
		defer func() {
			if d.LastSeen.IsZero() {
				delete(f.devices, d.Name)
			}
		}()
	}
	if topic.Kind == topics.KindReport {
		defer f.checkReports(d) // a refused one can end a resend too
	}
	oversized := int64(len(payload)) > f.o.Limits.MessageBytes
	// A backlog is paced by its acks instead.
	if topic.Kind == topics.KindBacklog && !oversized && f.o.History.Backlog(d.Name, payload) {
		return "", nil
	}
	if !d.allowance.spend(len(payload), f.o.Limits, now) {
		if d.Liveness == Live && topic.Kind == topics.KindSample {
			d.LastSeen = now // noisy is not dead
		}
		return metrics.TooFast, errTooFast
	}
	if oversized {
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
		d.reports.Refuse(payload)
	}
}

func decode[P interface{ Validate() error }](payload []byte) (p P, err error) {
	if err = json.Unmarshal(payload, &p); err == nil {
		err = p.Validate()
	}
	return p, err
}

func (f *Fleet) receivePresence(d *device, payload []byte, now time.Time) error {
	p, err := decode[topics.Presence](payload)
	stranger := d.LastSeen.IsZero() && !d.Expected
	if err == nil && (p.Online || !stranger) {
		f.presence(d, p, now)
	}
	return err
}

func (f *Fleet) receiveState(d *device, payload []byte, now time.Time) error {
	state, err := decode[topics.State](payload)
	digest := topics.DigestOf(payload)
	if err == nil {
		if digest != d.stateDigest {
			d.State, d.heartbeat = &state, state.Heartbeat()
			f.deviceChanged(d)
		}
		f.heard(d, "", now)
	}
	d.stateDigest = digest
	return err
}

func (f *Fleet) receiveSample(d *device, payload []byte, now time.Time) error {
	sample, err := decode[topics.Sample](payload)
	if err != nil {
		return err
	}
	f.heard(d, sample.RunID, now)
	record := history.Record{Device: d.Name, Sample: &sample}
	newest, clash := d.runs.admit(sample.Stamp)
	if clash {
		if d.runs.lastClash = now; !d.Duplicate {
			d.Duplicate = true
			f.deviceChanged(d)
		}
	}
	if newest && d.Liveness == Live {
		d.Sample, d.Buffer = &sample, sample.Buffer
		f.heal(d, sample.Digests, now)
		f.usageChanged(d)
		record.Reports = f.countingReports(d)
	}
	f.o.History.Live(record)
	return nil
}

func (f *Fleet) receiveEvent(d *device, payload []byte, now time.Time) error {
	event, err := decode[topics.Event](payload)
	if err == nil {
		f.heard(d, event.RunID, now)
		f.o.History.Live(history.Record{Device: d.Name, Event: &event})
	}
	return err
}
