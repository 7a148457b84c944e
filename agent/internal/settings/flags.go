package settings

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/deviceplugins"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// Flags returns the settings' declarations, for the schema of an EdgeConfig.
func Flags() *config.Set {
	_, s := declare()
	return s
}

func declare() (*Settings, *config.Set) {
	c := &Settings{
		sections: sections{Thresholds: conditions.Defaults()},
		fixed:    fixed{Fleet: "default", Delivery: "bridge"},
		values:   map[string]value{},
		Interval: 10 * time.Second, CommitInterval: 2 * time.Second,
		BufferBytes: 64 << 20, ReservedMemory: 100 << 20,
		MaxMessageBytes: topics.MaxMessageBytes, MaxReportBytes: topics.MaxReportBytes,
		MaxReports: topics.MaxReports, MaxReportDepth: topics.MaxReportDepth,
	}
	s := config.NewSet("outvane-agent", "Reads this device's hardware, takes reports from local programs, and publishes both to MQTT.")
	c.Broker.Declare(s)
	c.Log.Declare(s)
	s.CheckedVar(&c.Fleet, "fleet", input.CheckName, "the fleet's `name`")
	s.CheckedVar(&c.Name, "name", input.CheckName, "this device's `name`; without it, the bundle's or the client certificate's name, or else the hostname")
	s.MapVar(&c.Labels, "labels", input.CheckLabel, "`pairs` such as site=lyon, which become labels under device.outvane.dev/")

	s.PeriodVar(&c.Interval, "interval", topics.MinHeartbeat, topics.MaxHeartbeat, "the `duration` between samples")
	s.PeriodVar(&c.SendInterval, "send-interval", 0, topics.MaxHeartbeat, "the `duration` between sendings, for metered links; 0 sends each sample at once")
	s.PeriodVar(&c.KeepAlive, "keepalive", 0, mqtt.MaxKeepAlive, "the longest `duration` for which the connection is idle; 0 learns what the network needs")
	s.BytesVar(&c.DailyBytes, "daily-bytes", 0, 1<<40, "the `size` of a day's traffic at which history waits for the next day; 0 means no budget")
	s.PeriodVar(&c.CommitInterval, "commit-interval", 0, time.Hour, "the `duration` for which a record waits for its ack before it is written to the disk")
	s.ChoiceVar(&c.Delivery, "delivery", []string{"bridge", "broker"}, "`who` must confirm a record: bridge, or broker where no bridge runs")
	s.StringVar(&c.DataDir, "data-dir", "", "the `directory` of the buffer; without it, /var/lib/outvane for root and ~/.local/state/outvane for others")
	s.BytesVar(&c.BufferBytes, "buffer-bytes", 64<<10, 512<<20, "the `size` past which old samples are thinned")

	s.StringVar(&c.Socket, "socket", "", "the `path` of the local API's socket; without it, agent.sock in the data directory")
	s.StringVar(&c.APIListen, "api-listen", "", "a TCP `address` for the local API too, such as 127.0.0.1:9100")
	s.StringVar(&c.APITokenFile, "api-token-file", "", "a `file` with the token that TCP clients must show; needed beyond loopback, with --insecure-plaintext")

	s.ListVar(&c.Mounts, "mounts", "the `paths` of the file systems to report; without it, every local one")
	s.StringVar(&c.StorageMount, "storage-mount", "", "the `path` of the file system that counts as ephemeral-storage; without it, the largest writable one")
	s.ListVar(&c.Packages, "packages", "the `names` of the system's packages whose versions go in the inventory")
	s.CheckedVar(&c.InternalIP, "internal-ip", checkIP, "the `address` to report; without it, the one used towards the broker")
	s.BytesVar(&c.ReservedMemory, "reserved-memory", 0, 1<<40, "the `size` that allocatable memory leaves to the system")
	s.MapVar(&c.Resources, "resources", checkResource, "extended resources, as `pairs` such as example.com/camera=2")
	s.CheckedVar(&c.DevicePlugins, "device-plugins", deviceplugins.CheckDir, "the `directory` in which to stand in for the kubelet towards device plugins; stock ones use /var/lib/kubelet/device-plugins")
	s.StringVar(&c.NVMLHelper, "nvml-helper", "", "the `path` of outvane-nvml, or off; without it, beside the agent or on PATH")
	s.CheckedVar(&c.ContainerRuntime, "container-runtime", checks.ValidateRuntime, "the `socket` of a container runtime that must answer for the device to be Ready")
	c.declareWorkloads(s)

	s.BytesVar(&c.MaxMessageBytes, "max-message-bytes", 8<<10, 16<<20, "the largest `size` of one MQTT message")
	s.BytesVar(&c.MaxReportBytes, "max-report-bytes", 1<<10, 4<<20, "the largest `size` of one report")
	s.CountVar(&c.MaxReports, "max-reports", 1, 4096, "the `number` of reports that the device may hold")
	s.CountVar(&c.MaxReportDepth, "max-report-depth", 2, 256, "the `number` of levels that a report may nest")

	s.BoolVar(&c.HomeAssistant, "home-assistant", false, "also publish MQTT discovery for Home Assistant")
	s.ListVar(&c.AllowRemote, "allow-remote", "the `keys` that an EdgeConfig may set beyond the harmless ones, such as checks,scrape")

	s.ActionVar(&c.Reset, "reset", "delete the buffer, reports, assignments and kept EdgeConfigs, as before a disk is imaged, and exit")
	s.ActionVar(&c.ForgetIdentity, "forget-identity", "with --reset, also delete a key or certificate that only this device has")
	s.ActionVar(&c.KeepIdentity, "keep-identity", "with --reset, stay the same device; never for an image")
	s.ActionVar(&c.CheckConfig, "check-config", "check the settings and exit")
	s.ActionVar(&c.SaveRootReadings, "save-root-readings", "as root, copy the serial number and NVMe logs for an agent that has no privileges, and exit")
	s.ActionVar(&c.Once, "once", "print one sample and exit")
	return c, s
}

func checkIP(text string) error {
	if ip, err := netip.ParseAddr(text); text != "" && (err != nil || ip.Zone() != "") {
		return errors.New("use an IP address, as in 192.0.2.7")
	}
	return nil
}

func checkResource(name, quantity string) error {
	if _, err := strconv.ParseUint(quantity, 10, 53); err != nil {
		return fmt.Errorf("the quantity of %.80q must be a whole number, as in example.com/camera=2", name)
	}
	return input.CheckResourceName(name)
}
