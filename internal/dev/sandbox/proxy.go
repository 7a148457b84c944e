package sandbox

import (
	"context"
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

// Proxy is a TCP link that can be made to fail.
type Proxy struct {
	Addr string

	target string
	wg     sync.WaitGroup

	mu          sync.Mutex
	changed     *sync.Cond
	link        context.Context // ended by a cut, and every connection with it
	cut         context.CancelFunc
	blackholed  Direction
	rate        int
	bytes       map[Direction]int64
	connections int
}

// StartProxy starts a proxy to target, a host:port.
func StartProxy(t T, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddr(t))
	must(t, err)
	p := &Proxy{Addr: listener.Addr().String(), target: target, bytes: map[Direction]int64{}}
	p.changed = sync.NewCond(&p.mu)
	p.link, p.cut = context.WithCancel(context.Background())
	p.wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			link := p.admit()
			p.wg.Go(func() { p.serve(link, client.(*net.TCPConn)) })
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

// Throttle limits each direction of each connection. Zero lifts the limit.
func (p *Proxy) Throttle(bytesPerSecond int) { p.change(func() { p.rate = bytesPerSecond }) }

// Bytes returns how many bytes have been let through.
func (p *Proxy) Bytes(direction Direction) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bytes[direction&Up] + p.bytes[direction&Down]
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

func (p *Proxy) admit() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections++
	return p.link
}

func (p *Proxy) serve(link context.Context, client *net.TCPConn) {
	defer client.Close()
	conn, err := new(net.Dialer).DialContext(link, "tcp", p.target)
	if err != nil {
		return
	}
	server := conn.(*net.TCPConn)
	defer server.Close()
	defer context.AfterFunc(link, func() {
		client.Close()
		server.Close()
	})()

	var pumps sync.WaitGroup
	pumps.Go(func() { p.pump(link, Up, client, server) })
	p.pump(link, Down, server, client)
	pumps.Wait()
}

func (p *Proxy) pump(link context.Context, direction Direction, from, to *net.TCPConn) {
	buffer := make([]byte, 16<<10)
	for {
		n, readErr := from.Read(buffer)
		for data := buffer[:n]; len(data) > 0; {
			size, delay := p.pace(len(data))
			select {
			case <-link.Done():
			case <-time.After(delay):
			}
			if !p.pass(link, direction, size) {
				return
			}
			if _, err := to.Write(data[:size]); err != nil {
				return
			}
			data = data[size:]
		}
		if readErr != nil {
			if p.pass(link, direction, 0) {
				_ = to.CloseWrite()
			}
			return
		}
	}
}

// pace returns how many of n bytes go next, and how long they take. Pieces are
// small under a throttle, so that a fault can land in the middle of a message.
func (p *Proxy) pace(n int) (int, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rate <= 0 {
		return n, 0
	}
	n = min(n, max(1, p.rate/20))
	return n, time.Duration(n) * time.Second / time.Duration(p.rate)
}

// pass waits out a black hole and counts n bytes. It returns false after a cut.
func (p *Proxy) pass(link context.Context, direction Direction, n int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.blackholed&direction != 0 && link.Err() == nil {
		p.changed.Wait()
	}
	if link.Err() != nil {
		return false
	}
	p.bytes[direction] += int64(n)
	return true
}
