package settings

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

const (
	// maxShownBytes bounds a value in the state, which is sent at each connection.
	maxShownBytes = 120
	hidden        = "(hidden)"
)

// value is one setting that is not left to its default.
type value struct {
	// text is the full value. shown is the redacted, shortened form that may leave the device.
	text, shown string
	from        topics.Origin
	config      string // the EdgeConfig's name
}

func (c *Settings) fromEdgeConfig(key string) bool {
	return c.values[key].from == topics.FromEdgeConfig
}

// noteSources fills in c.values, which so far has only the origins that are EdgeConfigs.
func (c *Settings) noteSources(s *config.Set, file []byte) {
	note := func(key, text, shown string, from topics.Origin) {
		if len(shown) > maxShownBytes {
			shown = input.Line(shown, maxShownBytes) + "…"
		}
		c.values[key] = value{text, shown, cmp.Or(c.values[key].from, from), c.values[key].config}
	}
	for _, key := range Keys() {
		if s.Given(key.Flag) {
			text := s.Lookup(key.Flag).Value.String()
			note(key.Name(), text, withoutSecret(key, text), s.Origin(key.Flag))
		}
	}
	var inFile struct {
		Thresholds map[string]yaml.Node `yaml:"thresholds"`
	}
	_ = yaml.Unmarshal(file, &inFile) // it has been loaded
	for name, text := range c.thresholds() {
		if node, given := inFile.Thresholds[strings.TrimPrefix(name, "thresholds.")]; given && node.ShortTag() != "!!null" || c.fromEdgeConfig(name) {
			note(name, text, text, topics.FromFile)
		}
	}
	for _, check := range c.Checks {
		note("checks."+check.Name, fmt.Sprintf("%#v", check), describeCheck(check), topics.FromFile)
	}
	for _, target := range c.Scrape {
		note("scrape."+target.Name, fmt.Sprintf("%#v", target), schemeAndHost(target.URL), topics.FromFile)
	}
	c.fleetGiven = s.Given("fleet")
}

func (c *Settings) thresholds() map[string]string {
	all := map[string]string{}
	for name, field := range fields(c.Thresholds) {
		text := fmt.Sprint(field)
		switch value := field.Interface().(type) {
		case time.Duration:
			text = config.FormatDuration(value)
		case []string:
			text = strings.Join(value, ",")
		}
		all["thresholds."+name] = text
	}
	return all
}

func withoutSecret(key Key, text string) string {
	switch key.Flag {
	case "broker":
		return schemeAndHost(text)
	case "username": // some brokers take a token there
		return hidden
	}
	return text
}

// schemeAndHost leaves out a URL's login, path and query, any of which can hold a token.
func schemeAndHost(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return hidden
	}
	return u.Scheme + "://" + u.Host
}

// describeCheck describes what a check probes, without a URL's secrets or a command line.
func describeCheck(check checks.Config) string {
	switch {
	case check.HTTP != "":
		return schemeAndHost(check.HTTP)
	case check.Socket != "":
		return check.Socket
	}
	return "command"
}

// Sources returns the settings that are not left to their defaults, for the device's state.
func (c *Settings) Sources() (sources []topics.SettingSource) {
	for key, v := range c.values {
		i := slices.IndexFunc(sources, func(s topics.SettingSource) bool { return s.From == v.from && s.Name == v.config })
		if i < 0 {
			i, sources = len(sources), append(sources, topics.SettingSource{From: v.from, Name: v.config, Values: map[string]string{}})
		}
		sources[i].Values[key] = v.shown
	}
	order := []topics.Origin{topics.FromFlag, topics.FromVariable, topics.FromEdgeConfig, topics.FromFile}
	slices.SortFunc(sources, func(a, b topics.SettingSource) int {
		return cmp.Or(slices.Index(order, a.From)-slices.Index(order, b.From), cmp.Compare(a.Name, b.Name))
	})
	return sources
}

// Defaults returns the defaults as [Settings.Sources] would show them. Those that are empty, or that a bundle can give, are left out.
func Defaults() map[string]string {
	c, s := declare()
	all := c.thresholds()
	for _, key := range Keys() {
		if f := s.Lookup(key.Flag); f != nil && key.Flag != "fleet" {
			all[key.Name()] = f.DefValue
		}
	}
	maps.DeleteFunc(all, func(_, text string) bool { return text == "" })
	return all
}

// Digest is equal for settings that give the same values, wherever those came from.
func (c *Settings) Digest() (digest topics.Digest) {
	for key, v := range c.values {
		digest ^= topics.DigestOf([]byte(key + "=" + v.text))
	}
	return digest
}

// NeedsRestart reports whether next differs in a key that is not live.
func (c *Settings) NeedsRestart(next *Settings) bool {
	return slices.ContainsFunc(Keys(), func(key Key) bool {
		return key.Apply == Restart && c.values[key.Name()].text != next.values[key.Name()].text
	})
}
