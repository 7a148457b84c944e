package sandbox

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// Direction is one way through a Proxy, or both.
type Direction int

// Up is from the client to the target, and Down is back.
const (
	Up Direction = 1 << iota
	Down
	Both = Up | Down
)

// Shape is what one direction of a link is like. The zero value adds nothing to loopback.
type Shape struct {
	// BitsPerSecond is shared by all connections. It counts the stream, and no TCP or IP headers. Zero is no limit.
	BitsPerSecond int
	// Delay is one way. A new connection first waits for a round trip, as TCP does.
	Delay time.Duration
	// Loss is the share of packets that are lost. As under TCP, such a packet crosses
	// the link twice, and holds up those behind it for a round trip and 200 ms.
	Loss float64
}

// Forgotten is what a NAT does with a packet of a connection that it has forgotten. It never tells the target.
type Forgotten int

// Drop says nothing, and Reset answers the client with a TCP reset.
const (
	Drop Forgotten = iota
	Reset
)

// Proxy is a TCP link that can be made slow, or made to fail. Like a modem, it
// takes what it is given at once, up to a megabyte, and queues it.
type Proxy struct {
	Addr string

	target string
	wg     sync.WaitGroup

	mu          sync.Mutex
	changed     *sync.Cond
	link        context.Context // ended by a cut, and every connection with it
	cut         context.CancelFunc
	blackholed  Direction
	lanes       map[Direction]*lane
	idleLimit   time.Duration
	forgotten   Forgotten
	connections int
	// forgottenUpTo is the number of the last connection that ForgetAll took.
	forgottenUpTo int
}

// lane is one direction of the link, for all connections.
type lane struct {
	Shape
	losses                  *rand.Rand
	busyUntil, stalledUntil time.Time
	queued, passed          int64
}

// StartProxy starts a proxy to target, a host:port.
func StartProxy(t T, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddr(t))
	must(t, err)
	p := &Proxy{Addr: listener.Addr().String(), target: target, lanes: map[Direction]*lane{
		Up: {losses: rand.New(rand.NewPCG(1, 1))}, Down: {losses: rand.New(rand.NewPCG(2, 2))},
	}}
	p.changed = sync.NewCond(&p.mu)
	p.link, p.cut = context.WithCancel(context.Background())
	p.wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			c := p.admit(client.(*net.TCPConn))
			p.wg.Go(c.serve)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		p.wg.Wait()
	})
	return p
}

// Cut closes every connection, losing what was held, and closes new ones at once.
func (p *Proxy) Cut() { p.change(func() { p.cut() }) }

// Blackhole lets nothing through in a direction, not even a close, and tells
// nobody. As with TCP over a dead link, what was sent is held: it arrives after
// Restore, unless a Cut comes first.
func (p *Proxy) Blackhole(direction Direction) { p.change(func() { p.blackholed |= direction }) }

// Restore undoes Cut and Blackhole.
func (p *Proxy) Restore() {
	p.change(func() {
		p.blackholed = 0
		if p.link.Err() != nil {
			p.link, p.cut = context.WithCancel(context.Background())
		}
	})
}

// Shape sets the rate, delay and loss of a direction, also for what is queued already.
func (p *Proxy) Shape(direction Direction, shape Shape) {
	p.each(direction, func(l *lane) { l.Shape = shape })
}

// Throttle limits the rate of each direction. Zero lifts the limit.
func (p *Proxy) Throttle(bytesPerSecond int) {
	p.each(Both, func(l *lane) { l.BitsPerSecond = 8 * bytesPerSecond })
}

// Stall stops a direction for a while, as a burst of loss or a change of cell does. It returns at once.
func (p *Proxy) Stall(direction Direction, pause time.Duration) {
	p.each(direction, func(l *lane) { l.stalledUntil = time.Now().Add(pause) })
}

// ForgetIdle puts a NAT on the link, which forgets a connection that has carried nothing for so long. Zero takes it away.
func (p *Proxy) ForgetIdle(after time.Duration, then Forgotten) {
	p.change(func() { p.idleLimit, p.forgotten = after, then })
}

// ForgetAll forgets the connections that are open, as a NAT does when it restarts.
func (p *Proxy) ForgetAll(then Forgotten) {
	p.change(func() { p.forgottenUpTo, p.forgotten = p.connections, then })
}

// Bytes returns how many bytes have been let through.
func (p *Proxy) Bytes(direction Direction) (n int64) {
	p.each(direction, func(l *lane) { n += l.passed })
	return n
}

// Queued returns how many bytes wait for the rate to let them through.
func (p *Proxy) Queued(direction Direction) (n int64) {
	p.each(direction, func(l *lane) { n += l.queued })
	return n
}

// Connections returns how many times a client has connected, also during a cut.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.connections
}

func (p *Proxy) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.changed.Broadcast()
}

func (p *Proxy) each(directions Direction, f func(*lane)) {
	p.change(func() {
		for direction, l := range p.lanes {
			if directions&direction != 0 {
				f(l)
			}
		}
	})
}

func (p *Proxy) admit(client *net.TCPConn) *proxyConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections++
	c := &proxyConn{Proxy: p, client: client, number: p.connections, active: time.Now().Add(p.roundTrip())}
	c.life, c.end = context.WithCancel(p.link)
	return c
}

// roundTrip needs the lock.
func (p *Proxy) roundTrip() time.Duration { return p.lanes[Up].Delay + p.lanes[Down].Delay }
