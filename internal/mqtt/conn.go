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
	// writeBytes keeps TLS records small. The broker sees nothing of a TLS record until it is whole, and hangs up if that outlasts the keepalive.
	writeBytes = 4096
	// maxCloseWait bounds how long Close waits for the broker. It is within the 30 s that Kubernetes gives a program to stop.
	maxCloseWait = 20 * time.Second
)

// Conn is one connection to the broker, and is never reused. It takes only the packets'
// encoding from paho, whose client has fixed timers and cannot see a slow link's progress.
type Conn struct {
	socket  net.Conn
	meter   *Meter
	hasWill bool
	// ctx ends with the connection, and its cause says why.
	ctx        context.Context
	cancel     context.CancelCauseFunc
	workers    sync.WaitGroup
	writerWake chan struct{}              // there is something to write
	writerDone chan struct{}              // closed when the writer has ended
	replies    chan packets.ControlPacket // to the login and the subscription
	// writeLater is true while more received messages are buffered. The reader wakes the writer after the last of them.
	writeLater atomic.Bool

	mu             sync.Mutex
	queue          []outgoing
	queueRoom      int // bytes that the queue may still take
	pingsToWrite   int
	awaitingPuback map[uint16]func() // by packet id
	lastID         uint16
	established    bool
	closing        bool
	pings          pings
	timer          *time.Timer
	compared       time.Time // the start of the last silence in which a second connection was tried, to see whether the link works
}

// outgoing is a message, or else any other packet.
type outgoing struct {
	message Message
	id      uint16 // zero at QoS 0
	packet  packets.ControlPacket
}

func (o outgoing) write(out *bufio.Writer) error {
	if o.packet != nil {
		return o.packet.Write(out)
	}
	return writePublish(out, o.message, o.id)
}

// LocalAddr returns the address from which the broker is reached.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// Done is closed when the connection has ended, and [Conn.Err] then says why.
func (c *Conn) Done() <-chan struct{} { return c.ctx.Done() }

// Err says why the connection ended.
func (c *Conn) Err() error { return context.Cause(c.ctx) }

// RoundTrip returns the latest time that the broker took to answer.
func (c *Conn) RoundTrip() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pings.roundTrip
}

// Publish queues m for [Conn.write], and never blocks. It returns false if the queue is full or the connection has ended.
func (c *Conn) Publish(m Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queueRoom <= 0 || c.closing || c.ctx.Err() != nil || len(c.awaitingPuback) == math.MaxUint16 {
		return false
	}
	o := outgoing{message: m}
	if m.OnPuback != nil { // QoS 1
		o.id = c.nextPacketID()
		c.awaitingPuback[o.id] = m.OnPuback
	}
	c.enqueue(o)
	return true
}

// nextPacketID returns an id that is not zero and not in use. It needs the lock.
func (c *Conn) nextPacketID() uint16 {
	for {
		c.lastID++
		if c.lastID != 0 && c.awaitingPuback[c.lastID] == nil {
			return c.lastID
		}
	}
}

// enqueue needs the lock.
func (c *Conn) enqueue(o outgoing) {
	c.queueRoom -= o.message.size()
	c.queue = append(c.queue, o)
	if !c.writeLater.Load() {
		c.wakeWriter()
	}
}

func (c *Conn) wakeWriter() {
	select {
	case c.writerWake <- struct{}{}:
	default:
	}
}

// next returns the next packet to write, if there is one: a ping that is due, or else the oldest in the queue.
func (c *Conn) next() (outgoing, bool) {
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
		return outgoing{packet: packets.NewControlPacket(packets.Pingreq)}, true
	case len(c.queue) == 0:
		return outgoing{}, false
	}
	first := c.queue[0]
	c.queue[0], c.queue = outgoing{}, c.queue[1:]
	c.queueRoom += first.message.size()
	c.pings.wrote(now, first.message.size())
	c.setTimer()
	return first, true
}

// write sends what is queued to the broker, until the connection ends. It runs in a goroutine of its own.
func (c *Conn) write() {
	defer close(c.writerDone)
	out := bufio.NewWriterSize(smallWrites{c.socket}, writeBytes)
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.writerWake:
		}
		var err error
		var disconnecting bool
		for o, ok := c.next(); ok; o, ok = c.next() {
			_, disconnecting = o.packet.(*packets.DisconnectPacket)
			if err = o.write(out); err != nil || disconnecting {
				break
			}
		}
		if err == nil {
			err = out.Flush()
		}
		if secure, ok := c.socket.(*tls.Conn); ok && disconnecting && err == nil {
			err = secure.CloseWrite()
		}
		if err != nil {
			c.fail(err)
		}
		if err != nil || disconnecting {
			return
		}
	}
}

// smallWrites splits each write into pieces of writeBytes.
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

func (c *Conn) pubackReceived(id uint16) {
	c.mu.Lock()
	confirmed := c.awaitingPuback[id]
	delete(c.awaitingPuback, id)
	c.mu.Unlock()
	if confirmed != nil {
		confirmed()
	}
}

// Deliver publishes m and waits until the broker has taken it.
func (c *Conn) Deliver(ctx context.Context, m Message) error {
	confirmed := make(chan struct{})
	m.OnPuback = func() { close(confirmed) }
	if !c.Publish(m) {
		return errors.New("the link to the broker is full or down")
	}
	select {
	case <-confirmed:
		return nil
	case <-c.ctx.Done():
		return c.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close sends what is queued and disconnects. The broker discards the will only if all of that reaches it.
func (c *Conn) Close() {
	c.mu.Lock()
	c.closing = true
	c.enqueue(outgoing{packet: packets.NewControlPacket(packets.Disconnect)})
	c.mu.Unlock()
	c.awaitHangUp()
	c.cancel(net.ErrClosed)
	c.mu.Lock() // past this, no worker starts
	c.timer.Stop()
	c.queue = nil
	c.mu.Unlock()
	c.workers.Wait()
}

// awaitHangUp waits for the broker to hang up, for as long as it is heard from. Closing
// sooner would answer its next packet with a reset, which discards what has yet to leave.
func (c *Conn) awaitHangUp() {
	var done <-chan struct{}
	if !c.hasWill { // with no will to cancel, it is enough that all is written
		done = c.writerDone
	}
	for start := time.Now(); ; {
		c.mu.Lock()
		left := min(time.Until(times.Later(start, c.pings.lastRead).Add(c.pings.answerTime())), maxCloseWait-time.Since(start))
		c.mu.Unlock()
		if left <= 0 {
			return
		}
		select {
		case <-done:
			return
		case <-c.ctx.Done():
			return
		case <-time.After(left):
		}
	}
}
