package remotewrite

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/outvane/outvane/internal/config"
)

// Config says where the receiver is and how to authenticate. Only URL is required.
type Config struct {
	URL string
	// The files are read for each request, so that a secret can change without a restart.
	BearerTokenFile string
	Username        string
	PasswordFile    string
	// Headers are added to each request. Their values are treated as secrets.
	Headers map[string]string
	// TLS is nil for the system's roots and no client certificate.
	TLS *tls.Config
	// Retention is assumed for a VictoriaMetrics that does not report its own. Zero means [DefaultRetention].
	Retention time.Duration
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// check never quotes the URL or a header that it cannot parse: either may hold a secret.
func (c Config) check() error {
	u, err := url.Parse(c.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("--remote-write: not an http or https URL: use one like http://prometheus:9090/api/v1/write")
	}
	if c.TLS != nil && u.Scheme == "http" && (c.TLS.RootCAs != nil || len(c.TLS.Certificates) > 0 || c.TLS.GetClientCertificate != nil) {
		return errors.New("--remote-write: certificates are given but the URL is not encrypted: start it with https://")
	}
	if c.PasswordFile != "" && c.Username == "" {
		return errors.New("--remote-write-password-file: a password needs a user: set --remote-write-username")
	}
	if strings.Contains(c.Username, ":") {
		return errors.New("--remote-write-username: a user name cannot hold ':': put the password in --remote-write-password-file")
	}

	var logins []string
	if u.User != nil {
		logins = append(logins, "a user in the URL")
	}
	if c.BearerTokenFile != "" {
		logins = append(logins, "--remote-write-token-file")
	}
	if c.Username != "" {
		logins = append(logins, "--remote-write-username")
	}
	for name, value := range c.Headers {
		canonical := http.CanonicalHeaderKey(name)
		switch {
		case !headerName.MatchString(name):
			return errors.New("--remote-write-header: a header's name is not valid: use letters, digits and '-', as in X-Scope-OrgID")
		case strings.ContainsFunc(value, unicode.IsControl):
			return fmt.Errorf("--remote-write-header: the value of %s holds a control character: keep it to one line", name)
		case protocolHeader[canonical] != nil:
			return fmt.Errorf("--remote-write-header: %s is part of the protocol: leave it out", name)
		case canonical == "Authorization":
			logins = append(logins, "an Authorization header")
		}
	}
	if len(logins) > 1 {
		return fmt.Errorf("--remote-write: %s each say how to log in: keep one", strings.Join(logins, " and "))
	}
	return nil
}

// authorize adds the headers and the current credentials to a request, and returns
// every secret that the request then holds.
func (c Config) authorize(req *http.Request) (secrets []string, err error) {
	for name, value := range c.Headers {
		req.Header.Set(name, value)
		secrets = append(secrets, value)
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host // net/http ignores the header
	}
	secrets = append(secrets, req.URL.RawQuery)
	for _, values := range req.URL.Query() {
		secrets = append(secrets, values...)
	}

	if c.BearerTokenFile != "" {
		token, err := config.ReadSecret(c.BearerTokenFile)
		if err != nil {
			return nil, fmt.Errorf("--remote-write-token-file: %w", err)
		}
		req.Header.Set("Authorization", "Bearer "+token)
		return append(secrets, token), nil
	}

	user, password := c.Username, ""
	if req.URL.User != nil {
		user = req.URL.User.Username()
		password, _ = req.URL.User.Password()
	} else if c.PasswordFile != "" {
		if password, err = config.ReadSecret(c.PasswordFile); err != nil {
			return nil, fmt.Errorf("--remote-write-password-file: %w", err)
		}
	}
	if user != "" || password != "" {
		login := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		req.Header.Set("Authorization", "Basic "+login)
		secrets = append(secrets, login, password, user)
	}
	return secrets, nil
}
