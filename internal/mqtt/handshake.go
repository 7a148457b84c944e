package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/outvane/outvane/topics"
)

const (
	// firstHandshakeTimeout is how long a first attempt to connect may hear nothing. It bounds each step, not their sum.
	firstHandshakeTimeout = time.Minute
	// maxHandshakeTimeout is past what brokers allow: mosquitto hangs up on a client that has not logged in within 90 s.
	maxHandshakeTimeout = 4 * time.Minute
	// minAnnouncedKeepAlive is the shortest keepalive sent in CONNECT. The broker waits 1.5 times as long, which leaves slack for a late ping.
	minAnnouncedKeepAlive = 11 * time.Second
	// MaxKeepAlive is the most that MQTT can express.
	MaxKeepAlive  = math.MaxUint16 * time.Second
	subackRefused = 0x80
)

var errNoAnswer = errors.New("nothing came from the broker")

// Dial connects once and subscribes. The callback received is called for each message, in
// order, and must not block. The caller closes the connection.
func Dial(ctx context.Context, o Options, will *Message, received func(Message)) (*Conn, error) {
	return dialWithin(ctx, o, firstHandshakeTimeout, will, received)
}

func dialWithin(ctx context.Context, o Options, silence time.Duration, will *Message, received func(Message)) (*Conn, error) {
	endpoint, err := o.Broker.Resolve()
	if err != nil {
		return nil, err
	}
	c := &Conn{
		meter: o.Meter, hasWill: will != nil, queueRoom: o.QueueBytes, awaitingPuback: map[uint16]func(){},
		writerWake: make(chan struct{}, 1), writerDone: make(chan struct{}), replies: make(chan packets.ControlPacket, 1),
		pings: pings{period: cmp.Or(o.KeepAlive, MaxKeepAlive), lastRead: time.Now()},
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	defer context.AfterFunc(ctx, func() { c.cancel(ctx.Err()) })()
	go c.limitHandshake(silence)

	if c.socket, err = dial(c.ctx, endpoint, o.Meter, c.noteRead); err != nil {
		c.cancel(explain(err))
		return nil, c.Err()
	}
	c.mu.Lock()
	c.timer = time.AfterFunc(MaxKeepAlive, c.tick)
	c.mu.Unlock()
	c.workers.Go(c.write)
	c.workers.Go(func() { c.read(newReader(c.socket, o), received) })

	if err = c.logIn(connectPacket(o, endpoint, will)); err == nil && len(o.Subscribe) > 0 {
		err = c.subscribe(o.Subscribe)
	}
	if err != nil {
		c.cancel(err)
		c.Close()
		// The reset that follows a refused certificate can overtake the alert that explains it.
		if errors.Is(err, errNoLogin) && endpoint.Certificate() != nil {
			if refusal := endpoint.ProbeTLS(ctx); Revoked(refusal) {
				return nil, fmt.Errorf("%w: this identity has been retired", refusal)
			} else if isTLS(refusal) {
				err = fmt.Errorf("%w: %w", errNoLogin, refusal)
			}
		}
		return nil, cmp.Or(ctx.Err(), explain(err))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.established, c.pings.survived = true, 0 // a slow handshake was not idle
	return c, nil
}

// limitHandshake ends a connection that falls silent before it is established.
func (c *Conn) limitHandshake(silence time.Duration) {
	for left := silence; left > 0; {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(left):
		}
		c.mu.Lock()
		established := c.established
		left = silence - time.Since(c.pings.lastRead)
		c.mu.Unlock()
		if established {
			return
		}
	}
	c.cancel(fmt.Errorf("%w for %v", errNoAnswer, silence))
}

func connectPacket(o Options, e Endpoint, will *Message) *packets.ConnectPacket {
	p := &packets.ConnectPacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Connect}, ProtocolName: "MQTT", ProtocolVersion: 4,
		CleanSession: true, ClientIdentifier: o.ClientID,
		Keepalive:    uint16(min(max(o.KeepAlive, minAnnouncedKeepAlive), MaxKeepAlive).Seconds()),
		UsernameFlag: e.Username != "", Username: e.Username, PasswordFlag: e.Password != "", Password: []byte(e.Password),
	}
	if will != nil {
		p.WillFlag, p.WillQos, p.WillRetain, p.WillTopic, p.WillMessage = true, 1, will.Retained, will.Topic, will.Payload
	}
	return p
}

var errNoLogin = errors.New("the connection ended before the login was answered")

func (c *Conn) logIn(connect *packets.ConnectPacket) error {
	reply, err := c.request(connect)
	connack, ok := reply.(*packets.ConnackPacket)
	switch {
	case errors.Is(err, errNoAnswer):
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", errNoLogin, err)
	case !ok:
		return errors.New("the answer to the login is not MQTT's: check the URL's scheme and port")
	case connack.ReturnCode != packets.Accepted:
		err = cmp.Or(packets.ConnErrors[connack.ReturnCode], fmt.Errorf("the broker refuses the login with the code %d", connack.ReturnCode))
		return causedError{err, topics.OutageLoginRefused}
	}
	return nil
}

// subscribe asks for QoS 0, which is enough: acks and digests run from end to end.
func (c *Conn) subscribe(filters []string) error {
	reply, err := c.request(&packets.SubscribePacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Subscribe, Qos: 1}, MessageID: 1, Topics: filters, Qoss: make([]byte, len(filters)),
	})
	if err != nil {
		return fmt.Errorf("subscribing to %s: %w", strings.Join(filters[:min(len(filters), 4)], ", "), err)
	}
	suback, ok := reply.(*packets.SubackPacket)
	if !ok || len(suback.ReturnCodes) != len(filters) {
		return errors.New("the broker's answer to a subscription is not MQTT's")
	}
	if i := slices.Index(suback.ReturnCodes, subackRefused); i >= 0 {
		return causedError{fmt.Errorf("the broker refuses a subscription to %s: allow it in the ACL", filters[i]), topics.OutageLoginRefused}
	}
	return nil
}

// request sends one step of the handshake, and takes the round trip from its reply.
func (c *Conn) request(packet packets.ControlPacket) (reply packets.ControlPacket, err error) {
	start := time.Now()
	c.mu.Lock()
	c.enqueue(outgoing{packet: packet})
	c.mu.Unlock()
	select {
	case reply = <-c.replies:
	case <-c.ctx.Done():
		if len(c.replies) == 0 {
			return nil, c.Err()
		}
		reply = <-c.replies // a refusal, and then the hang-up
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pings.roundTrip = time.Since(start)
	c.meter.setRoundTrip(c.pings.roundTrip)
	return reply, nil
}
