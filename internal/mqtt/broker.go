package mqtt

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/identity/bundle"
)

// Broker says where the broker is and how to log in.
type Broker struct {
	URL          string
	Username     string
	PasswordFile string
	TLS          config.TLS
	// Plaintext applies to all the program's connections, not only that to the broker.
	Plaintext config.Plaintext
	// Bundle is a file that supplies whatever the fields above leave out.
	Bundle string
	// InMemory stands in for that file.
	InMemory *bundle.Bundle
	// AsIssuer logs in with the second certificate of a bridge's bundle, Signer.Login.
	AsIssuer bool

	// urlIsCopy marks a URL that was copied from the bundle only so that messages can show it. Resolve uses the bundle's own.
	urlIsCopy bool
	// identity is the fleet and name that the bundle had when the program started.
	identity string
}

// String returns the URL without its query, which may hold a token.
func (b Broker) String() string {
	address, _, _ := strings.Cut(b.URL, "?")
	return address
}

// GivenURL returns the URL if a setting gives it, and "" if it comes from the bundle.
func (b Broker) GivenURL() string {
	if b.urlIsCopy {
		return ""
	}
	return b.URL
}

// At returns the same login at another URL.
func (b Broker) At(address string) Broker {
	b.URL, b.urlIsCopy = address, false
	return b
}

// With returns the same settings with another bundle.
func (b Broker) With(file bundle.Bundle) Broker {
	if b.InMemory = &file; b.GivenURL() == "" {
		b.URL, b.urlIsCopy = file.Broker, true
	}
	return b
}

// CertificateRefused reports whether an attempt to connect reached a broker that did not take the client's certificate.
func CertificateRefused(err error) bool {
	// Before TLS 1.3 the refusal is an alert in the handshake. In TLS 1.3 the handshake succeeds, and the login goes unanswered.
	op, isOp := errors.AsType[*net.OpError](err)
	return isOp && op.Op == "remote error" || errors.Is(err, errNoLogin)
}

// Declare adds the broker's flags.
func (b *Broker) Declare(s *config.Set) {
	s.CheckedVar(&b.URL, "broker", func(string) error { b.urlIsCopy = false; return nil }, "the MQTT broker's `URL`: mqtt://, mqtts://, ws:// or wss://")
	s.CheckedVar(&b.Bundle, "bundle", func(path string) error { return b.setDefaultsFromBundle(s, path) },
		"a bundle `file` with the broker, fleet, name and certificates; other settings override it")
	s.StringVar(&b.Username, "username", "", "the `name` to log in to the broker with")
	s.StringVar(&b.PasswordFile, "password-file", "", "a `file` that holds the password")
	b.TLS.Declare(s, "", "the broker")
	b.Plaintext.Declare(s)
}

// setDefaultsFromBundle makes a bundle's broker and fleet the defaults. It leaves errors in the
// file for Resolve to report, since not every command needs the bundle.
func (b *Broker) setDefaultsFromBundle(s *config.Set, path string) error {
	file, err := bundle.Read(path)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	b.identity = bundleIdentity(file)
	if b.URL == "" || b.urlIsCopy {
		if _, err := parseURL(file.Broker); err == nil {
			b.URL, b.urlIsCopy = file.Broker, true
		}
	}
	given := s.Given("fleet")
	s.Visit(func(f *flag.Flag) { given = given || f.Name == "fleet" }) // while flags are being parsed, s.Given does not know of them yet
	if fleet := s.Lookup("fleet"); fleet != nil && !given && file.Fleet != "" {
		return fleet.Value.Set(file.Fleet)
	}
	return nil
}

func bundleIdentity(file bundle.Bundle) string {
	return fmt.Sprintf("%q of the fleet %q", file.Name, file.Fleet)
}

// Endpoint is a broker's settings with their files read.
type Endpoint struct {
	URL                *url.URL // always with a port
	Username, Password string
	TLS                *tls.Config   // nil on a plain link
	Bundle             bundle.Bundle // zero without one
}

// String returns the URL as [Broker.String] does.
func (e Endpoint) String() string { return Broker{URL: e.URL.String()}.String() }

// Certificate returns the client certificate, or nil.
func (e Endpoint) Certificate() *x509.Certificate {
	if e.TLS == nil || len(e.TLS.Certificates) == 0 {
		return nil
	}
	return e.TLS.Certificates[0].Leaf
}

