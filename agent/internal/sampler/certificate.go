package sampler

import (
	"crypto/x509"
	"maps"
	"time"

	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/topics"
)

// certificate is what the state says of the client certificate.
type certificate struct {
	expiry   time.Time
	labels   map[string]string // the settings' and the certificate's
	der      []byte            // the certificate itself, if it has labels that the bridge must verify
	identity identity.Status

	leaf     *x509.Certificate
	lookedAt time.Time
	readWith *settings.Settings
	files    fileVersions
	failed   bool // the files could not be read the last time
}

// refresh looks at the files once a minute, so that a new bundle or certificate shows with no restart.
func (cert *certificate) refresh(c *settings.Settings, machine *identity.Machine) {
	if c != cert.readWith || time.Since(cert.lookedAt) >= min(time.Minute, 10*c.Interval) {
		// Parsing them costs as much as a sample. The other files matter only when these two cannot be used.
		changed := cert.files.mayDiffer(c.Broker.Bundle, c.Broker.TLS.CertFile)
		if changed || c != cert.readWith || cert.failed || cert.identity.Problems.Bundle != "" {
			if cert.read(c); machine != nil {
				machine.ReadBundle()
			}
		}
		cert.lookedAt, cert.readWith = time.Now(), c
	}
	if machine != nil {
		cert.identity = machine.Status()
	}
}

func (cert *certificate) read(c *settings.Settings) {
	endpoint, err := c.Broker.Resolve()
	if cert.failed = err != nil; err == nil && endpoint.Certificate() != nil && endpoint.Bundle.Role != bundle.Join {
		cert.leaf = endpoint.Certificate()
	}
	if cert.labels = c.Labels; cert.leaf != nil {
		cert.expiry = cert.leaf.NotAfter
		cert.labels, cert.der = withEnrolled(c.Labels, cert.leaf)
	}
}

// thresholds keeps a short certificate that renews itself from warning before its renewal is overdue.
func (cert *certificate) thresholds(t conditions.Thresholds) conditions.Thresholds {
	if cert.identity.RenewsItself && cert.leaf != nil {
		t.CertificateLeft = min(t.CertificateLeft, cert.leaf.NotAfter.Sub(enrolment.IssuedAt(cert.leaf))/8)
	}
	return t
}

// ShowCertificate returns a function that makes a state show the certificate of some settings, as the next sample's will.
func ShowCertificate(c *settings.Settings) func(*topics.State) {
	var cert certificate
	cert.read(c)
	return func(s *topics.State) {
		s.Labels, s.CertificateExpiry, s.Certificate = cert.labels, cert.expiry, cert.der
	}
}

// withEnrolled returns the labels to ask for, and the certificate if it is the proof of any.
// The bridge lets the certificate's win, and tells the operator where the settings differ.
func withEnrolled(own map[string]string, cert *x509.Certificate) (labels map[string]string, proof []byte) {
	signed, ok := enrolment.LabelsOf(cert)
	if !ok {
		return own, nil
	}
	if maps.Copy(signed.Values, own); len(signed.Values) > topics.MaxItems {
		return own, cert.Raw
	}
	return signed.Values, cert.Raw
}
