package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// TLS names the PEM files of a TLS client.
type TLS struct {
	CAFile, CertFile, KeyFile string
}

// Declare adds --PREFIXca-file, --PREFIXcert-file and --PREFIXkey-file.
func (t *TLS) Declare(s *Set, prefix, peer string) {
	s.StringVar(&t.CAFile, prefix+"ca-file", "", "a PEM `file` with the authorities that vouch for "+peer+"; without it, the system's")
	s.StringVar(&t.CertFile, prefix+"cert-file", "", "a PEM `file` with the client certificate to show "+peer)
	s.StringVar(&t.KeyFile, prefix+"key-file", "", "a PEM `file` with that certificate's key")
}

// Load reads the files. Call it again to pick up renewed ones.
func (t TLS) Load() (*tls.Config, error) {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return nil, errors.New("a client certificate needs both its cert-file and its key-file")
	}
	return t.LoadWithDefaults("", "", "")
}

// LoadWithDefaults is Load with PEM text as the defaults. Each file that t names overrides the matching argument.
func (t TLS) LoadWithDefaults(ca, cert, key string) (*tls.Config, error) {
	pems := [3][]byte{[]byte(ca), []byte(cert), []byte(key)}
	for i, path := range []string{t.CAFile, t.CertFile, t.KeyFile} {
		if path == "" {
			continue
		}
		text, err := ReadText(path)
		if err != nil {
			return nil, err
		}
		if pems[i] = text; len(text) == 0 {
			return nil, fmt.Errorf("%s is empty: it should hold PEM text", path)
		}
		if block, _ := pem.Decode(text); block == nil && checkNoNUL(text) != nil {
			return nil, fmt.Errorf("%s is not PEM text, but perhaps DER, PKCS #12 or UTF-16: convert it, as with openssl", path)
		}
	}
	return clientTLS(pems[0], pems[1], pems[2])
}

// CheckKey refuses a PEM key with a passphrase, which a program that starts by itself cannot ask for.
func CheckKey(text []byte) error {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") {
			return errors.New("has a passphrase: make a copy without one, as with openssl pkey -in KEY -out COPY, and let only its user read it")
		}
	}
	return nil
}

// clientTLS uses the system's authorities if ca is empty, and no client certificate if cert is empty.
func clientTLS(ca, cert, key []byte) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(ca) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("the CA holds no certificate: it should be PEM text, starting with -----BEGIN CERTIFICATE-----")
		}
	}
	if len(cert) > 0 {
		if err := CheckKey(key); err != nil {
			return nil, fmt.Errorf("the client certificate's key %w", err)
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
