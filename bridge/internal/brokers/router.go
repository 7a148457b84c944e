package brokers

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// router shows several connections to a session as one, which is up while any of them is.
type router struct {
	set  *Set
	plan *plan
	// marker shows when two URLs lead to one broker. Each connection leaves a retained message with it and its own
	// index, which the other then receives. It is new for each plan.
	marker string

	// calls lets one connection at a time into session and moves.
	calls   sync.Mutex
	session mqtt.Session
	moves   *moveSender // nil unless this is the bridge's main session

	mu         sync.Mutex
	outs       []mqtt.Publisher // by URL, and nil while disconnected
	lastBroker map[string]int   // the index of the URL on which each client last published
}

func newRouter(s *Set, p *plan, session mqtt.Session, isMain bool) *router {
	r := &router{set: s, plan: p, marker: rand.Text() + "/", session: session, outs: make([]mqtt.Publisher, len(p.urls)), lastBroker: map[string]int{}}
	if isMain {
		r.moves = newMoveSender(s.fleet, *p.move)
	}
	return r
}

// options returns o for the connection to the plan's URL with this index.
func (r *router) options(o mqtt.Options, index int) mqtt.Options {
	o.Broker = o.Broker.At(r.plan.urls[index])
	if r.moves != nil && len(r.plan.urls) > 1 {
		o.Subscribe = append(slices.Clone(o.Subscribe), topics.Marker(r.set.fleet))
	}
	return o
}

// split returns the levels of a topic such as outvane/v1/FLEET/BRANCH/CLIENT/KIND.
func split(topic string) (branch, client, kind string) {
	for range 3 {
		_, topic, _ = strings.Cut(topic, "/")
	}
	branch, topic, _ = strings.Cut(topic, "/")
	client, kind, _ = strings.Cut(topic, "/")
	return branch, client, kind
}

// Publish sends to the broker on which the client last published, or else to all.
func (r *router) Publish(m mqtt.Message) (taken bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	branch, client, _ := split(m.Topic)
	if i, known := r.lastBroker[client]; known && branch == "control" && r.outs[i] != nil {
		return r.outs[i].Publish(m)
	}
	for _, out := range r.outs {
		taken = out != nil && out.Publish(m) || taken
	}
	return taken
}

// setOut sets the connection to one URL, and reports whether any other is up.
func (r *router) setOut(i int, out mqtt.Publisher) (others bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outs[i] = nil
	others = slices.ContainsFunc(r.outs, func(out mqtt.Publisher) bool { return out != nil })
	r.outs[i] = out
	return others
}

// brokerSession is the session of the connection to one URL.
type brokerSession struct {
	*router
	index int
}

func (b brokerSession) Will() *mqtt.Message    { return b.session.Will() }
func (b brokerSession) Goodbye() *mqtt.Message { return b.session.Goodbye() }

func (b brokerSession) Connected(out mqtt.Publisher) {
	b.calls.Lock()
	defer b.calls.Unlock()
	if b.moves != nil && len(b.outs) > 1 {
		// A broker may discard a retained message of QoS 0.
		out.Publish(mqtt.Message{Topic: topics.Marker(b.set.fleet), Payload: []byte(b.marker + strconv.Itoa(b.index)), Retained: true, OnPuback: func() {}})
	}
	if !b.setOut(b.index, out) {
		b.session.Connected(b.router)
	}
}

func (b brokerSession) Disconnected(err error) {
	b.calls.Lock()
	defer b.calls.Unlock()
	if !b.setOut(b.index, nil) {
		b.session.Disconnected(err)
	}
}

func (b brokerSession) Received(m mqtt.Message) {
	branch, client, kind := split(m.Topic)
	if branch == "bridge" && client == "marker" {
		digits, ours := strings.CutPrefix(string(m.Payload), b.marker)
		if other, err := strconv.Atoi(digits); ours && err == nil && other != b.index && other >= 0 && other < len(b.outs) {
			b.set.sameBroker(b.plan, b.index, other)
		}
		return
	}
	// A will can come from the old broker after the device has published on the new one.
	isLive := !m.Retained && kind != string(topics.KindPresence) && (branch == "devices" || branch == "backlog" || branch == "identity")
	b.mu.Lock()
	if isLive && len(b.outs) > 1 {
		b.lastBroker[client] = b.index
	}
	// Devices are moved only while the bridge is connected to the first URL. That is the new broker, unless the bridge has an address of its own.
	newIsUp := b.outs[0] != nil
	b.mu.Unlock()

	b.calls.Lock()
	defer b.calls.Unlock()
	b.session.Received(m)
	if b.moves != nil && branch == "devices" {
		if kind == string(topics.KindState) {
			b.moves.noteState(client, m)
		}
		if isLive && newIsUp {
			b.moves.send(client, b.router, time.Now())
		}
	}
}
