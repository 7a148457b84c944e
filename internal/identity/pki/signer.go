package pki

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
)

const signerKeyFile = "signer.key"

type keyPair struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// DeviceURL returns the address of the device port, or "" in a fleet that init has given none.
func (a *Authority) DeviceURL() string {
	if a.ledger.DevicePort == 0 {
		return ""
	}
	return a.ledger.urlAt(a.ledger.DevicePort)
}

// CheckSigner returns an error if the fleet has no signer, so that its bridge cannot sign devices' certificates.
func (a *Authority) CheckSigner() error {
	if !a.ledger.has(a.NameOf(roleSigner)) {
		return fmt.Errorf("the fleet %s has no signer, so its devices cannot join or renew by themselves: run outvane init --fleet %[1]s", a.Fleet)
	}
	return nil
}

// readSigner returns the signer's certificate and key, or nil if the fleet has no signer.
func (a *Authority) readSigner() (*keyPair, error) {
	name := a.NameOf(roleSigner)
	if !a.ledger.has(name) {
		return nil, nil
	}
	if a.signer == nil {
		pair, err := tls.LoadX509KeyPair(a.PathOf(name), a.path(signerKeyFile))
		if err != nil {
			return nil, fmt.Errorf("the fleet's signer: %w: restore it from a backup", err)
		}
		a.signer = &keyPair{pair.Leaf, pair.PrivateKey.(crypto.Signer)}
	}
	return a.signer, nil
}

// signSigner makes the signer's certificate. It is self-signed, and not an intermediate of the root: the broker takes
// a client's rights from its common name, which no name constraint can restrict. The key and the subject
// stay the same, so that the certificates that the signer has signed stay valid.
func (a *Authority) signSigner(validFor time.Duration) ([]byte, error) {
	name, path := a.NameOf(roleSigner), a.path(signerKeyFile)
	id := a.ledger.Identities[name]
	if len(id.Serials) > 0 && checkAbsent(path) == nil {
		return nil, fmt.Errorf("%s is missing, and another key would shut out every device that the bridge has signed: restore it from a backup, or from signer.key in the bridge's bundle", path)
	}
	key, err := loadOrCreateKey(path)
	if err != nil {
		return nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	number := newSerial()
	template := a.clientTemplate(name, number.number(), validFor)
	template.Subject = pkix.Name{Organization: []string{"Outvane"}, CommonName: "devices " + enrolment.KeyID(public)}
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	a.signer, id.Serials, id.Expires = &keyPair{cert, key}, append(id.Serials, number), template.NotAfter
	return encodePEM("CERTIFICATE", der), err
}

// bridgeSigner returns the signer's part of the bridge's bundle. The issuer's login certificate has
// the serial number of the bridge's, so that they are revoked together.
func (a *Authority) bridgeSigner(bridge *x509.Certificate) (*bundle.Signer, error) {
	signer, err := a.readSigner()
	if signer == nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(signer.key)
	if err != nil {
		return nil, err
	}
	template := a.clientTemplate(a.NameOf(RoleIssuer), bridge.SerialNumber, bridge.NotAfter.Sub(a.now))
	login, err := x509.CreateCertificate(rand.Reader, template, a.cert, bridge.PublicKey, a.key)
	return &bundle.Signer{
		Port: a.ledger.DevicePort, Certificate: string(encodePEM("CERTIFICATE", signer.cert.Raw)),
		Key: string(encodePEM("PRIVATE KEY", key)), Login: string(encodePEM("CERTIFICATE", login)),
	}, err
}

// hasSigner reports whether a bridge's bundle holds the signer's present certificate.
func (a *Authority) hasSigner(bridge bundle.Bundle) bool {
	signer, _ := a.readSigner()
	return signer != nil && bridge.Signer != nil && bridge.Signer.Certificate == string(encodePEM("CERTIFICATE", signer.cert.Raw))
}

// SignerTestBundle returns a bundle for the device port, with a certificate from the signer. If revoked is set,
// it has the serial number that was revoked last. It must never leave this process.
func (a *Authority) SignerTestBundle(revoked bool) (bundle.Bundle, error) {
	signer, err := a.readSigner()
	if signer == nil {
		return bundle.Bundle{}, cmp.Or(err, a.CheckSigner())
	}
	var number *big.Int
	if revoked && len(a.ledger.Revoked) > 0 {
		number = a.ledger.Revoked[len(a.ledger.Revoked)-1].Serial.number()
	}
	b, err := a.signTemporaryBundle("check_"+a.Fleet, number, signer)
	b.Broker = a.DeviceURL()
	return b, err
}
