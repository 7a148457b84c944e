package mqtt

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/outvane/outvane/internal/identity/bundle"
)

// isFleetsDevice reports whether a bundle is a device's, and trusts only an authority that outvane init has made.
func isFleetsDevice(b bundle.Bundle) bool {
	if b.Role != bundle.Device && b.Role != bundle.Join {
		return false
	}
	roots := bundle.Certificates(b.CA)
	return len(roots) == 1 && bundle.FromOutvane(roots[0])
}

// ignoreExpiry verifies the broker's certificate except for its expiry, since a device learns the time only once it is connected.
// The expiry protects nothing here: a renewal keeps the broker's key.
func ignoreExpiry(config *tls.Config, host string) {
	config.InsecureSkipVerify = true // VerifyConnection takes its place
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: config.RootCAs, DNSName: host, CurrentTime: leaf.NotBefore}); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
