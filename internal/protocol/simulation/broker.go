package simulation

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
)

// broker is MQTT with clean sessions. What a client publishes arrives in order,
// as over TCP. What a subscriber receives is in order only within each topic.
type broker struct {
	w         *world
	downUntil time.Duration
	conns     map[string]*conn // by client id
	retained  map[string][]byte
	// packetLimit, if set, bounds a payload. Some brokers hang up on a larger one, and some only drop it.
	packetLimit int
	hangsUp     bool

	published map[string]int // by topic
	bytes     int
}

func newBroker(w *world) *broker {
	return &broker{
		w: w, conns: map[string]*conn{}, retained: map[string][]byte{}, published: map[string]int{},
		packetLimit: pick(w, 0, 0, 800), hangsUp: w.chance(0.5),
	}
}

const bridgeID = "bridge"

// wire is the network path between one machine and the broker. Each fault's field holds the time at which it ends.
type wire struct {
	latency time.Duration // one way
	rate    int           // bytes a second each way, or zero for no limit
	room    int           // bytes that may wait to be written

	up, down lane

	cut, lossy, duplicating, receivesNothing, denied time.Duration
	stalledUp, stalledDown                           time.Duration
	deniedTopics                                     string // the ACL drops topics that contain this
	hungUp                                           func()
}

// lane is one direction of a wire. Bytes queue for it.
type lane struct {
	freeAt time.Duration
	bytes  int // in total
}

// arrivalTime returns when a message arrives that is sent now, or at the end of a stall.
func (w *wire) arrivalTime(l *lane, size int, from time.Duration) time.Duration {
	if l.bytes += size; w.rate == 0 {
		return from + w.latency
	}
	l.freeAt = max(l.freeAt, from) + time.Duration(size)*time.Second/time.Duration(w.rate)
	return l.freeAt + w.latency
}

const pubackBytes = 4

func packetBytes(m mqtt.Message) int { return len(m.Topic) + len(m.Payload) + 6 }

// client does for a session what [mqtt.Run] does.
type client struct {
	w          *world
	id         string
	wire       *wire
	session    mqtt.Session
	maxBackoff time.Duration
	keepAlive  time.Duration

	backoff time.Duration
	conn    *conn
	gone    bool
}

// conn has two ends: the client's and the broker's. Either can close while the other stays open.
type conn struct {
	*client
	will                       *mqtt.Message
	openAtClient, openAtBroker bool
	queued                     int
	lastUp                     time.Duration
	lastDown                   map[string]time.Duration // by topic
}

var errLink = errors.New("the link is down")

func (c *client) dial() {
	if c.gone {
		return
	}
	w, b := c.w, c.w.broker
	will := c.session.Will()
	if w.now < max(b.downUntil, c.wire.cut) {
		c.retry()
		return
	}
	if old := b.conns[c.id]; old != nil {
		old.hangUp()
	}
	c.conn = &conn{client: c, will: will, openAtClient: true, openAtBroker: true, lastDown: map[string]time.Duration{}}
	b.conns[c.id], c.wire.up.freeAt, c.wire.down.freeAt = c.conn, 0, 0
	for _, topic := range slices.Sorted(maps.Keys(b.retained)) {
		if subscriber(topic) == c.id {
			c.conn.deliver(mqtt.Message{Topic: topic, Payload: b.retained[topic], Retained: true})
		}
	}
	c.session.Connected(c.conn)
}

func (c *client) retry() {
	c.session.Disconnected(errLink)
	c.backoff = max(500*time.Millisecond, min(2*c.backoff, c.maxBackoff))
	c.w.after(c.backoff/2+c.w.upTo(c.backoff/2), c.dial)
}

// disconnect disconnects cleanly: the client sends its goodbye, and the broker discards the will.
func (c *client) disconnect() {
	if conn := c.conn; conn != nil && conn.openAtClient {
		if goodbye := c.session.Goodbye(); goodbye != nil && conn.Publish(*goodbye) {
			conn.upward(0, func() { conn.will = nil })
		}
	}
	c.kill()
}

// kill ends the client's process. What it has written still arrives.
func (c *client) kill() {
	c.gone = true
	if conn := c.conn; conn != nil {
		conn.openAtClient = false
		conn.upward(0, func() { c.w.after(pick(c.w, 0, c.keepAlive), conn.closeAtBroker) })
	}
}

