package fleet

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/internal/times"
	"github.com/outvane/outvane/topics"
)

// outbox is what waits to go to one device, at the pace of its receipts. Acks and small requests are sent at once instead.
type outbox struct {
	// Its keys are the objects whose manifest or removal is to go, and resyncKey.
	flow.Sender[topics.ObjectRef]
	resync []byte
}

var resyncKey topics.ObjectRef

// takesParts is false for an agent of the first release, which gives no receipts either.
func (d *device) takesParts() bool { return d.State != nil && d.State.Parts }

// sinceStart returns the time since the bridge started, which is how package flow takes a time.
func (f *Fleet) sinceStart(now time.Time) time.Duration { return now.Sub(f.path.started) }

// sendResync asks a device to send something again. Every such request also says that this bridge takes parts.
func (f *Fleet) sendResync(d *device, ask topics.Resync) {
	ask.Parts = true
	if ask.Held == nil {
		f.send(d.Name, topics.KindResync, encode(ask))
		return
	}
	d.outbox.resync = encode(ask)
	d.outbox.AddFirst(resyncKey)
	f.flushOutbox(d)
}

// offerParts tells a device that can split large reports that this bridge takes them in parts.
func (f *Fleet) offerParts(d *device) {
	if d.takesParts() {
		f.sendResync(d, topics.Resync{})
	}
}

// flushOutbox sends what the device's link has room for.
func (f *Fleet) flushOutbox(d *device) {
	// The state says whether the device takes parts.
	if d.outbox.Idle() || d.Liveness.Stale() || d.stateDigest == 0 {
		delete(f.sending, d.Name)
		return
	}
	f.sending[d.Name] = true
	d.outbox.Heartbeat = d.HeartbeatPeriod
	now := f.sinceStart(f.opts.Now())
	load := func(key topics.ObjectRef) (flow.Message, bool) { return f.outboxMessage(d, key, now) }
	publish := func(p flow.Piece[topics.ObjectRef]) bool { return f.publish(d, p) }
	if !d.takesParts() {
		d.outbox.DropParts()
		for d.outbox.Send(now, math.MaxInt, load, publish) {
		}
		d.outbox.Restart()
		return
	}
	if d.outbox.Expire(now) {
		f.sendResync(d, topics.Resync{}) // it may not know that receipts are wanted
	}
	most := f.packetLimit.piece(now) - len(f.topic(d.Name, topics.KindAssignment))
	for d.outbox.HasRoom(now) && d.outbox.Send(now, min(d.outbox.PieceSize(now), most), load, publish) {
	}
}

// outboxMessage returns what the device should be told of an object now.
func (f *Fleet) outboxMessage(d *device, key topics.ObjectRef, now time.Duration) (flow.Message, bool) {
	m := flow.Message{Kind: topics.KindAssignment}
	if _, withdrawn := f.withdrawn[d.Name][key]; withdrawn {
		m.Payload = removal(key)
	} else if manifest := f.assigned[d.Name][key]; manifest != nil {
		m.Payload, m.Version = manifest.payload, uint64(manifest.digest)
	} else if key == resyncKey {
		m = flow.Message{Kind: topics.KindResync, Payload: d.outbox.resync, Version: uint64(topics.DigestOf(d.outbox.resync))}
	}
	if !d.takesParts() && !f.packetLimit.Allows(now, len(f.topic(d.Name, m.Kind))+len(m.Payload)) {
		f.setAside(d, key, len(m.Payload))
		return m, false
	}
	return m, m.Payload != nil
}

func (f *Fleet) publish(d *device, p flow.Piece[topics.ObjectRef]) bool {
	kind := p.Whole.Kind
	if p.IsPart {
		kind = topics.KindAssignment
	}
	m := mqtt.Message{Topic: f.topic(d.Name, kind), Payload: p.Payload}
	if f.out == nil || !f.brokerCarries(len(m.Topic)+len(m.Payload)) || !f.out.Publish(m) {
		return false
	}
	delete(d.delivery.setAside, p.Key)
	return true
}

func (f *Fleet) flushAll() {
	for _, name := range slices.Sorted(maps.Keys(f.sending)) {
		if d := f.devices[name]; d != nil {
			f.flushOutbox(d)
		} else {
			delete(f.sending, name)
		}
	}
}

func (f *Fleet) receiveReceipt(d *device, receipt topics.Receipt, now time.Time) {
	if d.outbox.Receipt(f.sinceStart(now), receipt) {
		d.rateLimiter.refund() // the bridge called for it
		d.resendBackoff.next = times.Later(d.resendBackoff.next, now.Add(inFlightGrace))
		f.flushOutbox(d)
	}
}

// receivePart takes a part of a report or of a list, and with the last the whole.
func (f *Fleet) receivePart(d *device, part topics.Part, now time.Time) (metrics.Refusal, error) {
	if part.Kind != topics.KindReport && part.Kind != topics.KindAssigned {
		return metrics.Malformed, errors.New("only a report or a list of assignments may come in parts")
	}
	_, whole, err := d.parts.Add(part, f.opts.Limits.MessageBytes)
	switch {
	case errors.Is(err, flow.ErrTooLarge):
		if part.Kind == topics.KindReport && part.Offset+int64(len(part.Text)) == part.Size {
			d.reports.Refuse(part.Digest)
		}
		return metrics.TooLarge, err
	case whole == nil:
		return metrics.Malformed, err
	}
	return f.dispatch(d, topics.Topic{Fleet: f.opts.Name, Device: d.Name, Kind: part.Kind}, whole, now)
}
