// Package settings merges the agent's flags, variables, EdgeConfigs and file into one value.
package settings

//go:generate go run ./generate ../../..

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

// Current holds the settings in force. A part loads them each time that it acts, so that a Store takes effect everywhere.
type Current = atomic.Pointer[Settings]

// Settings are never changed once they are loaded. See declare for what each means, and [Keys] for who may set it.
type Settings struct {
	fixed
	sections
	Log    config.Log
	Labels map[string]string

	Interval, SendInterval, CommitInterval time.Duration
	KeepAlive                              time.Duration
	BufferBytes, DailyBytes                int64

	Mounts, Packages         []string
	StorageMount, InternalIP string
	ReservedMemory           int64
	Resources                map[string]string
	DevicePlugins            string
	ContainerRuntime         string

	MaxMessageBytes, MaxReportBytes int64
	MaxReports, MaxReportDepth      int

	Units, Containers []string
	PublishUnitLogs   bool

	HomeAssistant bool
	AllowRemote   []string

	CheckConfig, Once, Reset     bool
	KeepIdentity, ForgetIdentity bool
	SaveRootReadings             bool

	// values are by keys such as interval, thresholds.celsius and checks.NAME.
	values map[string]value
}

// fixed are the settings that a run starts with, and that only its identity changes.
type fixed struct {
	Broker                          mqtt.Broker
	Fleet, Name                     string
	Delivery, DataDir, NVMLHelper   string
	Socket, APIListen, APITokenFile string

	fleetGiven   bool
	bundleLabels map[string]string
}

// sections are the parts of the file that have no flag.
type sections struct {
	Thresholds conditions.Thresholds `yaml:"thresholds"`
	Checks     []checks.Config       `yaml:"checks"`
	Scrape     []scrape.Config       `yaml:"scrape"`
}
