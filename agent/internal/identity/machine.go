// Package identity decides how a device logs in: it joins, renews, returns after its certificate has
// expired, and follows a new bundle or a move of the broker. Whatever is new is tried before it is kept.
// It is a state machine that is handed its clock, its disk and its connection, and has no goroutine.
package identity

import (
	"encoding/json"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// Options configure a [Machine].
type Options struct {
	// Broker has the agent's own settings, which override any bundle.
	Broker mqtt.Broker
	// Fleet, if set, overrides the bundle's. Name is for a login whose certificate gives none.
	Fleet, Name string
	// BrokerDelivery says that no bridge may be there to ack.
	BrokerDelivery bool
	// ReadBundle reads the operator's file, which is never written.
	ReadBundle func() (bundle.Bundle, error)
	// Inventory is shown to whoever approves the device.
	Inventory func() topics.Inventory

	Disk Disk
	// Monotonic is the only clock. The date comes from the bridge's acks, since the device's may be years out.
	Monotonic func() time.Duration
	Rand      *rand.Rand
	Log       zerolog.Logger
	// Wake asks for [Machine.Tick] soon, and Changed says that [Machine.Status] has changed. Neither may block.
	Wake, Changed func()
}

// Login is one way to connect. It is never modified, and logins are compared by pointer.
type Login struct {
	Broker      mqtt.Broker
	Fleet, Name string
	// CertRequestOnly marks a login that can do nothing but ask for a certificate.
	CertRequestOnly bool
}

// Machine is safe for concurrent use, but only one goroutine may call Tick.
type Machine struct {
	o Options

	mu     sync.Mutex
	record record
	saving saving
	conn   connection
	// At most one of these is set. With neither, the login is that of record.Kept.
	trial      *trial
	requesting *requestSession

	file           operatorFile
	move           attempts
	renewal        renewal
	requestRetries requestRetries
	// badOrderProblem is set once a move order with a bad signature has been ignored, so that this is logged once.
	badOrderProblem string
	// bootTime is the bridge's time at which Monotonic was zero.
	bootTime time.Time
	// notifiedStatus is the status that Changed was last called for.
	notifiedStatus Status
}

// connection is the login in use, and how far it has got.
type connection struct {
	login *Login
	began time.Duration
	out   mqtt.Publisher // nil while disconnected
	acked bool
	// request is the latest that was sent with this login.
	request *request
}

// New resumes from the disk and reads the bundle. It fails if neither gives a way to connect.
func New(o Options) (*Machine, error) {
	m := &Machine{o: o}
	loadErr := m.load()
	file, err := m.readFile()
	if loadErr != nil && err == nil && file.Role == bundle.Join {
		return nil, loadErr // joining again would lose the name that is stored there
	}
	m.file.join = m.record.Join
	m.takeFile(file, err, true)
	if m.record.Kept == nil && m.file.join == nil {
		return nil, err
	}
	return m, nil
}

// never is the wait of a part that has nothing to do.
const never = 24 * time.Hour

// Tick does what has fallen due. It returns the login to be connected with, which
// may be nil, and how long the next call may wait unless [Options.Wake] is called.
func (m *Machine) Tick() (*Login, time.Duration) {
	untilSave := m.save()
	m.mu.Lock()
	defer m.unlock()
	wait := m.step()
	return m.conn.login, min(wait, untilSave)
}

func (m *Machine) step() time.Duration {
	switch {
	case m.conn.out == nil:
	case m.trial != nil && m.until(m.trial.deadline) == 0:
		m.failTrial(errNoAck)
	case m.requesting != nil && m.until(m.requesting.deadline) == 0:
		m.failRequesting(errNoAnswer, 0)
	}
	wait := never
	for _, part := range []func() time.Duration{m.tickFile, m.tickMove, m.tickRequesting, m.tickRenewal} {
		if m.trial == nil && m.requesting == nil {
			wait = min(wait, part())
		}
	}
	switch {
	case m.trial != nil && m.conn.out != nil:
		return m.until(m.trial.deadline)
	case m.requesting != nil && m.conn.out != nil:
		return m.until(m.requesting.deadline)
	case m.conn.login == nil && m.record.Kept != nil:
		m.use(m.loginOf(*m.record.Kept))
	}
	return wait
}

func (m *Machine) use(login *Login) { m.conn = connection{login: login, began: m.o.Monotonic()} }

// Connected says that the broker has accepted a login. Like the other events, it is ignored for a login that is no longer wanted.
func (m *Machine) Connected(login *Login, out mqtt.Publisher) {
	m.mu.Lock()
	defer m.unlock()
	if login != m.conn.login {
		return
	}
	defer m.o.Wake()
	m.conn.out = out
	// Connecting took several round trips, so a few times as long is enough for one more.
	slack := 4 * (m.o.Monotonic() - m.conn.began)
	if m.requesting != nil {
		m.requestingConnected(slack)
		return
	}
	m.requestRetries.refusals, m.requestRetries.refused = 0, nil
	if m.trial != nil {
		m.trialConnected(slack)
	}
}

// Disconnected is called when a connection is lost, and after each failed attempt to connect.
func (m *Machine) Disconnected(login *Login, err error) {
	m.ReadBundle()
	m.mu.Lock()
	defer m.unlock()
	if login != m.conn.login {
		return
	}
	defer m.o.Wake()
	m.conn.out, m.conn.acked = nil, false
	switch {
	case m.requesting != nil:
		m.failRequesting(err, 0)
	case m.trial != nil:
		if m.trial.attempts == &m.move {
			m.noteFailure(m.trial.credentials, err)
		}
		m.failTrial(err)
	default:
		m.noteFailure(*m.record.Kept, err)
		// With no connection to lose, a trial costs nothing.
		soon := m.o.Monotonic() + 2*firstRetry
		m.move.next, m.file.next = min(m.move.next, soon), min(m.file.next, soon)
	}
}

// Received reports whether a message was for the machine alone.
func (m *Machine) Received(login *Login, message mqtt.Message) bool {
	m.mu.Lock()
	defer m.unlock()
	current := login == m.conn.login && !message.Retained
	switch message.Topic {
	case topics.IdentityAnswerTopic(login.Fleet, login.Name):
		if current {
			receive(message.Payload, m.receiveAnswer)
			m.o.Wake()
		}
		return true
	case topics.MoveTopic(login.Fleet, login.Name):
		if current {
			receive(message.Payload, m.receiveMove)
			m.o.Wake()
		}
		return true
	case topics.Topic{Fleet: login.Fleet, Device: login.Name, Kind: topics.KindAck}.String():
		if current && !login.CertRequestOnly {
			receive(message.Payload, m.receiveAck)
		}
	}
	return false
}

func receive[P any](payload []byte, handle func(P)) {
	var p P
	if len(payload) <= topics.MaxIdentityBytes && json.Unmarshal(payload, &p) == nil {
		handle(p)
	}
}

// ack is all that is needed of a [topics.Ack].
type ack struct {
	Time time.Time `json:"time"`
}

// receiveAck wakes nothing while the connection and the clocks are steady.
func (m *Machine) receiveAck(a ack) {
	if !m.conn.acked {
		m.conn.acked = true
		m.o.Wake()
	}
	if boot := a.Time.Add(-m.o.Monotonic()); input.PlausibleTime(a.Time) && boot.Sub(m.bootTime).Abs() > 2*time.Second {
		m.bootTime = boot
		m.o.Wake()
	}
	if m.trial != nil {
		m.keep(m.trial.credentials)
	}
}

func (m *Machine) until(at time.Duration) time.Duration { return max(0, at-m.o.Monotonic()) }

// attempts is the retry state of an operation that may fail.
type attempts struct {
	next     time.Duration
	failures int
	// problem is why the last attempt failed.
	problem string
}

// doubled returns first, doubled for each failure.
func (a *attempts) doubled(first, limit time.Duration) time.Duration {
	return min(first<<min(a.failures, 16), limit)
}

// scheduleRetry counts a failure, and schedules the next attempt at a random time from wait/2 to wait, so that devices do not retry in step.
func (m *Machine) scheduleRetry(a *attempts, wait time.Duration) {
	a.failures++
	a.next = m.o.Monotonic() + wait/2 + time.Duration(m.o.Rand.Int64N(int64(wait/2)+1))
}

// warnOnce stores text in *problem, and logs a warning if that was empty.
func (m *Machine) warnOnce(problem *string, text, consequence string) {
	if text = input.Line(text, topics.MaxTextBytes); *problem == "" {
		m.o.Log.Warn().Str("cause", text).Msg(consequence)
	}
	*problem = text
}
