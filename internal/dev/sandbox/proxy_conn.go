package sandbox

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

const (
	packetBytes = 1400
	queueBytes  = 1 << 20
	resendAfter = 200 * time.Millisecond // Linux's least, on top of the round trip
)

// proxyConn carries one connection of a Proxy. In each direction the bytes pass
// three stages: read queues them, transmit sets their pace, and deliver delays them.
type proxyConn struct {
	*Proxy
	client *net.TCPConn
	number int
	life   context.Context
	end    context.CancelFunc

	// The proxy's lock guards these.
	active time.Time // when the NAT last saw a packet
	lost   bool      // the NAT has forgotten the connection
	held   [Both]int // bytes in the queue, by direction
}

// packet is a piece of the stream. One with no data is the close.
type packet struct {
	data []byte
	at   time.Time // when it reached its stage, or is due to leave it
}

func (c *proxyConn) serve() {
	var stages sync.WaitGroup
	defer c.client.Close()
	defer c.end()
	defer stages.Wait()
	context.AfterFunc(c.life, func() {
		c.client.Close()
		c.change(func() {})
	})

	c.mu.Lock()
	opened, oneWay := c.active, c.lanes[Up].Delay
	c.mu.Unlock()
	c.sleepUntil(opened)
	up := c.carry(&stages, Up, c.client)
	c.sleepUntil(opened.Add(oneWay))
	conn, err := new(net.Dialer).DialContext(c.life, "tcp", c.target)
	if err != nil {
		c.end()
		return
	}
	server := conn.(*net.TCPConn)
	context.AfterFunc(c.life, func() { server.Close() })
	down := c.carry(&stages, Down, server)
	stages.Go(func() { c.deliver(Up, up, server) })
	c.deliver(Down, down, c.client)
}

// carry starts the first two stages, and returns what is on its way.
func (c *proxyConn) carry(stages *sync.WaitGroup, direction Direction, from *net.TCPConn) <-chan packet {
	queue, underWay := make(chan packet, 4096), make(chan packet, 1024)
	stages.Go(func() { c.read(direction, from, queue) })
	stages.Go(func() { c.transmit(direction, queue, underWay) })
	return underWay
}

func (c *proxyConn) read(direction Direction, from *net.TCPConn, queue chan<- packet) {
	defer close(queue)
	buffer := make([]byte, 16<<10)
	for {
		n, err := from.Read(buffer)
		if c.enqueue(direction, n) {
			queue <- packet{bytes.Clone(buffer[:n]), time.Now()}
		}
		if err != nil {
			return
		}
	}
}

// enqueue waits for room in the queue, and reports whether the NAT lets n bytes in.
func (c *proxyConn) enqueue(direction Direction, n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idleLimit > 0 && time.Since(c.active) > c.idleLimit && c.held[Up]+c.held[Down] == 0 {
		c.lost = true
	}
	if c.lost || c.number <= c.forgottenUpTo {
		if direction == Up && c.forgotten == Reset {
			time.AfterFunc(c.roundTrip(), func() {
				_ = c.client.SetLinger(0) // it fails only if the client has gone
				c.client.Close()
			})
		}
		return false
	}
	for c.held[direction] >= queueBytes && c.life.Err() == nil {
		c.changed.Wait()
	}
	c.held[direction] += n
	c.lanes[direction].queued += int64(n)
	return true
}

// transmit empties the queue even after a cut, so that read never blocks and the counts return to zero.
func (c *proxyConn) transmit(direction Direction, queue <-chan packet, underWay chan<- packet) {
	defer close(underWay)
	for p := range queue {
		for whole := len(p.data); ; {
			n, sent, due := c.schedule(direction, p, whole)
			c.sleepUntil(sent)
			c.change(func() {
				c.held[direction] -= n
				c.lanes[direction].queued -= int64(n)
				c.active = time.Now()
			})
			select {
			case underWay <- packet{p.data[:n], due}:
			case <-c.life.Done():
			}
			if p.data = p.data[n:]; len(p.data) == 0 {
				break
			}
		}
	}
}

// schedule books the link for the next n bytes of p, which was read as whole bytes. Pieces
// are small on a slow link, so that a fault or a new rate can land in the middle of a message.
func (c *proxyConn) schedule(direction Direction, p packet, whole int) (n int, sent, due time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l, n := c.lanes[direction], len(p.data)
	if c.life.Err() != nil {
		return n, sent, due
	}
	var takes, late time.Duration
	if l.BitsPerSecond > 0 {
		n = min(n, max(1, l.BitsPerSecond/8/20))
		takes = time.Duration(8*n) * time.Second / time.Duration(l.BitsPerSecond)
	}
	if size := min(whole, packetBytes); size > 0 && l.losses.Float64() < l.Loss*float64(n)/float64(size) {
		takes += takes * time.Duration(size) / time.Duration(n)
		late = c.roundTrip() + resendAfter
	}
	// Counting from the booked time, not from now, keeps the rate true on a busy machine.
	for _, earliest := range []time.Time{p.at, l.stalledUntil} {
		if earliest.After(l.busyUntil) {
			l.busyUntil = earliest
		}
	}
	l.busyUntil = l.busyUntil.Add(takes)
	return n, l.busyUntil, l.busyUntil.Add(l.Delay + late)
}

func (c *proxyConn) deliver(direction Direction, underWay <-chan packet, to *net.TCPConn) {
	var err error
	for p := range underWay {
		c.sleepUntil(p.at)
		switch {
		case err != nil || !c.pass(direction, len(p.data)):
		case len(p.data) == 0:
			err = to.CloseWrite()
		default:
			_, err = to.Write(p.data)
		}
	}
}

// pass waits out a black hole and counts n bytes. It returns false after a cut.
func (c *proxyConn) pass(direction Direction, n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.blackholed&direction != 0 && c.life.Err() == nil {
		c.changed.Wait()
	}
	if c.life.Err() != nil {
		return false
	}
	c.lanes[direction].passed += int64(n)
	return true
}

func (c *proxyConn) sleepUntil(t time.Time) {
	if pause := time.Until(t); pause > 0 {
		select {
		case <-c.life.Done():
		case <-time.After(pause):
		}
	}
}