var schemes = map[string]struct {
	port              string
	secure, websocket bool
}{
	"mqtt": {"1883", false, false}, "tcp": {"1883", false, false},
	"mqtts": {"8883", true, false}, "ssl": {"8883", true, false},
	"ws": {"80", false, true}, "wss": {"443", true, true},
}

// Resolve checks the settings and reads their files. Every attempt to connect
// does so anew, so renewed credentials need no restart.
func (b Broker) Resolve() (e Endpoint, err error) {
	if e.Bundle, err = b.readBundle(); err != nil {
		return Endpoint{}, fmt.Errorf("bundle: %w", err)
	}
	if b.AsIssuer && e.Bundle.Signer != nil {
		e.Bundle.Certificate, b.TLS.CertFile, b.TLS.KeyFile = e.Bundle.Signer.Login, "", ""
	}
	if b.GivenURL() == "" {
		b.URL = e.Bundle.Broker
	}
	if e.URL, err = parseURL(b.URL); err != nil {
		return Endpoint{}, fmt.Errorf("broker: %w", err)
	}
	e.Username = b.Username
	if b.PasswordFile != "" {
		if b.Username == "" {
			return Endpoint{}, errors.New("password-file: MQTT sends no password without a name: add --username")
		}
		if e.Password, err = config.ReadSecret(b.PasswordFile); err != nil {
			return Endpoint{}, fmt.Errorf("password-file: %w", err)
		}
	}
	if err = b.Plaintext.Check(e.URL, e.Password != ""); err == nil && schemes[e.URL.Scheme].websocket {
		err = b.Plaintext.CheckProxy(e.URL)
	}
	if err != nil {
		return Endpoint{}, fmt.Errorf("broker: %w", err)
	}
	if !schemes[e.URL.Scheme].secure {
		if b.TLS != (config.TLS{}) || e.Bundle.CA+e.Bundle.Certificate != "" {
			return Endpoint{}, fmt.Errorf("broker: certificates are given, but %s:// does not use TLS: write mqtts:// or wss://", e.URL.Scheme)
		}
		return e, nil
	}
	if e.TLS, err = b.loadTLS(e.Bundle); err != nil {
		return Endpoint{}, fmt.Errorf("the broker's TLS files: %w", err)
	}
	if b.TLS.CAFile == "" && isFleetsDevice(e.Bundle) {
		ignoreExpiry(e.TLS, e.URL.Hostname())
	}
	return e, nil
}

func (b Broker) readBundle() (bundle.Bundle, error) {
	if b.InMemory != nil {
		return *b.InMemory, nil
	} else if b.Bundle == "" {
		return bundle.Bundle{}, nil
	}
	file, err := bundle.Read(b.Bundle)
	// The program would go on publishing under the old name with the new certificate, and the broker would silently drop it all.
	if err == nil && b.identity != "" && b.identity != bundleIdentity(file) {
		err = fmt.Errorf("was for %s, and is now for %s: restart this program", b.identity, bundleIdentity(file))
	}
	return file, err
}

func (b Broker) loadTLS(file bundle.Bundle) (*tls.Config, error) {
	if file.CA+file.Certificate == "" {
		return b.TLS.Load()
	}
	files := b.TLS
	files.KeyFile = cmp.Or(files.KeyFile, file.KeyFile)
	if file.Certificate+files.CertFile != "" && file.Key+files.KeyFile == "" {
		return nil, errors.New("the bundle has a certificate and no key: copy the whole file again, or give --key-file")
	}
	return files.LoadWithDefaults(file.CA, file.Certificate, file.Key)
}

// parseURL never repeats the text in its errors, since it may hold a password.
func parseURL(text string) (*url.URL, error) {
	const example = "as in --broker mqtt://broker.example.com:1883"
	if text == "" {
		return nil, errors.New("is not set: give the broker's URL, " + example + ", or a --bundle")
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, errors.New("is not a URL: give one " + example)
	}
	scheme, known := schemes[u.Scheme]
	port, err := strconv.ParseUint(cmp.Or(u.Port(), scheme.port), 10, 16)
	switch {
	case !known:
		return nil, errors.New("must start with mqtt://, mqtts://, ws:// or wss://, " + example)
	case u.Hostname() == "":
		return nil, errors.New("names no host: give one " + example)
	case err != nil || port == 0:
		return nil, errors.New("has a port that is not from 1 to 65535")
	case u.User != nil:
		return nil, errors.New("holds a login, which every user of this machine could read: use --username and --password-file")
	}
	u.Host = net.JoinHostPort(u.Hostname(), strconv.FormatUint(port, 10))
	return u, nil
}
