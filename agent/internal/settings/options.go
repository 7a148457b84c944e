package settings

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/outvane/outvane/agent/internal/localapi"
	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/store"
)

// The libraries below the agent know nothing of its flags. Each has its options from one method here.

// Hardware returns the options of the hardware's reader, but for its log.
func (c *Settings) Hardware() hw.Options {
	o := hw.Options{Mounts: c.OnlyMounts(), StorageMount: c.StorageMount, Packages: c.Packages, NVMLHelper: c.NVMLHelper}
	if len(o.Mounts) == 0 && c.DataDir != "" {
		o.ExtraMounts = []string{c.DataDir}
	}
	return o
}

// OnlyMounts returns the file systems to report, or nil for every local one.
func (c *Settings) OnlyMounts() []string {
	if len(c.Mounts) == 0 {
		return nil
	}
	mounts := []string{cmp.Or(c.StorageMount, "/")}
	for _, mount := range c.Mounts {
		mounts = append(mounts, filepath.Clean(mount))
	}
	return mounts
}

// Store returns the options of the buffer.
func (c *Settings) Store() store.Options { return store.Options{MaxBytes: c.BufferBytes} }

// Uplink returns the options of the uplink, but for its clock, log and callbacks.
func (c *Settings) Uplink() uplink.Options {
	return uplink.Options{
		Fleet: c.Fleet, Device: c.Name,
		Interval: c.Interval, SendInterval: c.SendInterval, CommitInterval: c.CommitInterval,
		BrokerDelivery: c.Delivery == "broker", DailyBytes: c.DailyBytes, WholeHeartbeats: c.HomeAssistant,
		MaxMessageBytes: int(c.MaxMessageBytes), MaxReportBytes: int(c.MaxReportBytes), MaxReports: c.MaxReports,
	}
}

// MQTT returns the options of the connection to the broker, but for its log and its count of bytes.
func (c *Settings) MQTT() mqtt.Options {
	o := mqtt.ForDevice(c.Broker, c.Fleet, c.Name, c.Heartbeat())
	o.KeepAliveFile = filepath.Join(c.DataDir, "keepalive")
	if c.KeepAlive > 0 {
		o.KeepAlive, o.FixedKeepAlive = c.KeepAlive, true
	}
	if c.DailyBytes > 0 {
		o.MaxDailyPingBytes = max(1, c.DailyBytes-uplink.LeastDailyBytes(c.Heartbeat()))
	}
	return o
}

// API returns the options of the local API.
func (c *Settings) API() localapi.Options {
	return localapi.Options{MaxReportBytes: int(c.MaxReportBytes), MaxReportDepth: c.MaxReportDepth}
}

// APIToken reads the token that TCP clients of the local API must show, if there is one.
func (c *Settings) APIToken() (string, error) {
	if c.APITokenFile == "" {
		return "", nil
	}
	token, err := config.ReadSecret(c.APITokenFile)
	if err != nil {
		return "", fmt.Errorf("api-token-file: %w", err)
	}
	return token, nil
}
