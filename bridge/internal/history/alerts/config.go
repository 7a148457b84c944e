package alerts

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"

	"github.com/outvane/outvane/internal/config"
)

// Config says which rules to evaluate, and where their alerts go.
type Config struct {
	DefaultRules bool
	// RuleFiles are patterns, as for filepath.Glob.
	RuleFiles []string

	URLs []string
	// TokenFile and the TLS files are read for each request, so that they can change without a restart.
	TokenFile string
	TLS       config.TLS
}

// Declare adds the settings.
func (c *Config) Declare(s *config.Set) {
	s.ListVar(&c.URLs, "alertmanager-url", "the `URLs` of the Alertmanagers that get the built-in store's alerts")
	s.StringVar(&c.TokenFile, "alertmanager-token-file", "", "a `file` with Alertmanager's bearer token")
	c.TLS.Declare(s, "alertmanager-", "Alertmanager")
	s.ListVar(&c.RuleFiles, "rule-files", "the `paths` of more Prometheus rule files, or patterns such as /etc/outvane/rules/*.yml")
	s.BoolVar(&c.DefaultRules, "default-rules", true, "evaluate the rules that come with Outvane")
}

// Check checks the settings and the files that they name. It quotes no URL, which may hold a password.
func (c Config) Check(hasStore bool, plaintext config.Plaintext) error {
	switch {
	case !hasStore && len(c.URLs)+len(c.RuleFiles) > 0:
		return errors.New("alertmanager-url, rule-files: the bridge evaluates rules only on its built-in store: leave these out, and give configs/prometheus/alerts.yml to the server that keeps your history")
	case len(c.URLs) == 0 && (c.TokenFile != "" || c.TLS != config.TLS{}):
		return errors.New("alertmanager-url: is not set, but settings for Alertmanager are: give its URL, or leave them out")
	}
	for _, text := range c.URLs {
		if err := c.checkURL(text, plaintext); err != nil {
			return fmt.Errorf("alertmanager-url: %w", err)
		}
	}
	if _, err := c.TLS.Load(); err != nil {
		return fmt.Errorf("the TLS files for Alertmanager: %w", err)
	}
	if c.TokenFile != "" {
		if _, err := config.ReadSecret(c.TokenFile); err != nil {
			return fmt.Errorf("alertmanager-token-file: %w", err)
		}
	}
	_, err := c.ruleFiles()
	return err
}

func (c Config) checkURL(text string, plaintext config.Plaintext) error {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("not an http or https URL: use one like http://alertmanager:9093")
	case u.Scheme == "http" && c.TLS != config.TLS{}:
		return errors.New("certificates are given but the URL is not encrypted: start it with https://")
	}
	return cmp.Or(plaintext.Check(u, c.TokenFile != ""), plaintext.CheckProxy(u))
}
