package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// linkEnds is the two ends of one connection through a proxy.
type linkEnds struct{ client, server net.Conn }

func startLink(t *testing.T) (proxy *Proxy, connect func() linkEnds) {
	listener, err := net.Listen("tcp", FreeAddr(t))
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	proxy = StartProxy(t, listener.Addr().String())
	return proxy, func() linkEnds {
		client := dial(t, proxy.Addr)
		server, err := listener.Accept()
		must(t, err)
		t.Cleanup(func() { server.Close() })
		return linkEnds{client, server}
	}
}

func dial(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	must(t, err)
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(Timeout)))
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func expectNothing(t *testing.T, conn net.Conn, wait time.Duration, want error) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(wait)))
	if n, err := conn.Read(make([]byte, 1)); n != 0 || !errors.Is(err, want) {
		t.Fatalf("read %d bytes, %v; want %v", n, err, want)
	}
}

func TestCutLosesWhatWasHeldAndRefusesUntilRestored(t *testing.T) {
	proxy, connect := startLink(t)
	link := connect()
	proxy.Blackhole(Up)
	send(t, link.client, "lost")
	proxy.Cut()
	expectNothing(t, link.server, Timeout, io.EOF)
	expectNothing(t, dial(t, proxy.Addr), Timeout, io.EOF)

	proxy.Restore()
	link = connect()
	send(t, link.client, "ping")
	expect(t, link.server, "ping")
	send(t, link.server, "ok")
	expect(t, link.client, "ok")
	got := [4]int64{proxy.Bytes(Up), proxy.Bytes(Down), proxy.Bytes(Both), int64(proxy.Connections())}
	if want := [4]int64{4, 2, 6, 3}; got != want {
		t.Errorf("bytes up, down and both, and connections: got %v, want %v", got, want)
	}
}

func TestBlackholeHoldsOneDirectionAndItsClose(t *testing.T) {
	for _, direction := range []Direction{Up, Down} {
		proxy, connect := startLink(t)
		link := connect()
		from, to := link.client, link.server
		if direction == Down {
			from, to = to, from
		}
		proxy.Blackhole(direction)
		send(t, from, "held")
		send(t, to, "other way")
		expect(t, from, "other way")
		from.Close()
		expectNothing(t, to, 50*time.Millisecond, os.ErrDeadlineExceeded)

		proxy.Restore()
		expect(t, to, "held")
		expectNothing(t, to, Timeout, io.EOF)
	}
}

func TestThrottleSlowsAndLosesNothing(t *testing.T) {
	proxy, connect := startLink(t)
	link := connect()
	proxy.Throttle(10_000)
	text := strings.Repeat("0123456789", 200)
	start := time.Now()
	send(t, link.client, text)
	expect(t, link.server, text)
	if took := time.Since(start); took < 200*time.Millisecond {
		t.Errorf("2,000 bytes at 10,000 a second took %v", took)
	}
}

func TestARateHasADeepQueueAndCanChange(t *testing.T) {
	proxy, connect := startLink(t)
	link := connect()
	proxy.Shape(Up, Shape{BitsPerSecond: 80})
	text := strings.Repeat("0123456789", 50_000)
	send(t, link.client, text)
	send(t, link.server, text)
	expect(t, link.client, text)
	Eventually(t, "the queue to take it all", func() error {
		if queued := proxy.Queued(Up); queued < 490_000 {
			return fmt.Errorf("it holds %d bytes", queued)
		}
		return nil
	})
	proxy.Shape(Up, Shape{})
	expect(t, link.server, text)
	if queued := proxy.Queued(Both); queued != 0 {
		t.Errorf("%d bytes are still queued", queued)
	}
}

func TestDelayLossAndStallsTakeTheirTime(t *testing.T) {
	const delay = 50 * time.Millisecond
	for name, c := range map[string]struct {
		shape        Shape
		stall, least time.Duration
	}{
		"delay": {Shape{Delay: delay}, 0, 4 * delay}, // TCP's handshake is the first round trip
		"loss":  {Shape{Loss: 1}, 0, 2 * resendAfter},
		"stall": {Shape{}, 4 * delay, 4 * delay},
	} {
		proxy, connect := startLink(t)
		start := time.Now()
		proxy.Shape(Both, c.shape)
		proxy.Stall(Down, c.stall)
		link := connect()
		send(t, link.client, "ping")
		expect(t, link.server, "ping")
		send(t, link.server, "ok")
		expect(t, link.client, "ok")
		if took := time.Since(start); took < c.least {
			t.Errorf("%s: took %v, want at least %v", name, took, c.least)
		}
	}
}

func TestANATForgetsAnIdleConnectionAndNeverTellsTheTarget(t *testing.T) {
	for _, then := range []Forgotten{Drop, Reset} {
		proxy, connect := startLink(t)
		link := connect()
		proxy.ForgetIdle(time.Millisecond, then)
		expectNothing(t, link.client, 20*time.Millisecond, os.ErrDeadlineExceeded)
		send(t, link.server, "lost")
		send(t, link.client, "lost")
		if then == Reset {
			expectNothing(t, link.client, Timeout, syscall.ECONNRESET)
		} else {
			expectNothing(t, link.client, 50*time.Millisecond, os.ErrDeadlineExceeded)
		}
		link.client.Close()
		expectNothing(t, link.server, 50*time.Millisecond, os.ErrDeadlineExceeded)

		proxy.ForgetIdle(time.Hour, then)
		link = connect()
		send(t, link.client, "ping")
		expect(t, link.server, "ping")
	}
}
