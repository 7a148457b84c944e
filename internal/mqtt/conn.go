package mqtt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	connectTimeout = 30 * time.Second
	// writeTimeout ends a half-open link, on which even the ping would block.
	writeTimeout   = 30 * time.Second
	goodbyeTimeout = 2 * time.Second
	subackRefused  = 0x80
)

// Conn is one connection to the broker. It is never reused: paho's own
// reconnecting reports lost messages as delivered, and forgets subscriptions.
type Conn struct {
	client mqtt.Client
	socket net.Conn
	// life ends with the connection, and its cause says why.
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	queue []Message
	room  int // bytes that the queue may still take
	ready chan struct{}
}

// Dial connects once and subscribes. Received is called for each message, in
// order, and must not block. The caller closes the connection.
func Dial(ctx context.Context, o Options, will *Message, received func(Message)) (*Conn, error) {
	endpoint, err := o.Broker.Resolve()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	socket, err := dial(ctx, endpoint, o.Meter)
	if err != nil {
		return nil, explain(err)
	}
	c := &Conn{socket: socket, room: o.QueueBytes, ready: make(chan struct{}, 1)}
	c.life, c.end = context.WithCancelCause(context.Background())

	options := mqtt.NewClientOptions().
		SetClientID(o.ClientID).SetUsername(endpoint.Username).SetPassword(endpoint.Password).
		SetProtocolVersion(4).SetCleanSession(true).SetAutoReconnect(false).
		SetKeepAlive(o.KeepAlive).SetPingTimeout(min(o.KeepAlive, writeTimeout)).
		SetWriteTimeout(writeTimeout).SetConnectTimeout(connectTimeout).
		SetLogger(slog.New(slog.DiscardHandler)). // by default paho formats each debug line, and then discards it
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) { return socket, nil }).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { c.end(err) }).
		SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) {
			received(Message{Topic: m.Topic(), Payload: m.Payload(), Retained: m.Retained()})
		})
	options.Servers = []*url.URL{endpoint.URL}
	if will != nil {
		options.SetBinaryWill(will.Topic, will.Payload, 1, will.Retained)
	}
	c.client = mqtt.NewClient(options)

	// Closing the socket is the one way to interrupt paho's handshake.
	keep := context.AfterFunc(ctx, func() { socket.Close() })
	defer keep()
	if err := c.handshake(ctx, o.Subscribe); err != nil {
		c.end(err)
		c.Close()
		// The reset that follows a refused certificate can overtake the alert that explains it.
		if errors.Is(err, packets.ErrorNetworkError) && endpoint.Certificate() != nil && ctx.Err() == nil {
			if refusal := endpoint.ProbeTLS(ctx); Revoked(refusal) {
				return nil, fmt.Errorf("%w: this identity has been retired", refusal)
			}
		}
		return nil, explain(err)
	}
	// Close does not wait for this one. Paho holds a message that it was handed as the
	// connection broke for the whole write timeout, and nothing can interrupt that.
	go c.write()
	return c, nil
}

func (c *Conn) handshake(ctx context.Context, filters []string) error {
	connect := c.client.Connect()
	if connect.Wait(); connect.Error() != nil {
		return connect.Error()
	}
	for _, filter := range filters {
		// QoS 0 is enough: acks and digests run from end to end.
		token := c.client.Subscribe(filter, 0, nil)
		if err := c.await(ctx, token); err != nil {
			return fmt.Errorf("subscribing to %s: %w", filter, err)
		}
		if suback, ok := token.(*mqtt.SubscribeToken); ok && suback.Result()[filter] == subackRefused {
			return fmt.Errorf("the broker refuses a subscription to %s: allow it in the ACL", filter)
		}
	}
	return nil
}

func (c *Conn) await(ctx context.Context, token mqtt.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-c.life.Done():
		return context.Cause(c.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// LocalAddr returns the address from which the broker is reached.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// Done is closed when the connection has ended, and [Conn.Err] then says why.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err says why the connection ended.
func (c *Conn) Err() error { return context.Cause(c.life) }

// Publish implements [Publisher].
func (c *Conn) Publish(m Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.room <= 0 || c.life.Err() != nil {
		return false
	}
	c.room -= m.size()
	c.queue = append(c.queue, m)
	select {
	case c.ready <- struct{}{}:
	default:
	}
	return true
}

// write feeds paho, whose Publish blocks when the link is slow.
func (c *Conn) write() {
	for {
		select {
		case <-c.life.Done():
			return
		case <-c.ready:
		}
		c.mu.Lock()
		batch := c.queue
		c.queue = nil
		c.mu.Unlock()
		for _, m := range batch {
			if c.life.Err() != nil {
				return
			}
			c.send(m)
			c.mu.Lock()
			c.room += m.size()
			c.mu.Unlock()
		}
	}
}

func (c *Conn) send(m Message) {
	if m.Confirmed == nil {
		c.client.Publish(m.Topic, 0, m.Retained, m.Payload)
		return
	}
	token := c.client.Publish(m.Topic, 1, m.Retained, m.Payload)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return
	}
	c.workers.Go(func() {
		if c.await(context.Background(), token) == nil {
			m.Confirmed()
		}
	})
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

// Close disconnects politely, so that the broker discards the will.
func (c *Conn) Close() {
	if c.life.Err() == nil {
		c.end(net.ErrClosed)
		c.client.Disconnect(uint(goodbyeTimeout.Milliseconds()))
	}
	c.socket.Close()
	c.mu.Lock() // past this, no worker starts
	c.queue = nil
	c.mu.Unlock()
	c.workers.Wait()
}
