package devices

import (
	"bytes"
	"crypto/x509"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/mqtt"
)

// enrolments checks what the fleet's authority has signed for each device.
type enrolments struct {
	mu          sync.Mutex
	authorities *x509.CertPool
	// required means that each device must show signed labels, unless it is exempt.
	required bool
	exempt   sets.Set[string]
	// newest outlasts the EdgeDevice, so that deleting one lets no older certificate in.
	newest map[string]proof
}

type proof struct {
	certificate []byte
	labels      enrolment.Labels
}

// Trust takes the fleet's authority, and its word on who must show signed labels, from the bridge's login.
func (w *Writer) Trust(login mqtt.Endpoint) { w.enrolments.trust(login) }

func (e *enrolments) trust(login mqtt.Endpoint) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.authorities = x509.NewCertPool()
	if !e.authorities.AppendCertsFromPEM([]byte(login.Bundle.CA)) && login.TLS != nil {
		e.authorities = login.TLS.RootCAs
	}
	signed := login.Bundle.SignedLabels
	if e.required = signed != nil; e.required {
		e.exempt = sets.KeySet(signed.Except)
	}
}

var errOlder = errors.New("the certificate that it shows is older than one that it has shown before")

// check returns the signed labels that a device shows. With none, the error is nil if the device needs none.
func (e *enrolments) check(fleet, device string, certificate []byte) (enrolment.Labels, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	newest, shownBefore := e.newest[device]
	if shownBefore && bytes.Equal(certificate, newest.certificate) {
		return newest.labels, nil
	}
	labels, err := enrolment.Verify(certificate, e.authorities, fleet, device)
	switch {
	case err != nil && !shownBefore && (!e.required || e.exempt.Has(device)):
		return enrolment.Labels{}, nil
	case err != nil:
		return enrolment.Labels{}, err
	case labels.Revision < newest.labels.Revision:
		return enrolment.Labels{}, errOlder
	}
	if e.newest == nil {
		e.newest = map[string]proof{}
	}
	e.newest[device] = proof{certificate, labels}
	return labels, nil
}
