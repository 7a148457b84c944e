package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/localapi"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// settings are the agent's flags, variables and file.
type settings struct {
	sections
	broker      mqtt.Broker
	log         config.Log
	fleet, name string
	labels      map[string]string

	interval, sendInterval, commitInterval time.Duration
	delivery                               string
	dataDir                                string
	bufferBytes, dailyBytes                int64

	socket, apiListen, apiTokenFile string

	mounts                       []string
	storageMount, internalIP     string
	reservedMemory               int64
	resources                    map[string]string
	nvmlHelper, containerRuntime string

	maxMessageBytes, maxReportBytes int64
	maxReports, maxReportDepth      int

	homeAssistant bool

	checkConfig, once, reset bool
}

// sections are the parts of the file that have no flag.
type sections struct {
	Thresholds conditions.Thresholds `yaml:"thresholds"`
	Checks     []checks.Config       `yaml:"checks"`
}

func declare() (*settings, *config.Set) {
	c := &settings{
		sections: sections{Thresholds: conditions.Defaults()},
		fleet:    "default", interval: 10 * time.Second, commitInterval: 30 * time.Second, delivery: "bridge",
		bufferBytes: 64 << 20, storageMount: "/", reservedMemory: 100 << 20,
		maxMessageBytes: topics.MaxMessageBytes, maxReportBytes: topics.MaxReportBytes,
		maxReports: topics.MaxReports, maxReportDepth: topics.MaxReportDepth,
	}
	s := config.NewSet("outvane-agent", "Reads this device's hardware, takes reports from local programs, and publishes both to MQTT.")
	c.broker.Declare(s)
	c.log.Declare(s)
	s.CheckedVar(&c.fleet, "fleet", input.CheckName, "the fleet's `name`")
	s.CheckedVar(&c.name, "name", input.CheckName, "this device's `name`; without it, the bundle's or the client certificate's name, or else the hostname")
	s.MapVar(&c.labels, "labels", input.CheckLabel, "`pairs` such as site=lyon, which become labels under device.outvane.dev/")

	s.PeriodVar(&c.interval, "interval", topics.MinHeartbeat, topics.MaxHeartbeat, "the `duration` between samples")
	s.PeriodVar(&c.sendInterval, "send-interval", 0, topics.MaxHeartbeat, "the `duration` between sendings, for metered links; 0 sends each sample at once")
	s.BytesVar(&c.dailyBytes, "daily-bytes", 0, 1<<40, "the `size` of a day's traffic at which history waits for the next day; 0 means no budget")
	s.PeriodVar(&c.commitInterval, "commit-interval", 0, time.Hour, "the longest `duration` for which an undelivered record is only in memory")
	s.ChoiceVar(&c.delivery, "delivery", []string{"bridge", "broker"}, "`who` must confirm a record: bridge, or broker where no bridge runs")
	s.StringVar(&c.dataDir, "data-dir", "", "the `directory` of the buffer; without it, /var/lib/outvane for root and ~/.local/state/outvane for others")
	s.BytesVar(&c.bufferBytes, "buffer-bytes", 64<<10, 512<<20, "the `size` past which old samples are thinned")

	s.StringVar(&c.socket, "socket", "", "the `path` of the local API's socket; without it, agent.sock in the data directory")
	s.StringVar(&c.apiListen, "api-listen", "", "a TCP `address` for the local API too, such as 127.0.0.1:9100")
	s.StringVar(&c.apiTokenFile, "api-token-file", "", "a `file` with the token that TCP clients must show; needed beyond loopback, with --insecure-plaintext")

	s.ListVar(&c.mounts, "mounts", "the `paths` of the file systems to report; without it, every local one")
	s.StringVar(&c.storageMount, "storage-mount", c.storageMount, "the `path` of the file system that counts as ephemeral-storage")
	s.CheckedVar(&c.internalIP, "internal-ip", checkIP, "the `address` to report; without it, the one used towards the broker")
	s.BytesVar(&c.reservedMemory, "reserved-memory", 0, 1<<40, "the `size` that allocatable memory leaves to the system")
	s.MapVar(&c.resources, "resources", checkResource, "extended resources, as `pairs` such as example.com/camera=2")
	s.StringVar(&c.nvmlHelper, "nvml-helper", "", "the `path` of outvane-nvml, or off; without it, beside the agent or on PATH")
	s.CheckedVar(&c.containerRuntime, "container-runtime", checks.ValidateRuntime, "the `socket` of a container runtime that must answer for the device to be Ready")

	s.BytesVar(&c.maxMessageBytes, "max-message-bytes", 8<<10, 16<<20, "the largest `size` of one MQTT message")
	s.BytesVar(&c.maxReportBytes, "max-report-bytes", 1<<10, 4<<20, "the largest `size` of one report")
	s.CountVar(&c.maxReports, "max-reports", 1, 4096, "the `number` of reports that the device may hold")
	s.CountVar(&c.maxReportDepth, "max-report-depth", 2, 256, "the `number` of levels that a report may nest")

	s.BoolVar(&c.homeAssistant, "home-assistant", false, "also publish MQTT discovery for Home Assistant")

	s.ActionVar(&c.reset, "reset", "delete the buffer, reports and assignments, as before a disk is imaged, and exit")
	s.ActionVar(&c.checkConfig, "check-config", "check the settings and exit")
	s.ActionVar(&c.once, "once", "print one sample and exit")
	return c, s
}

