// Package mqtt keeps a connection to an MQTT broker. It is the only user of
// paho, and holds no message across connections: delivery is its callers' job.
package mqtt

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"time"

	"github.com/rs/zerolog"
)

// Message is one MQTT message.
type Message struct {
	Topic   string
	Payload []byte
	// Retained asks the broker to keep the message. On one received, it marks a kept copy.
	Retained bool
	// OnPuback, if set, raises the QoS from 0 to 1, and is called when the broker has taken the message.
	OnPuback func()
}

func (m Message) size() int { return len(m.Topic) + len(m.Payload) }

// Publisher is the sending side of one connection.
type Publisher interface {
	// Publish queues m and never blocks. It returns false if the link is full or down.
	Publish(m Message) bool
}

// Session has the callbacks of a client that [Run] keeps connected. They must not wait for the network.
type Session interface {
	// Will returns the last will for the next attempt to connect, or nil.
	Will() *Message
	Connected(Publisher)
	// Received is called for each message, in order. The first call may come just before Connected.
	Received(Message)
	// Disconnected follows a lost connection, and also a failed attempt.
	Disconnected(error)
	// Goodbye returns the message to publish at a clean stop, or nil.
	Goodbye() *Message
}

// Options configure a link.
type Options struct {
	Broker Broker
	// ClientID stays the same across connections, so that an old will cannot come after the next connection's presence.
	ClientID  string
	Subscribe []string
	// KeepAlive is the longest time between writes. The broker takes half as long again to notice a dead link.
	KeepAlive time.Duration
	// Heartbeat is the period at which the session publishes anyway. With it, and without
	// FixedKeepAlive, [Run] shortens the keepalive when a NAT drops idle connections.
	Heartbeat      time.Duration
	FixedKeepAlive bool
	// KeepAliveFile, if set, keeps the shortened keepalive across restarts.
	KeepAliveFile string
	// MaxDailyPingBytes, if not zero, bounds what a shortened keepalive may cost.
	MaxDailyPingBytes int64
	// MaxBackoff bounds the wait between attempts.
	MaxBackoff time.Duration
	// QueueBytes bounds what waits to be written.
	QueueBytes int
	// BorrowPayloads makes a received payload valid only until Received returns, which saves a copy of each.
	BorrowPayloads bool
	// Meter, if set, measures the link.
	Meter *Meter
	Log   zerolog.Logger
}

const (
	firstBackoff = 500 * time.Millisecond
	// maxCauses bounds the distinct errors that are logged in one outage.
	maxCauses = 16
	// A shorter connection does not reset the backoff, so that two clients with
	// one id, which evict each other, slow down.
	steadyConnection = 30 * time.Second
)

// Run keeps a session connected to the broker until ctx ends. Each connection passes its messages to session.Received.
func Run(ctx context.Context, o Options, session Session) {
	o.Meter = cmp.Or(o.Meter, new(Meter))
	backoff, handshakeTimeout, keepAlive := firstBackoff, firstHandshakeTimeout, newKeepAlive(o, time.Now())
	loggedCauses := map[string]bool{} // of this outage
	for {
		bytesBefore := o.Meter.Bytes()
		conn, err := dialWithin(ctx, o, handshakeTimeout, session.Will(), session.Received)
		switch {
		case err == nil:
			o.Log.Info().Stringer("broker", o.Broker).Stringer("roundTrip", rounded(conn.RoundTrip())).Msg("connected to the broker")
			start, connectBytes := time.Now(), o.Meter.Bytes()-bytesBefore
			err = serve(ctx, conn, session, keepAlive)
			if ctx.Err() == nil {
				o.Log.Warn().Err(err).Stringer("connectedFor", rounded(time.Since(start))).Msg("lost the broker")
			}
			// A connection that died while idle was probably dropped by a NAT, so the keepalive is shortened.
			idleErr, diedIdle := errors.AsType[idleError](err)
			if diedIdle {
				keepAlive.dropped(time.Now(), idleErr.idle, connectBytes)
			}
			if diedIdle || time.Since(start) > steadyConnection {
				backoff = firstBackoff
			}
			clear(loggedCauses)
			handshakeTimeout = min(max(firstHandshakeTimeout, 4*conn.RoundTrip()), maxHandshakeTimeout)
		case ctx.Err() == nil && !loggedCauses[cause(err)] && len(loggedCauses) < maxCauses:
			loggedCauses[cause(err)] = true
			o.Log.Warn().Err(err).Stringer("broker", o.Broker).Msg("cannot connect to the broker; will keep trying")
		}
		if errors.Is(err, errNoAnswer) {
			handshakeTimeout = min(2*handshakeTimeout, maxHandshakeTimeout)
		}
		session.Disconnected(err)

		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff/2 + rand.N(backoff/2)):
			backoff = max(firstBackoff, min(2*backoff, o.MaxBackoff))
		}
	}
}

// serve hands the session a connection, and returns when that or ctx has ended.
func serve(ctx context.Context, conn *Conn, session Session, keepAlive *keepAlive) error {
	defer conn.Close()
	conn.setKeepAlive(keepAlive)
	session.Connected(conn)
	for {
		keepAlive.save()
		select {
		case <-conn.Done():
			return conn.Err()
		case <-time.After(time.Until(keepAlive.trialAt)):
			keepAlive.tryLonger(time.Now())
			conn.setKeepAlive(keepAlive)
		case <-ctx.Done():
			if goodbye := session.Goodbye(); goodbye != nil {
				goodbye.OnPuback = func() {} // this asks for QoS 1, since a broker may discard a retained message of QoS 0
				if !conn.Publish(*goodbye) {
					conn.cancel(net.ErrClosed) // with no DISCONNECT, the broker publishes the will instead
				}
			}
			return net.ErrClosed
		}
	}
}

// cause is an error without the port numbers that change at each attempt.
func cause(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return err.Error()
}