// cut breaks the wire. Each end notices at a random time within the keepalive.
func (c *client) cut() {
	if conn := c.conn; conn != nil {
		conn.lastUp = forever
		conn.lastDown = nil
		c.w.after(c.w.upTo(c.keepAlive), conn.closeAtClient)
		c.w.after(c.w.upTo(c.keepAlive), conn.closeAtBroker)
	}
}

const forever = 1000 * time.Hour

func (c *conn) hangUp() {
	c.closeAtBroker()
	c.w.after(c.wire.latency, c.closeAtClient)
}

func (c *conn) closeAtClient() {
	if c.openAtClient {
		c.openAtClient = false
		c.retry()
	}
}

func (c *conn) closeAtBroker() {
	if !c.openAtBroker {
		return
	}
	c.openAtBroker = false
	delete(c.w.broker.conns, c.id)
	if c.will != nil {
		c.w.broker.route(*c.will)
	}
}

// Publish implements [mqtt.Publisher].
func (c *conn) Publish(m mqtt.Message) bool {
	if !c.openAtClient || c.queued >= c.wire.room {
		return false
	}
	c.queued += len(m.Payload)
	c.w.broker.published[m.Topic]++
	c.w.broker.bytes += len(m.Payload)
	c.upward(packetBytes(m), func() {
		if c.queued -= len(m.Payload); c.openAtBroker {
			c.accept(m)
		}
	})
	return true
}

func (c *conn) upward(size int, arrive func()) {
	c.lastUp = max(c.lastUp, c.wire.arrivalTime(&c.wire.up, size, max(c.w.now, c.wire.stalledUp)))
	c.w.after(c.lastUp-c.w.now, arrive)
}

func (c *conn) accept(m mqtt.Message) {
	w, b := c.w, c.w.broker
	switch {
	case b.packetLimit > 0 && len(m.Payload) > b.packetLimit:
		if b.hangsUp {
			c.wire.hungUp()
			c.hangUp()
			return
		}
	case w.now < c.wire.denied && strings.Contains(m.Topic, c.wire.deniedTopics):
	case w.now < c.wire.lossy && w.chance(0.4):
	default:
		b.route(m)
	}
	if m.OnPuback != nil { // a broker also confirms what it drops
		c.downward("", pubackBytes, 0, m.OnPuback)
	}
}

func subscriber(topic string) string {
	if _, rest, ok := strings.Cut(topic, "/control/"); ok {
		device, _, _ := strings.Cut(rest, "/")
		return device
	}
	return bridgeID
}

func (b *broker) route(m mqtt.Message) {
	if m.Retained {
		b.retained[m.Topic] = m.Payload
	}
	c := b.conns[subscriber(m.Topic)]
	if c == nil || b.w.now < c.wire.receivesNothing || b.w.now < c.wire.lossy && b.w.chance(0.4) {
		return
	}
	m.Retained = false
	if c.deliver(m); b.w.now < c.wire.duplicating {
		c.deliver(m)
	}
}

// maxReorder is how far one topic can overtake another.
const maxReorder = 150 * time.Millisecond

func (c *conn) deliver(m mqtt.Message) {
	c.downward(m.Topic, packetBytes(m), c.w.upTo(maxReorder), func() { c.session.Received(m) })
}

func (c *conn) downward(topic string, size int, extra time.Duration, arrive func()) {
	if c.lastDown == nil {
		return // the wire is cut
	}
	at := max(c.lastDown[topic], c.wire.arrivalTime(&c.wire.down, size, max(c.w.now, c.wire.stalledDown))+extra)
	c.lastDown[topic] = at
	c.w.after(at-c.w.now, func() {
		if c.openAtClient && c.lastDown != nil {
			arrive()
		}
	})
}

// restart takes the broker down for span. In a clean shutdown it first sends its devices' wills.
func (b *broker) restart(span time.Duration) {
	b.downUntil = max(b.downUntil, b.w.now+span+time.Second)
	orderly := b.w.chance(0.5)
	for _, id := range slices.Sorted(maps.Keys(b.conns)) {
		c := b.conns[id]
		if !orderly {
			c.will = nil
		}
		if orderly && id == bridgeID {
			b.w.after(time.Second, c.hangUp)
		} else {
			c.hangUp()
		}
	}
	if b.w.chance(0.5) {
		clear(b.retained)
	}
}
