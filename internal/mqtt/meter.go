package mqtt

import (
	"cmp"
	"sync/atomic"
	"time"
)

// A program cannot see TCP's overhead, so it is estimated from these.
const (
	segmentBytes = 1400
	headerBytes  = 52 // IPv4, and TCP with timestamps
	// openAndClose is the packets of a connection that carry no data.
	openAndClose = 7
)

// Meter measures a link over all its connections. The zero value is ready, and a nil one measures nothing.
type Meter struct {
	bytes, roundTrip, keepAlive atomic.Int64
	lastHeard                   atomic.Pointer[time.Time]
}

// Bytes returns the traffic so far in both directions, as a carrier would count it.
func (m *Meter) Bytes() int64 { return m.bytes.Load() }

// RoundTrip returns the latest time that the broker took to answer, or zero if it never has.
func (m *Meter) RoundTrip() time.Duration { return time.Duration(m.roundTrip.Load()) }

// KeepAlive returns the time between pings, or zero if heartbeats are frequent enough without them.
func (m *Meter) KeepAlive() time.Duration { return time.Duration(m.keepAlive.Load()) }

// LastHeard returns when the last byte came from the broker, or zero. An idle link is heard from once in each keepalive.
func (m *Meter) LastHeard() time.Time { return *cmp.Or(m.lastHeard.Load(), &time.Time{}) }

func (m *Meter) noteRead() {
	if m != nil {
		m.lastHeard.Store(new(time.Now()))
	}
}

func (m *Meter) setRoundTrip(d time.Duration) {
	if m != nil {
		m.roundTrip.Store(int64(d))
	}
}

func (m *Meter) add(bytes int) {
	if m != nil {
		m.bytes.Add(int64(bytes))
	}
}

// count adds n bytes of data, a header for each segment, and a bare ack for every second one.
func (m *Meter) count(n int) {
	segments := (n + segmentBytes - 1) / segmentBytes
	m.add(n + headerBytes*(segments+(segments+1)/2))
}