func load(args []string, stdout, stderr io.Writer) (*settings, error) {
	c, s := declare()
	if err := config.Load(s, &c.sections, args, stdout); err != nil {
		return nil, err
	}
	s.WarnOfIgnored(c.log.Logger(stderr))
	if err := cmp.Or(c.Thresholds.Validate(), checks.Validate(c.Checks, conditions.Builtin()), c.validate()); err != nil || c.once {
		return c, err
	}
	if c.reset {
		return c, c.chooseDataDir()
	}
	endpoint, err := c.broker.Resolve()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkPlaintext(), c.adopt(endpoint.Bundle), c.chooseName(endpoint), c.chooseDataDir()); err != nil {
		return nil, err
	}
	c.socket = cmp.Or(c.socket, filepath.Join(c.dataDir, "agent.sock"))
	return c, nil
}

func (c *settings) heartbeat() time.Duration { return max(c.interval, c.sendInterval) }

func (c *settings) validate() error {
	if c.checkConfig && (c.reset || c.once) {
		return errors.New("check-config: only checks: leave out --reset and --once")
	}
	if c.reset && c.once {
		return errors.New("reset: deletes the buffer, and --once only prints a sample: give one of them")
	}
	if err := localapi.CheckAddress(c.apiListen, c.apiTokenFile != ""); err != nil {
		return fmt.Errorf("api-listen: %w", err)
	}
	if c.sendInterval != 0 && c.sendInterval < c.interval {
		return fmt.Errorf("send-interval: %v is shorter than the interval, %v: lengthen it, or leave it out", c.sendInterval, c.interval)
	}
	if least := uplink.LeastDailyBytes(c.heartbeat()); c.dailyBytes != 0 && c.dailyBytes < least {
		return fmt.Errorf("daily-bytes: a heartbeat every %v alone needs %dk a day: raise the budget, or lengthen --send-interval", c.heartbeat(), least/1000+1)
	}
	if c.maxReportBytes > topics.MaxReportBytes && c.maxReportBytes >= c.maxMessageBytes {
		return errors.New("max-report-bytes: a report travels in one message: raise --max-message-bytes above it")
	}
	if len(c.labels) > topics.MaxItems || len(c.resources) > maxResources {
		return fmt.Errorf("labels and resources: a device may have %d and %d", topics.MaxItems, maxResources)
	}
	for _, mount := range append([]string{c.storageMount}, c.mounts...) {
		if !filepath.IsAbs(mount) {
			return fmt.Errorf("mounts and storage-mount: %q must start with /", mount)
		}
	}
	c.storageMount = filepath.Clean(c.storageMount)
	return nil
}

// checkPlaintext covers the secrets other than the broker's.
func (c *settings) checkPlaintext() error {
	beyondLoopback := localapi.CheckAddress(c.apiListen, false) != nil
	if beyondLoopback && !bool(c.broker.Plaintext) {
		return errors.New("api-listen: the API has no TLS, so its token would come unencrypted from other machines: use 127.0.0.1, or allow it with --insecure-plaintext")
	}
	return checks.CheckPlaintext(c.Checks, c.broker.Plaintext)
}

func (c *settings) chooseDataDir() error {
	switch home, err := os.UserHomeDir(); {
	case c.dataDir != "":
	case os.Geteuid() == 0:
		c.dataDir = "/var/lib/outvane"
	case err != nil:
		return errors.New("data-dir: this user has no home directory: set --data-dir")
	default:
		c.dataDir = filepath.Join(home, ".local", "state", "outvane")
	}
	return nil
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
