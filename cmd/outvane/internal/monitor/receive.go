package monitor

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// Received takes one message from the broker.
func (f *Fleet) Received(m mqtt.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	f.subscription.lastMessage = now
	if m.Retained {
		f.lastRetained = now
	}
	topic, err := topics.Parse(m.Topic)
	switch {
	case len(m.Payload) == 0:
		f.cleared(topic, now)
		return
	case err != nil:
	case m.Retained && !topic.Kind.Retained():
		return // agents never retain this kind, so it was published by hand and may be of any age
	default:
		err = f.receive(topic, m, now)
	}
	if err != nil {
		f.refused++
		f.feed.add(invalidChange(topic.Device, m.Topic, err, now))
	}
}

// cleared forgets a device whose retained presence is taken away, as when it is retired.
func (f *Fleet) cleared(topic topics.Topic, now time.Time) {
	if f.devices[topic.Device] != nil && topic.Kind == topics.KindPresence {
		delete(f.devices, topic.Device)
		f.feed.add(Change{Time: now, Device: topic.Device, Type: StatusChange, Message: "Removed: its retained presence was cleared"})
	}
}

func (f *Fleet) receive(topic topics.Topic, m mqtt.Message, now time.Time) error {
	change := Change{Time: now, Device: topic.Device, Type: ChangeType(topic.Kind), Payload: m.Payload}
	switch topic.Kind {
	case topics.KindPresence:
		return apply(f, change, func(d *device, p *topics.Presence) {
			if m.Retained {
				f.retainedPresence(d, *p, now)
			} else {
				f.presence(d, *p, now)
			}
		})
	case topics.KindState:
		return apply(f, change, func(d *device, state *topics.State) {
			if f.feed != nil && d.State != nil {
				if change.Message = differences(d.State, state); change.Message != "" {
					f.feed.add(change)
				}
			}
			d.setState(state)
			if !m.Retained {
				f.heard(d, "", now)
			}
		})
	case topics.KindSample:
		return apply(f, change, func(d *device, sample *topics.Sample) {
			_, earlierRun := d.tracker.Sampled(sample.Stamp, now)
			f.updateDuplicate(d, earlierRun, now)
			if d.brief = (briefHeartbeat{}); sample.Brief {
				d.brief = briefHeartbeat{sample, now}
			} else {
				d.setSample(sample, now, d.Name == f.followed)
			}
			f.heard(d, sample.RunID, now)
			f.feed.add(change)
		})
	case topics.KindEvent:
		return apply(f, change, func(d *device, event *topics.Event) {
			if !d.tracker.Duplicate {
				d.events = appendBounded(d.events, *event, keptEvents)
			}
			f.feed.add(change)
			f.heard(d, event.RunID, now)
		})
	case topics.KindBacklog:
		f.receiveBatch(topic.Device, m.Payload, now)
	}
	// The other kinds are decoded by the feed's reader.
	f.feed.add(change)
	return nil
}

type payload interface{ Validate() error }

// apply decodes and validates the payload, and calls use with it and its device. An invalid payload creates no device.
func apply[P payload](f *Fleet, c Change, use func(*device, *P)) error {
	var p P
	if err := json.Unmarshal(c.Payload, &p); err != nil {
		return err
	}
	if err := p.Validate(); err != nil {
		return err
	}
	d := f.devices[c.Device]
	if d == nil {
		if len(f.devices) >= maxDevices {
			return fmt.Errorf("this viewer follows at most %d devices", maxDevices)
		}
		d = &device{Device: Device{Name: c.Device, Status: Waiting, Reason: waitingReason, Usage: show.NoUsage()}, tracker: liveness.NewTracker()}
		d.tracker.Await(c.Time)
		f.devices[c.Device] = d
	}
	use(d, &p)
	return nil
}

func (d *device) setState(state *topics.State) {
	d.lastState, d.tracker.HeartbeatPeriod = state, state.HeartbeatPeriod()
	if d.tracker.Duplicate {
		return
	}
	d.State, d.Problems = state, nil
	for _, c := range state.Conditions {
		switch {
		case c.Healthy() || c.Type == topics.Ready:
		case c.Unknown:
			d.Problems = append(d.Problems, c.Type+"?")
		default:
			d.Problems = append(d.Problems, c.Type)
		}
	}
	slices.Sort(d.Problems)
}

func (d *device) setSample(sample *topics.Sample, now time.Time, followed bool) {
	if d.tracker.Duplicate {
		return
	}
	normalPending := uint64(inFlight)
	if d.Sample != nil && d.Sample.RunID == sample.RunID {
		if sample.Seq <= d.Sample.Seq {
			return
		}
		if d.lastState == nil {
			d.tracker.HeartbeatPeriod = max(liveness.DefaultHeartbeat, now.Sub(d.lastSample))
		}
		// On a metered link, the records between two live samples wait on purpose.
		normalPending += sample.Seq - d.Sample.Seq - 1
	}
	if d.lastKnown == Lost || d.lastKnown == Stopped || d.Sample == nil && len(d.history) > 0 {
		d.history = appendBounded(d.history, show.NoUsage(), keptSamples) // a gap in the sparklines
		d.Programs = nil
	}
	d.setReadings(sample, followed)
	d.lastSample, d.history = now, appendBounded(d.history, d.Usage, keptSamples)
	d.Drain.update(sample.Buffer.Pending, normalPending, now)
}

func (d *device) setReadings(sample *topics.Sample, followed bool) {
	d.Programs = nextPrograms(d.Programs, sample, followed)
	sample.Reports, sample.Scrapes = nil, nil
	d.Sample, d.Usage = sample, show.UsageOf(sample)
}
