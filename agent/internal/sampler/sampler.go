// Package sampler reads the hardware at each interval, evaluates the conditions,
// and hands the uplink the state, any events, and a sample.
package sampler

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/homeassistant"
	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/scrape"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/version"
	"github.com/outvane/outvane/topics"
)

// Parts are what a sampler reads from and writes to.
type Parts struct {
	Settings  *settings.Current
	Hardware  *hw.Reader
	Checks    *checks.Runner
	Workloads *workloads.Watcher
	Uplink    *uplink.Uplink
	// Amend, if set, adds to each state what other parts know.
	Amend func(*topics.State)
	// Identity is nil if the settings give the login themselves.
	Identity *identity.Machine
	Log      zerolog.Logger
	// Requests asks for a sample before the interval is over. Its capacity must be at least one.
	Requests chan struct{}
}

// Sampler takes a sample at each interval. The goroutine of Run owns every field that is not atomic.
type Sampler struct {
	Parts
	resources *Resources
	// localIP is the address towards the broker. It is empty where that is over loopback.
	localIP atomic.Pointer[string]
	// busySince is when the sample in progress began, as the time since created, or zero.
	busySince atomic.Int64
	created   time.Time
	// newConnection holds a new connection until the next sample, which sends Home Assistant's discovery on it.
	newConnection atomic.Pointer[mqtt.Publisher]

	version     string
	evaluator   *conditions.Evaluator
	saved       conditions.Checkpoint
	resumed     bool // from the last run's checkpoint
	certificate certificate
	announcer   *homeassistant.Announcer // nil unless it is switched on
	scraper     scrape.Scraper
	state       topics.State
	workloads   workloadState
	diagnostics diagnostics
	lastError   string
}

// New takes the reading that rates are measured from, and sets the first state.
func New(ctx context.Context, parts Parts) *Sampler {
	s := &Sampler{Parts: parts, created: time.Now(), version: version.String()}
	s.resources = newResources(s.Uplink, s.request)
	s.localIP.Store(new(""))

	c, readings := s.Settings.Load(), s.Hardware.Read(ctx)
	s.readWorkloads(ctx, c, &readings)
	s.logOnce(s.updateState(ctx, c, readings))
	if s.state.Capacity.StorageBytes == 0 && ctx.Err() == nil {
		s.Log.Warn().Str("storageMount", s.state.StorageMount).
			Msg("no file system is read at this path, so ephemeral-storage is left out: give --storage-mount a mount point, as df shows them")
	}
	return s
}

// Run samples until ctx ends.
func (s *Sampler) Run(ctx context.Context) {
	interval := s.Settings.Load().Interval
	// Rates over a shorter span would be noise.
	minGap := time.NewTimer(min(interval, time.Second))
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	defer s.Workloads.Close()
	s.request()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-s.Requests:
			select {
			case <-ctx.Done():
				return
			case <-minGap.C:
			}
			ticker.Reset(interval)
		}
		select { // this sample serves whoever has asked so far
		case <-s.Requests:
		default:
		}
		c := s.Settings.Load()
		if c.Interval != interval {
			interval = c.Interval
			ticker.Reset(interval)
		}
		minGap.Reset(min(interval, time.Second))
		s.logOnce(s.sample(ctx, c))
	}
}

// Resources returns the extended resources that local programs updateHomeAssistant.
func (s *Sampler) Resources() *Resources { return s.resources }

// Connected tells the sampler of a new connection to the broker, and of the device's address on it.
func (s *Sampler) Connected(out mqtt.Publisher, localIP string) {
	s.localIP.Store(&localIP)
	s.Hardware.SetLinkAddress(localIP)
	s.newConnection.Store(&out)
}

// Busy returns how long the sample in progress has taken, or zero.
func (s *Sampler) Busy() time.Duration {
	if since := s.busySince.Load(); since != 0 {
		return time.Since(s.created) - time.Duration(since)
	}
	return 0
}

func (s *Sampler) request() {
	select {
	case s.Requests <- struct{}{}:
	default:
	}
}

func (s *Sampler) sample(ctx context.Context, c *settings.Settings) error {
	s.busySince.Store(int64(time.Since(s.created)))
	defer s.busySince.Store(0)
	readings := s.Hardware.Read(ctx)
	s.readWorkloads(ctx, c, &readings)
	if ctx.Err() != nil {
		return nil // a reading that was cut short would show hardware as missing
	}
	stateErr := s.updateState(ctx, c, readings)
	s.updateHomeAssistant(c, readings)
	sample := topics.Sample{Readings: readings, ResourcesUsed: resourcesUsed(readings), UnknownConditions: s.evaluator.Unknown()}
	sample.Scrapes = s.scraper.Take(ctx, c.Scrape, c.Interval)
	for _, condition := range s.state.Conditions {
		if condition.Status && condition.Reason != topics.NoAnswer {
			sample.Conditions = append(sample.Conditions, condition.Type)
		}
	}
	return cmp.Or(s.Uplink.Sample(sample), stateErr)
}

func (s *Sampler) updateState(ctx context.Context, c *settings.Settings, readings topics.Readings) error {
	inventory, buffer := s.Hardware.Inventory(ctx), s.Uplink.Health()
	s.certificate.refresh(c, s.Identity)
	s.resumeConditions(inventory.BootID)
	all, changed := s.evaluator.Evaluate(conditions.Input{
		Now: time.Now(), BootID: inventory.BootID, Readings: readings, Checks: s.Checks.Results(), Workloads: s.workloads.Result,
		Thresholds: s.certificate.thresholds(c.Thresholds), Mounts: c.OnlyMounts(), StorageMount: c.StorageMount, NVMLOff: c.NVMLHelper == "off",
		BufferFill: buffer.Fill, BufferError: buffer.DiskError, HistoryRefusal: s.Uplink.HistoryRefusal(),
		ReportSetAside: s.Uplink.SetAside(),
		ClockOffset:    s.Uplink.ClockOffset(), CertificateExpiry: s.certificate.expiry, IdentityProblems: s.certificate.identity.Problems,
	})
	defer s.saveCheckpoint()
	s.diagnostics.update(ctx, changed, s.Hardware.TopProcesses)
	state := s.buildState(c, inventory, readings, all)
	if s.Amend != nil {
		s.Amend(&state)
	}
	if state.Equal(&s.state) {
		return nil
	}
	s.state = state
	err := s.Uplink.SetState(state)
	for _, condition := range changed {
		message := fmt.Sprintf("%s is %s: %s", condition.Type, strings.ToLower(condition.Value()), cmp.Or(condition.Message, condition.Reason))
		s.Uplink.Event(topics.Event{Type: topics.ConditionChanged, Message: message, Condition: &condition, Processes: s.diagnostics.processes[condition.Type]})
	}
	return err
}

func (s *Sampler) logOnce(err error) {
	if err != nil && err.Error() != s.lastError {
		s.lastError = err.Error()
		s.Log.Error().Err(err).Msg("a reading cannot be published")
	}
}
