// Package scrape reads Prometheus endpoints, so that their series travel in samples.
package scrape

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/topics"
)

const (
	defaultTimeout = 5 * time.Second
	maxTimeout     = 5 * time.Minute
)

// Config is one target.
type Config struct {
	// Name is the label job of its series.
	Name string `yaml:"name"`
	URL  string `yaml:"url"`
	// Keep, unless empty, has the patterns of the only metric names to take. Drop has the patterns of names to leave out even so.
	Keep []string `yaml:"keep"`
	Drop []string `yaml:"drop"`
	// Interval is the time between scrapes. Zero means one for each sample.
	Interval time.Duration `yaml:"interval"`
	// Timeout bounds one scrape. Zero means 5 s.
	Timeout time.Duration `yaml:"timeout"`
}

// Validate says what is wrong with the first bad target, for an agent that samples at this interval.
func Validate(configs []Config, interval time.Duration, plaintext config.Plaintext) error {
	if len(configs) > topics.MaxScrapes {
		return fmt.Errorf("scrape: there are %d targets, and the limit is %d", len(configs), topics.MaxScrapes)
	}
	for i, c := range configs {
		if err := c.validate(interval, plaintext); err != nil {
			return fmt.Errorf("scrape[%d].%w", i, err)
		}
		if slices.ContainsFunc(configs[:i], func(other Config) bool { return other.Name == c.Name }) {
			return fmt.Errorf("scrape[%d].name: %s is used twice: give each target its own name", i, c.Name)
		}
	}
	return nil
}

func (c Config) validate(interval time.Duration, plaintext config.Plaintext) error {
	if err := topics.CheckJob(c.Name); err != nil {
		return fmt.Errorf("name: %w", err)
	}
	u, err := url.Parse(c.URL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.TrimSpace(c.URL) != c.URL:
		return errors.New("url: use a whole URL, as in http://127.0.0.1:9100/metrics")
	case c.Interval != 0 && (c.Interval < interval || c.Interval > topics.MaxHeartbeat):
		return fmt.Errorf("interval: %s is not from the interval of the samples, %s, to %s: change it, or leave it out", c.Interval, interval, topics.MaxHeartbeat)
	case c.Timeout != 0 && (c.Timeout < time.Millisecond || c.Timeout > maxTimeout):
		return fmt.Errorf("timeout: %s is not from 1ms to %s", c.Timeout, maxTimeout)
	}
	if err := plaintext.Check(u, false); err != nil {
		return fmt.Errorf("url: %w", err)
	}
	return cmp.Or(checkPatterns("keep", c.Keep), checkPatterns("drop", c.Drop))
}

func checkPatterns(field string, patterns []string) error {
	for _, pattern := range patterns {
		// Prometheus takes regular expressions in this place. As a pattern, one would match nothing.
		isRegexp := strings.ContainsAny(pattern, "|()$+") || strings.HasPrefix(pattern, "^") || strings.HasPrefix(pattern, ".*") || strings.Contains(pattern, "_.*")
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || isRegexp || strings.ContainsAny(pattern, ",{") || strings.TrimSpace(pattern) != pattern {
			return fmt.Errorf("%s: %.80q is not a pattern of metric names: list names in which * stands for any text, as in [node_cpu_*, node_load1]", field, pattern)
		}
	}
	return nil
}

func (c Config) takes(metric string) bool {
	return (len(c.Keep) == 0 || matches(c.Keep, metric)) && !matches(c.Drop, metric)
}

func matches(patterns []string, name string) bool {
	hideSlashes := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") } // or * would stop at one
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(hideSlashes(pattern), hideSlashes(name)) // it has been checked
		return matched
	})
}
