// Package enrolment defines what a certificate says about a device or a join file: its name, labels, lifetime and terms.
package enrolment

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/outvane/outvane/internal/input"
)

const scheme = "outvane"

// Labels are the labels that the operator has given one device.
type Labels struct {
	Fleet string
	// Revision grows with each certificate of a name. It orders them, since all have the same NotBefore.
	Revision int64
	Values   map[string]string
}

// URI returns the labels as a subject alternative name, as in outvane:labels/default/7?site=lyon.
func (l Labels) URI() *url.URL {
	query := url.Values{}
	for key, value := range l.Values {
		query.Set(key, value)
	}
	return &url.URL{Scheme: scheme, Opaque: fmt.Sprint("labels/", l.Fleet, "/", l.Revision), RawQuery: query.Encode()}
}

// ParseLabels is the inverse of [Labels.URI].
func ParseLabels(uri string) (l Labels, ok bool) {
	rest, ours := strings.CutPrefix(uri, scheme+":labels/")
	path, rawQuery, _ := strings.Cut(rest, "?")
	fleet, digits, _ := strings.Cut(path, "/")
	revision, err := strconv.ParseInt(digits, 10, 64)
	query, queryErr := url.ParseQuery(rawQuery)
	if !ours || err != nil || queryErr != nil || revision < 1 {
		return Labels{}, false
	}
	l = Labels{Fleet: fleet, Revision: revision, Values: map[string]string{}}
	for key, values := range query {
		if len(values) != 1 || input.CheckLabel(key, values[0]) != nil {
			return Labels{}, false
		}
		l.Values[key] = values[0]
	}
	return l, true
}

// LabelsOf returns the labels in a certificate, without checking who signed it.
func LabelsOf(cert *x509.Certificate) (Labels, bool) {
	for _, uri := range cert.URIs {
		if l, ok := ParseLabels(uri.String()); ok {
			return l, true
		}
	}
	return Labels{}, false
}

// Verify returns the labels in a certificate, if one of the authorities signed it for this very device.
func Verify(der []byte, authorities *x509.CertPool, fleet, device string) (Labels, error) {
	if len(der) == 0 {
		return Labels{}, errors.New("it shows no certificate with labels")
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Labels{}, errors.New("the certificate that it shows is damaged")
	}
	// Given no pool, x509 would trust every public authority.
	if authorities == nil {
		return Labels{}, errors.New("the bridge has no authority to check its certificate by")
	}
	_, err = cert.Verify(x509.VerifyOptions{Roots: authorities, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	switch l, labelled := LabelsOf(cert); {
	case err != nil:
		return Labels{}, errors.New("the certificate that it shows has expired, or is not from the fleet's authority")
	case !labelled:
		return Labels{}, errors.New("the certificate that it shows holds no labels")
	case cert.Subject.CommonName != device || l.Fleet != fleet:
		return Labels{}, errors.New("the certificate that it shows is another device's")
	default:
		return l, nil
	}
}
