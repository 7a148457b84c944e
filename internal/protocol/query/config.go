package query

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/config"
)

// FlagPrefix starts the name of each of this package's flags.
const FlagPrefix = "query-"

// Config says where history is, and how to authenticate.
type Config struct {
	URL       string
	TokenFile string
	Headers   map[string]string
	TLS       config.TLS
}

// Declare adds the flags. The help for the URL reads "the URL of" and then server.
func (c *Config) Declare(s *config.Set, server string) {
	s.StringVar(&c.URL, FlagPrefix+"url", "", "the `URL` of "+server)
	s.StringVar(&c.TokenFile, FlagPrefix+"token-file", "", "a `file` with the bearer token for it")
	s.MapVar(&c.Headers, FlagPrefix+"header", func(_, _ string) error { return nil }, "more headers for it, as `pairs` such as X-Scope-OrgID=edge")
	c.TLS.Declare(s, FlagPrefix, "it")
}

// Open checks the settings, and makes no request. It calls warn once for each different warning that the store gives.
func (c Config) Open(plaintext config.Plaintext, warn func(string)) (*Client, error) {
	base, err := c.parseURL()
	if err != nil {
		return nil, fmt.Errorf("--query-url: %w", err)
	}
	hasSecret := c.TokenFile != "" || slices.ContainsFunc(slices.Collect(maps.Keys(c.Headers)), config.IsSecretName)
	if err := cmp.Or(plaintext.Check(base, hasSecret), plaintext.CheckProxy(base)); err != nil {
		return nil, fmt.Errorf("--query-url: %w", err)
	}
	tlsConfig, err := c.TLS.Load()
	if err != nil {
		return nil, fmt.Errorf("the TLS files for --query-url: %w", err)
	}
	header := http.Header{}
	for name, value := range c.Headers {
		header.Set(name, value)
	}
	client := &Client{base: base, header: header, tokenFile: c.TokenFile, warn: warn, http: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, MaxIdleConnsPerHost: 8},
		// A redirect could take the token to another host, or off TLS.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}}
	if _, err := client.headers(); err != nil {
		return nil, err
	}
	return client, nil
}

// headers reads the token file for each request, since the token may be rotated while a bridge runs.
func (c *Client) headers() (http.Header, error) {
	header := c.header.Clone()
	if c.tokenFile != "" {
		token, err := config.ReadSecret(c.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--query-token-file: %w", err)
		}
		header.Set("Authorization", "Bearer "+token)
	}
	return header, nil
}

// parseURL never quotes the URL, which may hold a secret.
func (c Config) parseURL() (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(c.URL))
	switch {
	case c.URL == "":
		return nil, errors.New("is not set: give the address of the bridge's --console-listen, as in http://localhost:9465, or that of the store that it writes to")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("not an http or https URL: use one like http://localhost:9465")
	case u.Scheme == "http" && c.TLS != config.TLS{}:
		return nil, errors.New("certificates are given but the URL is not encrypted: start it with https://")
	}
	// People paste the URL of --remote-write, or of a query, so the API's path is cut off.
	u.Path, _, _ = strings.Cut(u.Path+"/", "/api/v1/")
	u.RawPath = ""
	return u, nil
}
