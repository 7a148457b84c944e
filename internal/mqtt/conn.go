package mqtt

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/outvane/outvane/internal/times"
)

const (
	// writeBytes keeps TLS records small. The broker sees nothing of one until it is whole, and hangs up if that outlasts the keepalive.
	writeBytes = 4096
	// maxGoodbye is within the 30 s that Kubernetes gives a program to stop.
	maxGoodbye = 20 * time.Second
)

// Conn is one connection to the broker, and is never reused. It takes only the packets'
// encoding from paho, whose client has fixed timers and cannot see a slow link's progress.
type Conn struct {
	socket  net.Conn
	meter   *Meter
	hasWill bool
	// life ends with the connection, and its cause says why.
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	ready   chan struct{}              // there is something to write
	written chan struct{}              // closed when the writer has ended
	replies chan packets.ControlPacket // to the login and the subscription
	// writeLater is true while the reader has more messages in hand. It wakes the writer after the last.
	writeLater atomic.Bool

	mu           sync.Mutex
	queue        []outgoing
	room         int // bytes that the queue may still take
	pingsToWrite int
	unconfirmed  map[uint16]func()
	lastID       uint16
	established  bool
	closing      bool
	pings        pings
	timer        *time.Timer
	compared     time.Time // the start of the last silence for which a new connection was tried
}

type outgoing struct {
	packet packets.ControlPacket
	size   int
}

// LocalAddr returns the address from which the broker is reached.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// Done is closed when the connection has ended, and [Conn.Err] then says why.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err says why the connection ended.
func (c *Conn) Err() error { return context.Cause(c.life) }

// RoundTrip returns the latest time that the broker took to answer.
func (c *Conn) RoundTrip() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pings.roundTrip
}

// Publish implements [Publisher].
func (c *Conn) Publish(m Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.room <= 0 || c.closing || c.life.Err() != nil || len(c.unconfirmed) == math.MaxUint16 {
		return false
	}
	packet := &packets.PublishPacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Publish, Retain: m.Retained}, TopicName: m.Topic, Payload: m.Payload,
	}
	if m.Confirmed != nil {
		for c.lastID++; c.lastID == 0 || c.unconfirmed[c.lastID] != nil; {
			c.lastID++
		}
		packet.Qos, packet.MessageID, c.unconfirmed[c.lastID] = 1, c.lastID, m.Confirmed
	}
	c.enqueue(packet, m.size())
	return true
}

// enqueue needs the lock.
func (c *Conn) enqueue(packet packets.ControlPacket, size int) {
	c.room -= size
	c.queue = append(c.queue, outgoing{packet, size})
	if !c.writeLater.Load() {
		c.wakeWriter()
	}
}

func (c *Conn) wakeWriter() {
	select {
	case c.ready <- struct{}{}:
	default:
	}
}

// next returns the packet to write, or nil.
func (c *Conn) next() packets.ControlPacket {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if len(c.queue) > 0 && c.established && c.pings.dueBeforeMessage(now) {
		c.ping(now)
	}
	switch {
	case c.pingsToWrite > 0:
		c.pingsToWrite--
		c.setTimer()
		return packets.NewControlPacket(packets.Pingreq)
	case len(c.queue) == 0:
		return nil
	}
	first := c.queue[0]
	c.queue[0], c.queue = outgoing{}, c.queue[1:]
	c.room += first.size
	c.pings.wrote(now, first.size)
	c.setTimer()
	return first.packet
}

func (c *Conn) write() {
	defer close(c.written)
	out := bufio.NewWriterSize(smallWrites{c.socket}, writeBytes)
	for {
		select {
		case <-c.life.Done():
			return
		case <-c.ready:
		}
		var err error
		var last bool
		for packet := c.next(); packet != nil; packet = c.next() {
			_, last = packet.(*packets.DisconnectPacket)
			if err = packet.Write(out); err != nil || last {
				break
			}
		}
		if err == nil {
			err = out.Flush()
		}
		if secure, ok := c.socket.(*tls.Conn); ok && last && err == nil {
			err = secure.CloseWrite()
		}
		if err != nil {
			c.broke(err)
		}
		if err != nil || last {
			return
		}
	}
}

type smallWrites struct{ io.Writer }

func (w smallWrites) Write(p []byte) (n int, err error) {
	for piece := range slices.Chunk(p, writeBytes) {
		written, err := w.Writer.Write(piece)
		if n += written; err != nil {
			return n, err
		}
	}
	return n, nil
}

func (c *Conn) confirm(id uint16) {
	c.mu.Lock()
	confirmed := c.unconfirmed[id]
	delete(c.unconfirmed, id)
	c.mu.Unlock()
	if confirmed != nil {
		confirmed()
	}
}

// Deliver publishes m and waits until the broker has taken it.
func (c *Conn) Deliver(ctx context.Context, m Message) error {
	confirmed := make(chan struct{})
	m.Confirmed = func() { close(confirmed) }
	if !c.Publish(m) {
		return errors.New("the link to the broker is full or down")
	}
	select {
	case <-confirmed:
		return nil
	case <-c.life.Done():
		return c.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close sends what is queued and disconnects. The broker discards the will only if all of that reaches it.
func (c *Conn) Close() {
	c.mu.Lock()
	c.closing = true
	c.enqueue(packets.NewControlPacket(packets.Disconnect), 0)
	c.mu.Unlock()
	c.linger()
	c.end(net.ErrClosed)
	c.mu.Lock() // past this, no worker starts
	c.timer.Stop()
	c.queue = nil
	c.mu.Unlock()
	c.workers.Wait()
}

// linger waits for the broker to hang up, for as long as it is heard from. Closing
// sooner would answer its next packet with a reset, which discards what has yet to leave.
func (c *Conn) linger() {
	var enough <-chan struct{}
	if !c.hasWill {
		enough = c.written
	}
	for start := time.Now(); ; {
		c.mu.Lock()
		left := min(time.Until(times.Later(start, c.pings.lastRead).Add(c.pings.answerTime())), maxGoodbye-time.Since(start))
		c.mu.Unlock()
		if left <= 0 {
			return
		}
		select {
		case <-enough:
			return
		case <-c.life.Done():
			return
		case <-time.After(left):
		}
	}
}
