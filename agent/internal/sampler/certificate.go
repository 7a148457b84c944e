package sampler

import (
	"crypto/x509"
	"maps"
	"time"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/topics"
)

// certificate is what the state says of the client certificate.
type certificate struct {
	expiry time.Time
	labels map[string]string // the settings' and the certificate's
	proof  []byte

	leaf     *x509.Certificate
	readAt   time.Time
	readWith *settings.Settings
}

// refresh reads the certificate once a minute, so that a renewal and its labels show with no restart.
func (cert *certificate) refresh(c *settings.Settings) {
	if c == cert.readWith && time.Since(cert.readAt) < min(time.Minute, 10*c.Interval) {
		return
	}
	cert.readAt, cert.readWith, cert.labels = time.Now(), c, c.Labels
	if endpoint, err := c.Broker.Resolve(); err == nil && endpoint.Certificate() != nil {
		cert.leaf = endpoint.Certificate()
	}
	if cert.leaf != nil {
		cert.expiry = cert.leaf.NotAfter
		cert.labels, cert.proof = withEnrolled(c.Labels, cert.leaf)
	}
}

// withEnrolled returns the labels to ask for, and the certificate if it is the proof of any.
// The bridge lets the certificate's win, and tells the operator where the settings differ.
func withEnrolled(own map[string]string, cert *x509.Certificate) (labels map[string]string, proof []byte) {
	signed, ok := enrolment.Of(cert)
	if !ok {
		return own, nil
	}
	if maps.Copy(signed.Values, own); len(signed.Values) > topics.MaxItems {
		return own, cert.Raw
	}
	return signed.Values, cert.Raw
}
