package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/url"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
)

// The lifetimes of certificates other than devices'.
const (
	serviceLifetime   = 10 * 365 * 24 * time.Hour
	authorityLifetime = 30 * 365 * 24 * time.Hour
)

// epoch is when every certificate becomes valid, so that a device with no clock
// battery can connect, and be told the time.
var epoch = time.Unix(0, 0)

func newKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, encodePEM("PRIVATE KEY", der), err
}

func parseKey(text []byte) (crypto.Signer, error) {
	key, _ := x509.ParsePKCS8PrivateKey(decodePEM(text))
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, errors.New("holds no key that outvane made")
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// decodePEM returns the first block's bytes, or nil.
func decodePEM(text []byte) []byte {
	if block, _ := pem.Decode(text); block != nil {
		return block.Bytes
	}
	return nil
}

func (a *Authority) caPEM() []byte { return encodePEM("CERTIFICATE", a.cert.Raw) }

func (a *Authority) readCA() error {
	pair, err := tls.LoadX509KeyPair(a.path("ca.crt"), a.path("ca.key"))
	if err != nil {
		key, _ := config.ReadText(a.path("ca.key")) // err says why it cannot be read
		if err := config.CheckKey(key); err != nil {
			return fmt.Errorf("%s %w", a.path("ca.key"), err)
		}
		return fmt.Errorf("the fleet's authority: %w: restore it from a backup", err)
	}
	a.cert, a.key = pair.Leaf, pair.PrivateKey.(crypto.Signer)
	return nil
}

func (a *Authority) makeCA() error {
	key, err := loadOrCreateKey(a.path("ca.key"))
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Outvane"}, CommonName: a.Fleet},
		NotBefore: epoch, NotAfter: a.now.Add(authorityLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	return replace(a.path("ca.crt"), encodePEM("CERTIFICATE", der))
}

// loadOrCreateKey returns the key in a file, and creates the file with a new key if it is missing.
func loadOrCreateKey(path string) (crypto.Signer, error) {
	if checkAbsent(path) == nil {
		key, text, err := newKey()
		if err != nil {
			return nil, err
		}
		return key, create(path, text)
	}
	text, err := config.ReadText(path)
	if err != nil {
		return nil, err
	}
	key, err := parseKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w: move it elsewhere", path, err)
	}
	return key, nil
}

// issue signs a certificate for a name in the ledger, and notes it there.
func (a *Authority) issue(name string, key crypto.PublicKey, validFor time.Duration) ([]byte, error) {
	id := a.ledger.Identities[name]
	number := newSerial()
	template := a.clientTemplate(name, number.number(), validFor)
	if id.Role == bundle.Device {
		a.bumpRevision(id)
		template.URIs = []*url.URL{enrolment.Labels{Fleet: a.Fleet, Revision: id.Revision, Values: id.Labels}.URI(), enrolment.IssuedURI(a.now)}
	}
	if id.Role == roleBroker {
		// No client's certificate has this use, so none can pose as the broker.
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		for _, host := range a.ledger.Hosts {
			if ip := net.ParseIP(host); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else {
				template.DNSNames = append(template.DNSNames, host)
			}
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key, a.key)
	if err != nil {
		return nil, fmt.Errorf("signing for %s: %w", name, err)
	}
	id.Serials, id.Expires = append(id.Serials, number), template.NotAfter
	return encodePEM("CERTIFICATE", der), nil
}

// bumpRevision raises an identity's revision. It uses the time, so that revisions still grow after the ledger is restored from a backup.
func (a *Authority) bumpRevision(id *Identity) { id.Revision = max(a.now.UnixMilli(), id.Revision+1) }

func (a *Authority) clientTemplate(name string, number *big.Int, validFor time.Duration) *x509.Certificate {
	end := a.now.Add(validFor).UTC().Truncate(time.Second)
	if end.After(a.cert.NotAfter) {
		end = a.cert.NotAfter
	}
	return &x509.Certificate{
		SerialNumber: number, Subject: pkix.Name{CommonName: name}, NotBefore: epoch, NotAfter: end,
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
}

// CSR is a certificate request. Only its key is ever signed.
type CSR struct {
	// Name is its common name, which may be empty or invalid.
	Name      string
	publicKey []byte
}

// ParseCSR reads a request in PEM, and checks that its maker has the key.
func ParseCSR(text []byte) (*CSR, error) {
	block, _ := pem.Decode(text)
	if block == nil || block.Type != "CERTIFICATE REQUEST" && block.Type != "NEW CERTIFICATE REQUEST" {
		return nil, errors.New("holds no request: it should be PEM text, starting with -----BEGIN CERTIFICATE REQUEST-----")
	}
	request, err := enrolment.ParseRequest(block.Bytes)
	if err != nil {
		return nil, err
	}
	return &CSR{Name: request.Subject.CommonName, publicKey: request.RawSubjectPublicKeyInfo}, nil
}
