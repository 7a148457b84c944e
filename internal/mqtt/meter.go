package mqtt

import (
	"net"
	"sync/atomic"
)

// What TCP adds is out of a program's sight, so it is reckoned from these.
const (
	segmentBytes = 1400
	headerBytes  = 52 // IPv4, and TCP with timestamps
	// openAndClose is the packets of a connection that carry no data.
	openAndClose = 7
)

// Meter counts a link's bytes in both directions, as a carrier would. The zero value is ready.
type Meter struct{ total atomic.Int64 }

// Bytes returns the count so far, over all connections.
func (m *Meter) Bytes() int64 { return m.total.Load() }

// count allows a header for each segment, and a bare ack for every second one.
func (m *Meter) count(n int) {
	segments := (n + segmentBytes - 1) / segmentBytes
	m.total.Add(int64(n + headerBytes*(segments+(segments+1)/2)))
}

// watch returns conn, counted unless m is nil.
func (m *Meter) watch(conn net.Conn) net.Conn {
	if m == nil {
		return conn
	}
	m.total.Add(openAndClose * headerBytes)
	return meteredConn{conn, m}
}

type meteredConn struct {
	net.Conn
	meter *Meter
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.count(n)
	return n, err
}

func (c meteredConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.meter.count(n)
	return n, err
}
