package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/outvane/outvane/topics"
)

// idleError ends a connection that the path dropped while it was idle for longer than it had been before.
type idleError struct {
	error
	idle time.Duration
}

func (e idleError) Error() string { return fmt.Sprintf("after %v idle, %v", rounded(e.idle), e.error) }
func (e idleError) Unwrap() error { return e.error }

func rounded(d time.Duration) time.Duration {
	if d < time.Millisecond {
		return d.Round(time.Microsecond)
	} else if d < 10*time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}

// noteRead is called after each read from the network, beneath TLS, so a large message shows progress as it comes.
func (c *Conn) noteRead() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pings.read(time.Now())
	c.setTimer()
}

// ping needs the lock.
func (c *Conn) ping(now time.Time) {
	c.pings.pinged(now)
	c.pingsToWrite++
	c.wakeWriter()
}

// setTimer needs the lock. It waits for the first write, since no ping may come before the login.
func (c *Conn) setTimer() {
	if c.pings.lastWrite.IsZero() || c.ctx.Err() != nil {
		return
	}
	next := c.pings.due()
	if overdue, dead := c.pings.deadlines(); c.established && !dead.IsZero() {
		if !c.compared.Equal(c.pings.unansweredPingAt) {
			dead = overdue
		}
		if dead.Before(next) {
			next = dead
		}
	}
	c.timer.Reset(time.Until(next))
}

func (c *Conn) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.setTimer()
	now := time.Now()
	if !now.Before(c.pings.due()) {
		c.ping(now)
	}
	switch overdue, dead := c.pings.deadlines(); {
	case !c.established || dead.IsZero() || c.ctx.Err() != nil:
	case !now.Before(dead):
		c.cancel(causedError{fmt.Errorf("the broker answered no ping for %v", rounded(now.Sub(c.pings.unansweredPingAt))), topics.OutageNoAnswer})
	case !now.Before(overdue) && !c.compared.Equal(c.pings.unansweredPingAt):
		pingedAt := c.pings.unansweredPingAt
		c.compared = pingedAt
		c.workers.Go(func() { c.compareWithNewConn(pingedAt) })
	}
}

// compareWithNewConn ends the connection if a new one is answered while the ping sent at pingedAt still is not. That distinguishes
// a connection that a NAT has dropped from a slow link, on which a new connection is no quicker than the old one.
func (c *Conn) compareWithNewConn(pingedAt time.Time) {
	ctx, cancel := context.WithTimeout(c.ctx, SilenceLimit)
	defer cancel()
	start := time.Now()
	if !c.newConnIsAnswered(ctx) {
		return
	}
	took := time.Since(start)
	select {
	case <-ctx.Done():
		return
	case <-time.After(2*took + time.Second): // both may have waited for the same stall
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pings.unansweredPingAt.Equal(pingedAt) {
		err := fmt.Errorf("the connection answered no ping for %v, while a new one was answered in %v", rounded(time.Since(pingedAt)), rounded(took))
		c.cancel(c.withIdleTime(causedError{err, topics.OutageNoAnswer}))
	}
}

// newConnIsAnswered opens a second TCP connection, closes it, and reports whether the broker does the same. That evicts
// no client, and crosses the whole path, also where a modem accepts connections itself.
func (c *Conn) newConnIsAnswered(ctx context.Context) bool {
	socket, err := dialTCP(ctx, c.socket.RemoteAddr().String(), c.meter)
	if err != nil {
		return errors.Is(err, syscall.ECONNREFUSED)
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	_ = socket.CloseWrite() // it fails after a reset, which is an answer too
	_, err = io.Copy(io.Discard, socket)
	return err == nil || errors.Is(err, syscall.ECONNRESET)
}

// withIdleTime wraps err in an [idleError] if the idle time may be its cause. It needs the lock.
func (c *Conn) withIdleTime(err error) error {
	if now := time.Now(); c.pings.idleLongerThanSurvived(now) {
		return idleError{err, c.pings.idle(now)}
	}
	return err
}

// fail ends the connection for an error of its socket.
func (c *Conn) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, syscall.ECONNRESET) {
		err = c.withIdleTime(err)
	} else if errors.Is(err, io.EOF) {
		err = fmt.Errorf("the connection was closed from the broker's side (%w)", err)
	}
	c.cancel(err)
}

func (c *Conn) setKeepAlive(k *keepAlive) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pings.period = cmp.Or(k.period, MaxKeepAlive)
	c.meter.keepAlive.Store(int64(k.pingPeriod()))
	c.setTimer()
}
