package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Plaintext says whether a password or token may leave this machine unencrypted.
type Plaintext bool

// Declare adds --insecure-plaintext.
func (p *Plaintext) Declare(s *Set) {
	s.BoolVar((*bool)(p), "insecure-plaintext", false, "let a password or token go over mqtt://, ws:// or http:// to a host that is not loopback")
}

// tlsSchemes gives, for each scheme without TLS, the one with it.
var tlsSchemes = map[string]string{"mqtt": "mqtts", "tcp": "mqtts", "ws": "wss", "http": "https"}

// Check refuses a URL over which a secret would travel unencrypted to another host.
// The secret may be in the URL itself, or hasSecret says that the caller will send one.
func (p Plaintext) Check(u *url.URL, hasSecret bool) error {
	hasSecret = hasSecret || u.User != nil || slices.ContainsFunc(slices.Collect(maps.Keys(u.Query())), IsSecretName)
	if better, plain := tlsSchemes[u.Scheme]; plain && hasSecret && !bool(p) && !IsLoopback(u) {
		return fmt.Errorf("a password or token would go unencrypted to %q: use %s://, or allow it with --insecure-plaintext", u.Hostname(), better)
	}
	return nil
}

// CheckProxy refuses an HTTP or WebSocket URL if the login in HTTP_PROXY or HTTPS_PROXY would go to the proxy unencrypted.
func (p Plaintext) CheckProxy(u *url.URL) error {
	target := &url.URL{Scheme: strings.Replace(u.Scheme, "ws", "http", 1), Host: u.Host}
	proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: target}) // a request would fail likewise, and send nothing
	if proxy != nil && proxy.User != nil && proxy.Scheme != "https" && !bool(p) && !IsLoopback(proxy) {
		return errors.New("the login in HTTP_PROXY or HTTPS_PROXY would go unencrypted to the proxy: add this host to NO_PROXY, or allow it with --insecure-plaintext")
	}
	return nil
}

// IsSecretName reports whether the name of a header or a query parameter suggests a password or a token.
func IsSecretName(name string) bool {
	name = strings.ToLower(name)
	words := []string{"auth", "cookie", "credential", "jwt", "key", "pass", "pwd", "secret", "session", "signature", "token"}
	// InfluxDB's password is p, and Azure's signature sig.
	return name == "p" || name == "sig" || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// IsLoopback reports whether the URL's host is localhost or a loopback address: exactly the hosts that net/http
// never sends to a proxy. It does not use DNS, whose answer could change.
func IsLoopback(u *url.URL) bool {
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}
