package identity

import (
	"errors"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

const (
	firstRequestRetry = 2 * time.Second
	maxJoinRetry      = time.Minute
	// maxReturnRetry caps the backoff of a device whose certificate is refused. It is also how often a retired device asks.
	maxReturnRetry = 10 * time.Minute
	// maxEvictions is the count at which the jitter in addEvictionJitter reaches maxReturnRetry.
	maxEvictions = 5

	firstAnswerTimeout = 5 * time.Second
	maxAnswerTimeout   = time.Minute
)

var errNoAnswer = errors.New("no answer comes from a bridge that can sign: check that it runs with the bundle that outvane init writes")

// requestSession is a connection that only asks for a certificate, for a device that has none or whose certificate is refused.
type requestSession struct {
	base     credentials
	attempts *attempts
	deadline time.Duration
}

// requestRetries holds the backoff of those connections, and the refusals that call for one.
type requestRetries struct {
	attempts
	// refused are the credentials that a broker has last refused, and refusals how often in a row.
	refused  *credentials
	refusals int
	// evictions counts the recent connections that ended before their answer.
	evictions int
}

// noteFailure counts the broker's refusals of a login. They decide when to ask for a new certificate,
// and the certificate's expiry date never does, since the clock may be wrong.
func (m *Machine) noteFailure(c credentials, err error) {
	// A link that breaks during the login looks like one refusal.
	if mqtt.CertificateRefused(err) {
		if m.requestRetries.refusals++; m.requestRetries.refusals > 1 {
			m.requestRetries.refused = &c
		}
	}
}

func (m *Machine) tickRequesting() time.Duration {
	a := &m.requestRetries
	switch {
	case m.record.Kept != nil && a.refused == nil:
	case m.until(a.next) > 0:
		return m.until(a.next)
	case m.record.Kept == nil:
		m.join(&a.attempts)
	default:
		m.requestReplacement(*a.refused)
		a.refused = nil
	}
	return never
}

// join waits until the key is on the disk: with a new key after each restart, one device would spend all of the join file's uses.
func (m *Machine) join(backoff *attempts) {
	if m.saving.saved.Key != m.record.Key {
		return
	}
	file := *m.file.join
	base := credentials{FromBridge: true, Bundle: bundle.Bundle{
		Format: bundle.Format, Broker: file.Broker, Fleet: file.Fleet, Role: bundle.Device, CA: file.CA, Key: m.record.Key,
	}}
	if file.Move != nil {
		base.Move = file.Move.Sequence
	}
	m.startRequesting(base, m.joinLogin(), backoff)
}

// requestReplacement asks for a certificate to replace the refused credentials. It logs in with the
// return certificate and the join file by turns, since either may have been revoked.
func (m *Machine) requestReplacement(c credentials) {
	canJoin := m.file.join != nil && m.isInUse(*m.file.join)
	if c.ReturnCertificate != "" && (!canJoin || m.requestRetries.failures%2 == 0) {
		login := c.Bundle
		login.Name, login.Certificate, c.FromBridge = "", c.ReturnCertificate, true
		m.startRequesting(c, login, &m.requestRetries.attempts)
	} else if canJoin {
		if !c.FromBridge && c.DevicePort == 0 {
			c.Bundle.Broker = m.file.join.Broker
		}
		c.FromBridge = true
		m.startRequesting(c, m.joinLogin(), &m.requestRetries.attempts)
	}
}

// joinLogin picks one of the join file's certificates. Two devices that pick the same evict each other, and pick again.
func (m *Machine) joinLogin() bundle.Bundle {
	file := *m.file.join
	certs := bundle.Certificates(file.Certificate)
	file.Certificate = encodePEM("CERTIFICATE", certs[m.o.Rand.IntN(len(certs))].Raw)
	return file
}

func (m *Machine) startRequesting(base credentials, login bundle.Bundle, backoff *attempts) {
	m.requesting = &requestSession{base: base, attempts: backoff}
	m.use(&Login{Broker: m.o.Broker.With(login).At(m.address(base, true)), Fleet: m.fleetOf(login), Name: nameOf(login), CertRequestOnly: true})
}

func (m *Machine) requestingConnected(slack time.Duration) {
	a := m.requesting
	a.deadline = m.o.Monotonic() + slack + a.attempts.doubled(firstAnswerTimeout, maxAnswerTimeout)
	if err := m.sendRequest(a.base); err != nil {
		m.failRequesting(err, 0)
	}
}

// failRequesting ends an attempt that brought no certificate, and schedules the next. Retry is zero unless the bridge has named a wait.
func (m *Machine) failRequesting(err error, retry time.Duration) {
	backoff, maxWait := m.requesting.attempts, maxReturnRetry
	if m.record.Kept == nil {
		maxWait = maxJoinRetry
	}
	wait, text := backoff.doubled(firstRequestRetry, maxWait), input.Line(err.Error(), topics.MaxTextBytes)
	evicted := m.conn.login.Broker.InMemory.Role == bundle.Join && mqtt.CauseOf(err) == topics.OutageClosed
	if evicted {
		text = "the connection ended before the answer, as it does when many devices ask at once: " + text
	} else if mqtt.CertificateRefused(err) {
		text = "the broker refuses the login, as it does a retired device and a join file that has expired or is revoked: " + text
	}
	// Only the bridge's messages are stable enough to be logged each time that they change.
	if retry > 0 && text != backoff.problem {
		backoff.problem = ""
	}
	m.warnOnce(&backoff.problem, text, "has no certificate yet; will keep asking")
	if retry > 0 && m.record.Kept == nil {
		wait, backoff.failures = retry*4/3, 0
	}
	m.scheduleRetry(backoff, max(wait, retry*4/3))
	m.addEvictionJitter(backoff, evicted)
	m.requesting = nil
	m.use(nil)
}

// addEvictionJitter adds jitter to the next attempt after an eviction. Joining devices share their logins, and each attempt costs the broker
// a handshake. So the range of the jitter grows fourfold with each eviction.
func (m *Machine) addEvictionJitter(backoff *attempts, evicted bool) {
	if !evicted {
		m.requestRetries.evictions = max(m.requestRetries.evictions-1, 0)
		return
	}
	m.requestRetries.evictions = min(m.requestRetries.evictions+1, maxEvictions)
	backoff.next += time.Duration(m.o.Rand.Int64N(int64(min(time.Second<<(2*m.requestRetries.evictions), maxReturnRetry))))
}

func (m *Machine) requestingAnswered(c credentials) {
	kept, backoff := m.record.Kept, m.requesting.attempts
	if kept == nil {
		m.o.Log.Info().Str("device", c.Bundle.Name).Msg("joined the fleet")
		m.requesting = nil
		m.use(nil)
		m.keep(c)
		return
	}
	changed := c.Bundle.Name != nameOf(kept.Bundle) || c.Move != kept.Move || c.Bundle.CA != kept.Bundle.CA
	m.try(trial{credentials: c, what: "the new certificate", attempts: backoff, needsAck: changed})
}
