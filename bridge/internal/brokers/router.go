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
	// marker starts the retained message that each connection leaves, and is new for each plan.
	marker string

	// calls lets one connection at a time into the session and the orders.
	calls   sync.Mutex
	session mqtt.Session
	orders  *orders // nil unless this is the bridge's own session

	mu    sync.Mutex
	outs  []mqtt.Publisher // by URL, and nil while disconnected
	heard map[string]int   // where each client last spoke
}

func newRouter(s *Set, p *plan, session mqtt.Session, leads bool) *router {
	r := &router{set: s, plan: p, marker: rand.Text() + "/", session: session, outs: make([]mqtt.Publisher, len(p.urls)), heard: map[string]int{}}
	if leads && p.order != nil {
		r.orders = newOrders(s.fleet, *p.order)
	}
	return r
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

// Publish sends to the broker on which the client last spoke, or else to all.
func (r *router) Publish(m mqtt.Message) (taken bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	branch, client, _ := split(m.Topic)
	if i, known := r.heard[client]; known && branch == "control" && r.outs[i] != nil {
		return r.outs[i].Publish(m)
	}
	for _, out := range r.outs {
		taken = out != nil && out.Publish(m) || taken
	}
	return taken
}

// setOut reports whether any other connection is up.
func (r *router) setOut(i int, out mqtt.Publisher) (others bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outs[i] = nil
	others = slices.ContainsFunc(r.outs, func(out mqtt.Publisher) bool { return out != nil })
	r.outs[i] = out
	return others
}

// link is the session of the connection to one URL.
type link struct {
	*router
	index int
}

func (l link) Will() *mqtt.Message    { return l.session.Will() }
func (l link) Goodbye() *mqtt.Message { return l.session.Goodbye() }

func (l link) Connected(out mqtt.Publisher) {
	l.calls.Lock()
	defer l.calls.Unlock()
	if l.orders != nil && len(l.outs) > 1 {
		// A broker may discard a retained message of QoS 0.
		out.Publish(mqtt.Message{Topic: topics.Marker(l.set.fleet), Payload: []byte(l.marker + strconv.Itoa(l.index)), Retained: true, Confirmed: func() {}})
	}
	if !l.setOut(l.index, out) {
		l.session.Connected(l.router)
	}
}

func (l link) Disconnected(err error) {
	l.calls.Lock()
	defer l.calls.Unlock()
	if !l.setOut(l.index, nil) {
		l.session.Disconnected(err)
	}
}

func (l link) Received(m mqtt.Message) {
	branch, client, kind := split(m.Topic)
	if branch == "bridge" && client == "marker" {
		digits, ours := strings.CutPrefix(string(m.Payload), l.marker)
		if other, err := strconv.Atoi(digits); ours && err == nil && other != l.index && other >= 0 && other < len(l.outs) {
			l.set.sameBroker(l.plan, l.index, other)
		}
		return
	}
	// A will can come from the old broker after the device has spoken on the new one.
	speaks := !m.Retained && kind != string(topics.KindPresence) && (branch == "devices" || branch == "backlog" || branch == "identity")
	l.mu.Lock()
	if speaks && len(l.outs) > 1 {
		l.heard[client] = l.index
	}
	// No device is sent where the bridge is not. A bridge with an address of its own may be unable to tell.
	newIsUp := l.outs[0] != nil
	l.mu.Unlock()

	l.calls.Lock()
	defer l.calls.Unlock()
	l.session.Received(m)
	if l.orders != nil && branch == "devices" {
		if kind == string(topics.KindState) {
			l.orders.noteState(client, m)
		}
		if speaks && newIsUp {
			l.orders.send(client, l.router, time.Now())
		}
	}
}
