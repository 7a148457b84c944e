package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/localapi"
	"github.com/outvane/outvane/agent/internal/scrape"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// ForStart returns the settings with what the disk gives: the identity, and the places that are left to their defaults.
func (c *Settings) ForStart() (*Settings, error) {
	if c.Once || c.SaveRootReadings {
		return c, nil
	}
	start := new(*c)
	dataDirErr := start.chooseDataDir()
	if c.Reset {
		return start, dataDirErr
	}
	if err := cmp.Or(start.loadIdentity(), start.checkPlaintext(), dataDirErr); err != nil {
		return nil, err
	}
	start.Socket = cmp.Or(start.Socket, filepath.Join(start.DataDir, "agent.sock"))
	return start, nil
}

// WithLive returns next, but with the values of c for the keys that need a restart.
func (c *Settings) WithLive(next *Settings) *Settings {
	live := new(*next)
	live.fixed = c.fixed
	if live.addBundleLabels(); len(live.Labels) > topics.MaxItems {
		live.Labels = next.Labels // too many labels would make the whole state invalid
	}
	return live
}

// Heartbeat returns the time between live samples.
func (c *Settings) Heartbeat() time.Duration { return max(c.Interval, c.SendInterval) }

// check says what is wrong with the settings, as far as that shows without the disk.
func (c *Settings) check() error {
	return cmp.Or(c.Thresholds.Validate(), c.Workloads().Validate(), checks.Validate(c.Checks, conditions.Builtin()), checkAllowed(c.AllowRemote), c.validate())
}

func (c *Settings) validate() error {
	if c.CheckConfig && (c.Reset || c.Once) {
		return errors.New("check-config: only checks: leave out --reset and --once")
	}
	if (c.KeepIdentity || c.ForgetIdentity) && (!c.Reset || c.KeepIdentity == c.ForgetIdentity) {
		return errors.New("keep-identity and forget-identity: give one of them, with --reset")
	}
	if c.SaveRootReadings && (c.CheckConfig || c.Reset || c.Once) {
		return errors.New("save-root-readings: does nothing else: leave out --check-config, --reset and --once")
	}
	if c.Reset && c.Once {
		return errors.New("reset: deletes the buffer, and --once only prints a sample: give one of them")
	}
	if err := localapi.CheckAddress(c.APIListen, c.APITokenFile != ""); err != nil {
		return fmt.Errorf("api-listen: %w", err)
	}
	if err := scrape.Validate(c.Scrape, c.Interval, c.Broker.Plaintext); err != nil {
		return err
	}
	if c.SendInterval != 0 && c.SendInterval < c.Interval {
		return fmt.Errorf("send-interval: %v is shorter than the interval, %v: lengthen it, or leave it out", c.SendInterval, c.Interval)
	}
	if least := uplink.LeastDailyBytes(c.Heartbeat()); c.DailyBytes != 0 && c.DailyBytes < least {
		return fmt.Errorf("daily-bytes: a heartbeat every %v alone needs %dk a day: raise the budget, or lengthen --send-interval", c.Heartbeat(), least/1000+1)
	}
	if o := c.MQTT(); o.FixedKeepAlive && o.KeepAlive < time.Second {
		return fmt.Errorf("keepalive: %v is less than a second: lengthen it, or leave it out", c.KeepAlive)
	} else if pings := mqtt.DailyPingBytes(o.KeepAlive, o.Heartbeat); o.FixedKeepAlive && c.DailyBytes != 0 && pings > o.MaxDailyPingBytes {
		return fmt.Errorf("keepalive: a ping every %v needs %dk a day on top of the heartbeats: lengthen it, or raise --daily-bytes", c.KeepAlive, pings/1000+1)
	}
	if c.MaxReportBytes > topics.MaxReportBytes && c.MaxReportBytes >= c.MaxMessageBytes {
		return errors.New("max-report-bytes: a report travels in one message: raise --max-message-bytes above it")
	}
	if len(c.Labels) > topics.MaxItems || len(c.Resources) > MaxResources {
		return fmt.Errorf("labels and resources: a device may have %d and %d", topics.MaxItems, MaxResources)
	}
	for _, mount := range append([]string{cmp.Or(c.StorageMount, "/")}, c.Mounts...) {
		if !filepath.IsAbs(mount) {
			return fmt.Errorf("mounts and storage-mount: %q must start with /", mount)
		}
	}
	if c.StorageMount != "" {
		c.StorageMount = filepath.Clean(c.StorageMount)
	}
	if len(c.Packages) > topics.MaxItems {
		return fmt.Errorf("packages: name at most %d", topics.MaxItems)
	}
	return nil
}

// checkPlaintext covers the secrets other than the broker's.
func (c *Settings) checkPlaintext() error {
	beyondLoopback := localapi.CheckAddress(c.APIListen, false) != nil
	if beyondLoopback && !bool(c.Broker.Plaintext) {
		return errors.New("api-listen: the API has no TLS, so its token would come unencrypted from other machines: use 127.0.0.1, or allow it with --insecure-plaintext")
	}
	return checks.CheckPlaintext(c.Checks, c.Broker.Plaintext)
}

func (c *Settings) chooseDataDir() error {
	switch home, err := os.UserHomeDir(); {
	case c.DataDir != "":
	case os.Geteuid() == 0:
		c.DataDir = "/var/lib/outvane"
	case err != nil:
		return errors.New("data-dir: this user has no home directory: set --data-dir")
	default:
		c.DataDir = filepath.Join(home, ".local", "state", "outvane")
	}
	return nil
}
