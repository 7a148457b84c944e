package settings

import (
	"fmt"
	"slices"

	"github.com/outvane/outvane/internal/config"
)

// Key says how one setting can change while the agent runs.
type Key struct {
	// Flag is the flag's name or, for a part of the file that has none, its key.
	Flag   string
	Apply  ApplyMode
	Remote RemotePolicy
	// Why says what the key could do to a device, unless it is [Open] to every value.
	Why string
	// risky reports whether an open key's value in next needs an entry in allowRemote, given the device's own settings.
	risky func(next, own *Settings) bool
}

// ApplyMode says what it takes for a new value to have effect.
type ApplyMode bool

// The values of [ApplyMode].
const (
	Live    ApplyMode = false
	Restart ApplyMode = true
)

// RemotePolicy says whether an EdgeConfig may set a key.
type RemotePolicy int

// The values of [RemotePolicy]. The zero value denies.
const (
	Never RemotePolicy = iota
	IfAllowed
	Open
)

// allowCommands is what allowRemote must have, beside checks, for a check that runs a command.
const allowCommands = "checks.command"

// Keys has every setting, but for the flags that do something and exit.
func Keys() []Key {
	const (
		login    = "changes how the device logs in"
		api      = "changes who can reach the local API"
		identity = "says which device this is, so no trial could undo it"
		limit    = "is lower than the device's own, and could refuse what the device accepts now"
	)
	return []Key{
		{"interval", Live, Open, "is over an hour, so a correction could take as long to arrive", func(c, own *Settings) bool { return heartbeatTooLong(c.Interval, own) }},
		{"send-interval", Live, Open, "is over an hour, so a correction could take as long to arrive", func(c, own *Settings) bool { return heartbeatTooLong(c.SendInterval, own) }},
		{"keepalive", Live, Open, "", nil},
		{"daily-bytes", Live, Open, "is over the device's own budget, or too small for its history", badBudget},
		{"commit-interval", Live, Open, "is over five minutes, all of which a power cut would lose", losesRecords},
		{"buffer-bytes", Live, Open, "is lower than the device's own, so an outage would thin records sooner", func(c, own *Settings) bool { return c.BufferBytes < own.BufferBytes }},
		{"max-message-bytes", Live, Open, limit, func(c, own *Settings) bool { return c.MaxMessageBytes < own.MaxMessageBytes }},
		{"max-report-bytes", Live, Open, limit, func(c, own *Settings) bool { return c.MaxReportBytes < own.MaxReportBytes }},
		{"max-report-depth", Live, Open, limit, func(c, own *Settings) bool { return c.MaxReportDepth < own.MaxReportDepth }},
		{"max-reports", Live, Open, limit, func(c, own *Settings) bool { return c.MaxReports < own.MaxReports }},
		{"thresholds", Live, Open, "", nil},
		{"scrape", Live, Open, "has a URL other than /metrics on loopback", scrapesElsewhere},
		{"units", Live, Open, "adds a unit whose log would leave the device under publishUnitLogs", publishesMoreLogs},
		{"containers", Live, Open, "", nil},
		{"mounts", Live, Open, "", nil},
		{"storage-mount", Live, Open, "", nil},
		{"packages", Live, Open, "", nil},
		{"reserved-memory", Live, Open, "", nil},
		{"resources", Live, Open, "", nil},
		{"home-assistant", Live, Open, "", nil},
		{"log-level", Live, Open, "", nil},

		{"checks", Live, IfAllowed, "can reach any host or socket", nil},
		{"container-runtime", Live, IfAllowed, "can reach any socket", nil},
		{"device-plugins", Live, IfAllowed, "makes and removes sockets", nil},
		{"publish-unit-logs", Live, IfAllowed, "lets logs leave the device", nil},
		{"labels", Live, IfAllowed, "changes what the device is assigned", nil},
		{"internal-ip", Live, IfAllowed, "points the cluster at any address", nil},
		{"broker", Restart, IfAllowed, "can reach any host", nil},
		{"username", Restart, IfAllowed, login, nil},
		{"password-file", Restart, IfAllowed, login, nil},
		{"ca-file", Restart, IfAllowed, login, nil},
		{"cert-file", Restart, IfAllowed, login, nil},
		{"key-file", Restart, IfAllowed, login, nil},
		{"insecure-plaintext", Restart, IfAllowed, "lets secrets travel unencrypted", nil},
		{"socket", Restart, IfAllowed, api, nil},
		{"api-listen", Restart, IfAllowed, api, nil},
		{"api-token-file", Restart, IfAllowed, api, nil},
		{"nvml-helper", Restart, IfAllowed, "runs a program", nil},

		{"allow-remote", Live, Never, "says what an EdgeConfig may set", nil},
		{"log-format", Restart, Never, "must suit whatever reads the log", nil},
		{"delivery", Restart, Never, "says whose acks count, and a trial depends on those", nil},
		{"bundle", Restart, Never, identity, nil},
		{"fleet", Restart, Never, identity, nil},
		{"name", Restart, Never, identity, nil},
		{"data-dir", Restart, Never, "holds the identity and the settings to go back to", nil},
	}
}

// Name returns the key as the file and an EdgeConfig spell it.
func (k Key) Name() string { return config.Key(k.Flag) }

func findKey(name string) (Key, bool) {
	keys := Keys()
	if i := slices.IndexFunc(keys, func(k Key) bool { return k.Name() == name }); i >= 0 {
		return keys[i], true
	}
	return Key{}, false
}

func checkAllowed(names []string) error {
	for _, name := range names {
		switch key, known := findKey(name); {
		case name == allowCommands && !slices.Contains(names, "checks"):
			return fmt.Errorf("allow-remote: %s allows nothing alone: add checks", name)
		case name == allowCommands:
		case !known:
			return fmt.Errorf("allow-remote: %.80q is no key: name each as the file does, as in checks or publishUnitLogs", name)
		case key.Remote == Never:
			return fmt.Errorf("allow-remote: %s cannot be allowed, since it %s: leave it out", name, key.Why)
		}
	}
	return nil
}
