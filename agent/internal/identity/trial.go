package identity

import (
	"errors"
	"fmt"
	"time"
)

const (
	firstRetry = 15 * time.Second
	// maxTrialRetry is long, since a trial interrupts a connection that works.
	maxTrialRetry = 30 * time.Minute

	firstAckTimeout = 15 * time.Second
	maxAckTimeout   = 2 * time.Minute
)

var errNoAck = errors.New("the broker takes the login, but no ack comes from a bridge")

// trial is a connection with new credentials. The disk has the old ones until it has worked.
type trial struct {
	credentials credentials
	// what names the credentials in log and error messages.
	what     string
	attempts *attempts
	// needsAck makes the trial wait for a bridge's ack, where a broker could accept the login and then drop all that is sent.
	needsAck bool
	deadline time.Duration
}

func (m *Machine) try(t trial) {
	m.trial, m.requesting = &t, nil
	m.use(m.loginOf(t.credentials))
}

func (m *Machine) trialConnected(slack time.Duration) {
	t := m.trial
	if t.deadline = m.o.Monotonic() + slack + t.attempts.doubled(firstAckTimeout, maxAckTimeout); !t.needsAck {
		m.keep(t.credentials)
	}
}

func (m *Machine) failTrial(err error) {
	t := m.trial
	m.warnOnce(&t.attempts.problem, fmt.Sprintf("%s does not work: %v", t.what, err), "going back to the last login that worked; will try again")
	m.scheduleRetry(t.attempts, t.attempts.doubled(firstRetry, maxTrialRetry))
	m.trial = nil
	m.use(nil)
}

// keep makes credentials the ones to start from, and drops whatever they make needless.
func (m *Machine) keep(c credentials) {
	before := m.record.Kept
	if m.trial != nil {
		event := m.o.Log.Info().Str("device", m.conn.login.Name).Stringer("broker", m.conn.login.Broker)
		if cert := c.Bundle.Leaf(); cert != nil {
			event.Time("validUntil", cert.NotAfter)
		}
		event.Msg(m.trial.what + " works, and is kept")
	}
	m.trial, m.record.Kept, m.record.Join = nil, &c, nil
	if c.Bundle.Key == m.record.Key || m.file.join == nil {
		m.record.Key = ""
	}
	if order := m.record.Order; order != nil && (order.Sequence <= c.Move || before.Bundle.CA != c.Bundle.CA) {
		m.record.Order, m.move = nil, attempts{}
	}
	if m.file.candidate != nil && m.isInUse(*m.file.candidate) {
		m.file.candidate, m.file.attempts = nil, attempts{}
	}
	if before == nil || before.Bundle.Certificate != c.Bundle.Certificate {
		m.requestRetries = requestRetries{}
		m.restartRenewal()
	}
	m.o.Wake()
}
