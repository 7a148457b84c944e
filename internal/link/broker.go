package link

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"

	"github.com/outvane/outvane/internal/config"
)

// Broker says where the broker is and how to log in.
type Broker struct {
	URL          string
	Username     string
	PasswordFile string
	TLS          config.TLS
}

// Declare adds the broker's flags.
func (b *Broker) Declare(s *config.Set) {
	s.StringVar(&b.URL, "broker", "", "the MQTT broker's `URL`: mqtt://, mqtts://, ws:// or wss://")
	s.StringVar(&b.Username, "username", "", "the `name` to log in to the broker with")
	s.StringVar(&b.PasswordFile, "password-file", "", "a `file` that holds the password")
	b.TLS.Declare(s, "", "the broker")
}

// Endpoint is a broker's settings with their files read.
type Endpoint struct {
	URL                *url.URL // always with a port
	Username, Password string
	TLS                *tls.Config // nil on a plain link
}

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
	if !schemes[e.URL.Scheme].secure {
		if b.TLS != (config.TLS{}) {
			return Endpoint{}, fmt.Errorf("broker: certificates are given, but %s:// does not use TLS: write mqtts:// or wss://", e.URL.Scheme)
		}
		return e, nil
	}
	if e.TLS, err = b.TLS.Load(); err != nil {
		return Endpoint{}, fmt.Errorf("the broker's TLS files: %w", err)
	}
	return e, nil
}

// parseURL never repeats the text in its errors, since it may hold a password.
func parseURL(text string) (*url.URL, error) {
	const example = "as in --broker mqtt://broker.example.com:1883"
	if text == "" {
		return nil, errors.New("is not set: give the broker's URL, " + example)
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
