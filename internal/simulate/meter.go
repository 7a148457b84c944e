package simulate

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// meter stands between a device and its link, and times each live sample to its ack.
type meter struct {
	*Device
	latency *stopwatch

	mu      sync.Mutex
	waiting []sighting // oldest first
	missed  uint64
}

type sighting struct {
	runID string
	seq   uint64
	at    time.Time
}

// patience is how long a device waits for an ack before it leaves a record to the backlog.
func (m *meter) patience() time.Duration {
	return min(max(3*m.o.Interval, 3*time.Second), 30*time.Second)
}

// Connected implements [mqtt.Session].
func (m *meter) Connected(out mqtt.Publisher) { m.Device.Connected(tap{out, m}) }

type tap struct {
	mqtt.Publisher
	meter *meter
}

func (t tap) Publish(message mqtt.Message) bool {
	var stamp topics.Stamp
	if carries(message, topics.KindSample) && json.Unmarshal(message.Payload, &stamp) == nil {
		t.meter.mu.Lock()
		t.meter.expire()
		t.meter.waiting = append(t.meter.waiting, sighting{stamp.RunID, stamp.Seq, time.Now()})
		t.meter.mu.Unlock()
	}
	return t.Publisher.Publish(message)
}

func carries(message mqtt.Message, kind topics.Kind) bool {
	return strings.HasSuffix(message.Topic, "/"+string(kind))
}

// Received implements [mqtt.Session].
func (m *meter) Received(message mqtt.Message) {
	var ack topics.Ack
	if carries(message, topics.KindAck) && json.Unmarshal(message.Payload, &ack) == nil {
		m.answered(ack)
	}
	m.Device.Received(message)
}

func (m *meter) answered(ack topics.Ack) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expire()
	m.waiting = slices.DeleteFunc(m.waiting, func(s sighting) bool {
		names := func(r topics.Range) bool { return r.Contains(s.runID, s.seq) }
		switch {
		case slices.ContainsFunc(ack.Stored, names):
			m.latency.note(time.Since(s.at))
		case slices.ContainsFunc(ack.Retry, names), slices.ContainsFunc(ack.Rejected, names):
			m.missed++
		default:
			return false
		}
		return true
	})
}

func (m *meter) expire() {
	for len(m.waiting) > 0 && time.Since(m.waiting[0].at) > m.patience() {
		m.waiting = m.waiting[1:]
		m.missed++
	}
}

// Disconnected implements [mqtt.Session].
func (m *meter) Disconnected(err error) {
	m.Device.Disconnected(err)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.missed += uint64(len(m.waiting))
	m.waiting = nil
}

func (m *meter) addTo(t *Tally, status uplink.Status) {
	if status.Link.Connected {
		t.Connected++
	}
	t.Produced += status.Buffer.Produced
	t.Acked += status.Buffer.Acked
	t.Pending += status.Buffer.Pending
	t.Dropped += status.Buffer.Dropped
	t.ErrorLog = cmp.Or(t.ErrorLog, status.Link.Error)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expire()
	t.Missed += m.missed
}
