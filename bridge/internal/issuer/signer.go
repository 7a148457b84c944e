package issuer

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// signer is the bridge's certificate authority, which only the broker's device port trusts.
type signer struct {
	fleet      string
	root, cert *x509.Certificate
	key        crypto.PrivateKey
	port       int
}

func newSigner(fleet string, b bundle.Bundle) (*signer, error) {
	pair, err := tls.X509KeyPair([]byte(b.Signer.Certificate), []byte(b.Signer.Key))
	if err != nil {
		return nil, err
	}
	roots := bundle.Certificates(b.CA)
	if len(roots) == 0 {
		return nil, errors.New("the bundle has no ca")
	}
	return &signer{fleet: fleet, root: roots[0], cert: pair.Leaf, key: pair.PrivateKey, port: b.Signer.Port}, nil
}

// grantIn returns the grant in a certificate, expired or not. It is nil unless the fleet signed the certificate for a device with this key.
func (s *signer) grantIn(der []byte, key string) *issuerapi.Grant {
	cert, err := x509.ParseCertificate(der)
	if err != nil || enrolment.KeyID(cert.RawSubjectPublicKeyInfo) != key || input.CheckName(cert.Subject.CommonName) != nil {
		return nil
	}
	if cert.CheckSignatureFrom(s.cert) != nil && cert.CheckSignatureFrom(s.root) != nil {
		return nil
	}
	labels, _ := enrolment.LabelsOf(cert)
	return &issuerapi.Grant{
		Key: key, Name: cert.Subject.CommonName, Serial: cert.SerialNumber.Bytes(), Labels: labels.Values, Revision: labels.Revision,
		Seconds: int64(cert.NotAfter.Sub(enrolment.IssuedAt(cert)) / time.Second),
	}
}

// token is a join file's terms.
type token struct {
	enrolment.Token
	id       string
	serial   []byte
	revision int64
}

// tokenOf returns the terms of the join file whose key has signed the request.
func (s *signer) tokenOf(r topics.IdentityRequest) (token, error) {
	cert, err := x509.ParseCertificate(r.Token)
	if err != nil || cert.CheckSignatureFrom(s.root) != nil {
		return token{}, errors.New("the request shows no join file of this fleet")
	}
	terms, isToken := enrolment.TokenOf(cert)
	switch {
	case !isToken || cert.CheckSignature(x509.ECDSAWithSHA256, r.CSR, r.TokenSignature) != nil:
		return token{}, errors.New("the request is not signed with a join file's key")
	case time.Now().After(cert.NotAfter):
		return token{}, errors.New("the join file has expired: outvane token create makes another")
	}
	labels, _ := enrolment.LabelsOf(cert)
	return token{terms, enrolment.TokenID(cert.SerialNumber.Bytes()), cert.SerialNumber.Bytes(), labels.Revision}, nil
}

// issue signs a device's certificate, and a return certificate with which the device can ask again once the first has expired.
func (s *signer) issue(g issuerapi.Grant, key crypto.PublicKey) (topics.IdentityAnswer, error) {
	now := time.Now()
	if !input.PlausibleTime(now) || now.After(s.cert.NotAfter) {
		return topics.IdentityAnswer{}, fmt.Errorf("the bridge's signing certificate has expired, or its clock is wrong: run outvane renew signer_%s", s.fleet)
	}
	sign := func(name string, end time.Time, uris ...*url.URL) ([]byte, error) {
		if end.After(s.root.NotAfter) {
			end = s.root.NotAfter
		}
		return x509.CreateCertificate(rand.Reader, &x509.Certificate{
			SerialNumber: new(big.Int).SetBytes(g.Serial), Subject: pkix.Name{CommonName: name}, NotBefore: s.root.NotBefore, NotAfter: end, URIs: uris,
			BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}, s.cert, key, s.key)
	}
	uris := []*url.URL{enrolment.IssuedURI(now)}
	if g.Revision > 0 { // a certificate of v0.1 has no labels, and gains none
		uris = append(uris, enrolment.Labels{Fleet: s.fleet, Revision: g.Revision, Values: g.Labels}.URI())
	}
	cert, err := sign(g.Name, now.Add(max(cmp.Or(time.Duration(g.Seconds)*time.Second, enrolment.DefaultLifetime), enrolment.MinLifetime)), uris...)
	forReturn, returnErr := sign(enrolment.ReturnLogin(g.Name), s.root.NotAfter)
	return topics.IdentityAnswer{Result: topics.IdentityIssued, Certificate: cert, ReturnCertificate: forReturn, Port: s.port}, errors.Join(err, returnErr)
}
