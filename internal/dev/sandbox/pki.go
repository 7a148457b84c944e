package sandbox

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// PKI is a throwaway certificate authority.
type PKI struct {
	CAFile string
	// Server is for localhost and 127.0.0.1. Replace it before starting a server
	// to give that one another validity.
	Server Cert

	t   T
	ca  *x509.Certificate
	key *ecdsa.PrivateKey
}

// Cert is a certificate and its key, as PEM files.
type Cert struct{ CertFile, KeyFile string }

// CertOptions describes a certificate, good for both servers and clients.
type CertOptions struct {
	Name      string    // the common name: the user, to mosquitto and Kubernetes
	Groups    []string  // the organisations: the groups, to Kubernetes
	Hosts     []string  // empty means localhost and 127.0.0.1
	NotBefore time.Time // zero means a year ago
	NotAfter  time.Time // zero means a year from now
}

// NewPKI makes an authority that is valid from 1970 to 2100, so that only the
// validity of what it issues matters.
func NewPKI(t T) *PKI {
	t.Helper()
	p := &PKI{t: t, key: newKey(t)}
	p.ca = &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Outvane sandbox CA"},
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der := p.sign(p.ca, p.key)
	p.CAFile = writePEM(t, "ca.crt", "CERTIFICATE", der)
	var err error
	p.ca, err = x509.ParseCertificate(der)
	must(t, err)
	p.Server = p.Issue(CertOptions{Name: "localhost"})
	return p
}

// Client issues a valid certificate with the common name given.
func (p *PKI) Client(name string) Cert {
	p.t.Helper()
	return p.Issue(CertOptions{Name: name})
}

// Issue makes a new key and signs a certificate for it.
func (p *PKI) Issue(options CertOptions) Cert {
	p.t.Helper()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: options.Name, Organization: options.Groups},
		NotBefore:   cmp.Or(options.NotBefore, time.Now().AddDate(-1, 0, 0)),
		NotAfter:    cmp.Or(options.NotAfter, time.Now().AddDate(1, 0, 0)),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if len(options.Hosts) == 0 {
		options.Hosts = []string{"localhost", "127.0.0.1"}
	}
	for _, host := range options.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key := newKey(p.t)
	keyDER, err := x509.MarshalECPrivateKey(key)
	must(p.t, err)
	return Cert{
		CertFile: writePEM(p.t, "tls.crt", "CERTIFICATE", p.sign(template, key)),
		KeyFile:  writePEM(p.t, "tls.key", "EC PRIVATE KEY", keyDER),
	}
}

// TLSConfig trusts this authority alone, and presents the certificates given.
func (p *PKI) TLSConfig(certs ...Cert) *tls.Config {
	p.t.Helper()
	pool := x509.NewCertPool()
	pool.AddCert(p.ca)
	config := &tls.Config{RootCAs: pool, ClientCAs: pool}
	for _, cert := range certs {
		pair, err := tls.LoadX509KeyPair(cert.CertFile, cert.KeyFile)
		must(p.t, err)
		config.Certificates = append(config.Certificates, pair)
	}
	return config
}

func (p *PKI) sign(template *x509.Certificate, key *ecdsa.PrivateKey) []byte {
	p.t.Helper()
	der, err := x509.CreateCertificate(rand.Reader, template, p.ca, key.Public(), p.key)
	must(p.t, err)
	return der
}

func newKey(t T) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

func writePEM(t T, name, kind string, der []byte) string {
	t.Helper()
	return WriteFile(t, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
}
