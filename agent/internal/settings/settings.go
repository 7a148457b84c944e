// Package settings is the agent's flags, variables and file, as one value.
package settings

import (
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/scrape"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// MaxResources bounds the extended resources of the config, and those of local programs, and leaves room for the GPUs.
const MaxResources = topics.MaxItems/2 - 1

// Current holds the settings in force. A part loads them each time that it acts, so that storing others replaces them.
type Current = atomic.Pointer[Settings]

// Settings are never changed once they are loaded. See declare for what each means.
type Settings struct {
	sections
	Broker      mqtt.Broker
	Log         config.Log
	Fleet, Name string
	Labels      map[string]string

	Interval, SendInterval, CommitInterval time.Duration
	KeepAlive                              time.Duration
	Delivery                               string
	DataDir                                string
	BufferBytes, DailyBytes                int64

	Socket, APIListen, APITokenFile string

	Mounts, Packages             []string
	StorageMount, InternalIP     string
	ReservedMemory               int64
	Resources                    map[string]string
	DevicePlugins                string
	NVMLHelper, ContainerRuntime string

	MaxMessageBytes, MaxReportBytes int64
	MaxReports, MaxReportDepth      int

	Units, Containers []string
	// PublishUnitLogs is for the device's own config alone to set.
	PublishUnitLogs bool

	HomeAssistant bool

	CheckConfig, Once, Reset     bool
	KeepIdentity, ForgetIdentity bool

	SaveRootReadings bool

	fleetGiven bool
}

// sections are the parts of the file that have no flag.
type sections struct {
	Thresholds conditions.Thresholds `yaml:"thresholds"`
	Checks     []checks.Config       `yaml:"checks"`
	Scrape     []scrape.Config       `yaml:"scrape"`
}
