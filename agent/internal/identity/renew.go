package identity

import (
	"crypto/x509"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
)

const (
	firstRenewalRetry = 5 * time.Second
	maxRenewalRetry   = 6 * time.Hour
	// unansweredLimit is how many requests in a row may go unanswered before that is a problem.
	unansweredLimit = 3
)

// renewal is the state of requesting a new certificate over the device's normal connection.
type renewal struct {
	attempts
	// cert is the kept certificate, once it has been parsed, and due its time for renewal.
	cert *x509.Certificate
	due  time.Time
	// offered says that the bridge has a new name or new labels for the device.
	offered bool
	// answered says that the bridge has answered since the start.
	answered bool
}

func (m *Machine) bridgeTime() time.Time { return m.bootTime.Add(m.o.Monotonic()) }

func (m *Machine) scheduleRenewal() {
	r := &m.renewal
	if r.cert = m.record.Kept.Bundle.Leaf(); r.cert != nil {
		issued := enrolment.IssuedAt(r.cert)
		r.due = issued.Add(time.Duration(float64(r.cert.NotAfter.Sub(issued)) * (enrolment.RenewalShare + 0.1*m.o.Rand.Float64())))
	}
}

// restartRenewal is called for each new certificate. A certificate that is due already keeps the backoff, or it would be renewed without end.
func (m *Machine) restartRenewal() {
	r := &m.renewal
	m.scheduleRenewal()
	if r.offered, r.problem = false, ""; m.bridgeTime().Before(r.due) {
		r.attempts = attempts{}
	}
}

func (m *Machine) noteOffer() {
	if r := &m.renewal; !r.offered {
		r.offered, r.attempts = true, attempts{problem: r.problem}
	}
}

// tickRenewal waits for an ack, which shows that there is a bridge, and gives the bridge's time.
func (m *Machine) tickRenewal() time.Duration {
	r, kept := &m.renewal, m.record.Kept
	if m.conn.out == nil || !m.conn.acked || m.bootTime.IsZero() {
		return never
	}
	if r.cert == nil {
		m.scheduleRenewal()
	}
	// With a certificate from a foreign CA, the broker may not know the request's topic, and may disconnect the device for it.
	if r.cert == nil || !kept.FromBridge && !bundle.FromOutvane(r.cert) {
		return never
	}
	left := r.due.Sub(m.bridgeTime())
	// Until it has renewed, a device never uses the device port or the signer, and would not notice a change of either.
	if left > 0 && !r.offered && kept.ReturnCertificate != "" && (kept.FromBridge || r.answered) {
		return left
	}
	if m.until(r.next) == 0 {
		if left <= 0 && m.conn.request != nil && r.failures >= unansweredLimit {
			m.warnOnce(&r.problem, errNoAnswer.Error(), renewalFails)
		}
		if err := m.sendRequest(*kept); err != nil {
			m.warnOnce(&r.problem, err.Error(), renewalFails)
		}
		life := r.cert.NotAfter.Sub(enrolment.IssuedAt(r.cert))
		m.scheduleRetry(&r.attempts, r.doubled(firstRenewalRetry, min(max(life/32, firstRenewalRetry), maxRenewalRetry)))
	}
	return m.until(r.next)
}

const renewalFails = "the certificate cannot be renewed; will keep trying"

func (m *Machine) renewalAnswered(c credentials, err error, retry time.Duration) {
	r, kept := &m.renewal, *m.record.Kept
	if err != nil {
		m.warnOnce(&r.problem, err.Error(), renewalFails)
		r.offered, r.next = false, max(r.next, m.o.Monotonic()+retry)
		return
	}
	if c.Move != kept.Move {
		return // the answer is for the address that a move has replaced since the request
	}
	old, _ := enrolment.LabelsOf(r.cert)
	next, _ := enrolment.LabelsOf(c.Bundle.Leaf())
	renamed := nameOf(c.Bundle) != nameOf(kept.Bundle)
	if !r.answered { // the wait for a bridge that can sign must not slow the trials
		r.answered, r.problem, r.failures = true, "", 0
	}
	// This comes before any trial, which may fail until the old certificate has expired.
	if !renamed && (kept.DevicePort != c.DevicePort || signerOf(kept.ReturnCertificate) != signerOf(c.ReturnCertificate)) {
		kept.ReturnCertificate, kept.DevicePort = c.ReturnCertificate, c.DevicePort
		m.keep(kept)
	}
	if renamed || next.Revision > old.Revision && (r.offered || old.Revision > 0) || !m.bridgeTime().Before(r.due) {
		m.try(trial{credentials: c, what: "the new certificate", attempts: &r.attempts, needsAck: renamed})
		return
	}
	r.offered, r.attempts = false, attempts{}
}

// signerOf returns "" for no certificate.
func signerOf(certificate string) string {
	if cert := (bundle.Bundle{Certificate: certificate}).Leaf(); cert != nil {
		return cert.Issuer.CommonName
	}
	return ""
}
