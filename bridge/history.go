package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outvane/outvane/bridge/internal/console"
	"github.com/outvane/outvane/bridge/internal/history/builtin"
	"github.com/outvane/outvane/internal/config"
)

// storeSettings are those of the built-in history, and of the console that serves it.
type storeSettings struct {
	keepHistory bool
	dataDir     string
	// fleetDir is the fleet's folder in dataDir. It is empty if the bridge needs none, and may not exist yet.
	fleetDir string

	store   builtin.Options
	console console.Options
}

func (c *storeSettings) declareStore(s *config.Set) {
	c.store.Retention = builtin.DefaultRetention
	c.store.MaxSeries, c.store.MaxDeviceSeries = builtin.DefaultMaxSeries, builtin.DefaultMaxDeviceSeries
	s.BoolVar(&c.keepHistory, "history", true, "keep history; with --history=false, records are acked and discarded")
	s.StringVar(&c.dataDir, "data-dir", "", "the `directory` that has a folder for each fleet; without it, /var/lib/outvane-bridge for root and ~/.local/state/outvane-bridge for others")
	s.PeriodVar(&c.store.Retention, "retention", time.Hour, 20*365*24*time.Hour, "the `duration` for which the built-in store keeps history, such as 90d")
	s.BytesVar(&c.store.RetentionBytes, "retention-bytes", 0, 1<<50, "the `size` past which the built-in store removes its oldest history; 0 means half of the disk")
	s.CountVar(&c.store.MaxSeries, "max-series", 1000, 1_000_000_000, "the `number` of series that the built-in store holds in memory")
	s.CountVar(&c.store.MaxDeviceSeries, "max-device-series", 100, 10_000_000, "the `number` of those series that one device may have")

	s.CheckedVar(&c.console.Listen, "console-listen", checkAddress, "the `address` of the console and the query API, such as 127.0.0.1:9465")
	s.StringVar(&c.console.TokenFile, "console-token-file", "", "a `file` with the token that its clients must show; needed beyond loopback")
	s.StringVar(&c.console.CertFile, "console-cert-file", "", "a PEM `file` with the certificate with which it serves TLS")
	s.StringVar(&c.console.KeyFile, "console-key-file", "", "a PEM `file` with that certificate's key")
}

// hasStore reports whether history goes to the built-in store.
func (c *settings) hasStore() bool { return c.keepHistory && c.remoteWrite.URL == "" }

// resolveStore checks the settings against each other, and touches no file but the console's.
func (c *settings) resolveStore(s *config.Set) error {
	if !c.keepHistory && c.remoteWrite.URL != "" {
		return errors.New("history: is false, but --remote-write is set: leave one out")
	}
	for _, name := range []string{"retention", "retention-bytes", "max-series", "max-device-series"} {
		if s.Given(name) && !c.hasStore() {
			return fmt.Errorf("%s: applies only to the built-in store, which --remote-write and --history=false turn off: leave it out", name)
		}
	}
	// A size with no unit would have all history removed.
	if size := c.store.RetentionBytes; size > 0 && size < 16<<20 {
		return errors.New("retention-bytes: use at least 16Mi, as in 500Mi or 20Gi")
	}
	switch home, err := os.UserHomeDir(); {
	case c.dataDir != "":
	case os.Geteuid() == 0:
		c.dataDir = "/var/lib/outvane-bridge"
	case err == nil:
		c.dataDir = filepath.Join(home, ".local", "state", "outvane-bridge")
	case c.hasStore() || !c.kubernetes:
		return errors.New("data-dir: this user has no home directory: set --data-dir")
	}
	if c.dataDir != "" {
		c.fleetDir = filepath.Join(c.dataDir, c.fleet)
	}
	c.store.Dir, c.store.Fleet = filepath.Join(c.fleetDir, "history"), c.fleet
	return c.console.Validate()
}

// openStore opens the built-in store, if the bridge has one, and makes it the sink.
func (b *bridge) openStore(ctx context.Context) (closeStore func(), err error) {
	c := b.settings
	if !c.hasStore() {
		if !c.keepHistory {
			b.log.Info().Msg("history is off: records are acked and discarded")
		}
		return func() {}, nil
	}
	o := c.store
	o.Log, o.Registerer = b.log, prometheus.WrapRegistererWith(prometheus.Labels{"fleet": c.fleet}, b.registry)
	if b.store, err = builtin.Open(o); err != nil {
		return nil, fmt.Errorf("data-dir: %w; the bridge keeps history there, unless it has --remote-write or --history=false", err)
	}
	b.sink = b.store
	b.log.Info().Str("dir", o.Dir).Str("retention", config.FormatDuration(o.Retention)).Msg("keeping history")
	stopWatching := b.watchForSecondStore(ctx)
	return func() {
		stopWatching()
		if err := b.store.Close(); err != nil {
			b.log.Warn().Err(err).Msg("the history store did not close cleanly; it has every record that was acked")
		}
	}, nil
}
