package settings

import (
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/scrape"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

// This file says what an EdgeConfig may do to a device. A trial shows only that acks come,
// so a value that would pass a trial and still do harm needs an entry in allowRemote, as a dangerous key does.

// packedSampleBytes is about what a sample takes in a batch.
const packedSampleBytes = 100

func notAllowed(key, why, entry string) error {
	return fmt.Errorf("%s: is not allowed on this device, since it %s: to allow it, add %s to allowRemote in the device's own config", key, why, entry)
}

// checkKey refuses a key, whatever its value, that the device's own settings do not let an EdgeConfig set.
func (c *Settings) checkKey(key Key) error {
	switch name := key.Name(); {
	case key.Remote == Never:
		return fmt.Errorf("%s: can be set only on the device, since it %s: leave it out", name, key.Why)
	case key.Remote == IfAllowed && !slices.Contains(c.AllowRemote, name):
		return notAllowed(name, key.Why, name)
	}
	return nil
}

// checkValues refuses the values in next that come from EdgeConfigs, and that the device's own settings do not allow.
func (c *Settings) checkValues(next *Settings) error {
	runsCommand := func(check checks.Config) bool {
		return len(check.Command) > 0 && next.fromEdgeConfig("checks."+check.Name)
	}
	if slices.ContainsFunc(next.Checks, runsCommand) && !slices.Contains(c.AllowRemote, allowCommands) {
		return notAllowed("checks", "has a command", allowCommands)
	}
	for _, key := range Keys() {
		if name := key.Name(); key.risky != nil && key.risky(next, c) && !slices.Contains(c.AllowRemote, name) {
			return notAllowed(name, key.Why, name)
		}
	}
	return nil
}

func heartbeatTooLong(period time.Duration, own *Settings) bool {
	return period > max(time.Hour, own.Heartbeat())
}

func losesRecords(c, own *Settings) bool {
	return c.CommitInterval > max(5*time.Minute, own.CommitInterval)
}

// badBudget is true of a budget that costs the owner more, or under which the backlog would grow until it is thinned.
func badBudget(c, own *Settings) bool {
	if own.DailyBytes != 0 && (c.DailyBytes == 0 || c.DailyBytes > own.DailyBytes) {
		return true
	}
	return c.DailyBytes != 0 && c.historyShortfall() > max(0, own.historyShortfall())
}

func (c *Settings) historyShortfall() int64 {
	if c.DailyBytes == 0 {
		return 0
	}
	const day = 24 * time.Hour
	batched := int64(day/c.Interval - day/c.Heartbeat())
	return uplink.LeastDailyBytes(c.Heartbeat()) + batched*packedSampleBytes - c.DailyBytes
}

// publishesMoreLogs is true of units beyond those whose logs the device itself has agreed to publish.
func publishesMoreLogs(c, own *Settings) bool {
	return c.PublishUnitLogs && !slices.Contains(own.AllowRemote, "publishUnitLogs") &&
		slices.ContainsFunc(c.Units, func(pattern string) bool { return !slices.Contains(own.Units, pattern) })
}

// scrapesElsewhere is true if an EdgeConfig adds any target but /metrics on loopback. It is that
// strict since servers trust loopback, and a GET of another path can have side effects.
func scrapesElsewhere(c, _ *Settings) bool {
	return slices.ContainsFunc(c.Scrape, func(target scrape.Config) bool {
		u, err := url.Parse(target.URL)
		plain := err == nil && config.IsLoopback(u) && u.User == nil && u.RequestURI() == "/metrics"
		return !plain && c.fromEdgeConfig("scrape."+target.Name)
	})
}
