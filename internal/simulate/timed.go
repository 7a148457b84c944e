package simulate

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/decode"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// timedDevice stands between a device and its link, and times each live sample to its ack.
type timedDevice struct {
	*Device
	latency *sharedHistogram

	mu      sync.Mutex
	waiting []sentSample // oldest first
	missed  uint64
}

type sentSample struct {
	runID string
	seq   uint64
	at    time.Time
}

// ackTimeout is how long a device waits for an ack before it leaves a record to the backlog.
func (d *timedDevice) ackTimeout() time.Duration {
	return min(max(3*d.o.Interval, 3*time.Second), 30*time.Second)
}

// Connected implements [mqtt.Session].
func (d *timedDevice) Connected(out mqtt.Publisher) { d.Device.Connected(tap{out, d}) }

type tap struct {
	mqtt.Publisher
	device *timedDevice
}

func (t tap) Publish(message mqtt.Message) bool {
	if isKind(message, topics.KindSample) {
		sent := readStamp(message.Payload)
		t.device.mu.Lock()
		t.device.expire()
		t.device.waiting = append(t.device.waiting, sent)
		t.device.mu.Unlock()
	}
	return t.Publisher.Publish(message)
}

// readStamp decodes only the start of a sample, up to its time. Decoding a whole sample would cost more than making it.
func readStamp(payload []byte) sentSample {
	var stamp topics.Stamp
	start, _, _ := bytes.Cut(payload, []byte(`,"time":`))
	_ = decode.Unmarshal(append(slices.Clip(start), '}'), &stamp) // without its stamp, a sample counts as missed
	return sentSample{stamp.RunID, stamp.Seq, time.Now()}
}

func isKind(message mqtt.Message, kind topics.Kind) bool {
	return strings.HasSuffix(message.Topic, "/"+string(kind))
}

// Received implements [mqtt.Session].
func (d *timedDevice) Received(message mqtt.Message) {
	var ack topics.Ack
	if isKind(message, topics.KindAck) && decode.Unmarshal(message.Payload, &ack) == nil {
		d.answered(ack)
	}
	d.Device.Received(message)
}

func (d *timedDevice) answered(ack topics.Ack) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expire()
	d.waiting = slices.DeleteFunc(d.waiting, func(s sentSample) bool {
		hasSample := func(r topics.Range) bool { return r.Contains(s.runID, s.seq) }
		switch {
		case slices.ContainsFunc(ack.Stored, hasSample):
			d.latency.observe(time.Since(s.at))
		case slices.ContainsFunc(ack.Retry, hasSample), slices.ContainsFunc(ack.Rejected, hasSample):
			d.missed++
		default:
			return false
		}
		return true
	})
}

func (d *timedDevice) expire() {
	for len(d.waiting) > 0 && time.Since(d.waiting[0].at) > d.ackTimeout() {
		d.waiting = d.waiting[1:]
		d.missed++
	}
}

// Disconnected implements [mqtt.Session].
func (d *timedDevice) Disconnected(err error) {
	d.Device.Disconnected(err)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.missed += uint64(len(d.waiting))
	d.waiting = nil
}

func (d *timedDevice) addTo(t *Stats, status uplink.Status) {
	if status.Link.Connected {
		t.Connected++
	}
	t.Produced += status.Buffer.Produced
	t.Acked += status.Buffer.Acked
	t.Pending += status.Buffer.Pending
	t.Dropped += status.Buffer.Dropped
	t.LinkError = cmp.Or(t.LinkError, status.Link.Error)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expire()
	t.Missed += d.missed
}
