package devices

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"sync"

	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/mqtt"
)

// enrolments checks what the fleet's authority has signed for each device.
type enrolments struct {
	mu          sync.Mutex
	authorities *x509.CertPool
	// required means that each device must show signed labels, unless it is exempt.
	required bool
	// exempt has the labels of each device that was enrolled before labels were signed.
	exempt map[string]map[string]string
	// newest outlasts the EdgeDevice, so that deleting one lets no older certificate in.
	newest map[string]signedCertificate
}

type signedCertificate struct {
	digest [sha256.Size]byte
	labels enrolment.Labels
}

// Trust takes the fleet's authority, and who must show signed labels, from the bridge's login.
func (c *Controller) Trust(login mqtt.Endpoint) { c.enrolments.trust(login) }

func (e *enrolments) trust(login mqtt.Endpoint) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.authorities = x509.NewCertPool()
	if !e.authorities.AppendCertsFromPEM([]byte(login.Bundle.CA)) && login.TLS != nil {
		e.authorities = login.TLS.RootCAs
	}
	if signer := login.Bundle.Signer; signer != nil && login.Bundle.CA != "" {
		e.authorities.AppendCertsFromPEM([]byte(signer.Certificate))
	}
	signed := login.Bundle.SignedLabels
	if e.required = signed != nil; e.required {
		e.exempt = signed.Except
	}
}

var errOlder = errors.New("the certificate that it shows is older than one that it has shown before")

// check returns the signed labels that a device shows. With none, the error is nil if the
// device needs none, and the labels are those that it was enrolled with, at revision 0.
func (e *enrolments) check(fleet, device string, certificate []byte) (enrolment.Labels, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	newest, shownBefore := e.newest[device]
	digest := sha256.Sum256(certificate)
	if shownBefore && digest == newest.digest {
		return newest.labels, nil
	}
	labels, err := enrolment.Verify(certificate, e.authorities, fleet, device)
	switch enrolled, exempt := e.exempt[device]; {
	case err != nil && !shownBefore && (!e.required || exempt):
		return enrolment.Labels{Values: enrolled}, nil
	case err != nil:
		return enrolment.Labels{}, err
	case labels.Revision < newest.labels.Revision:
		return enrolment.Labels{}, errOlder
	}
	if e.newest == nil {
		e.newest = map[string]signedCertificate{}
	}
	e.newest[device] = signedCertificate{digest, labels}
	return labels, nil
}
