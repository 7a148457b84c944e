// Package sampler reads the hardware at each interval, evaluates the conditions,
// and hands the uplink the state, any events, and a sample.
package sampler

import (
	"cmp"
	"context"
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

// Options are what a sampler reads from and writes to.
type Options struct {
	Settings  *settings.Current
	Hardware  *hw.Reader
	Checks    *checks.Runner
	Workloads *workloads.Watcher
	Uplink    *uplink.Uplink
	// CompleteState, if set, fills in the fields of the state that the sampler does not know, such as the cause of the last reboot.
	CompleteState func(*topics.State)
	// Identity is nil if the settings give the login themselves.
	Identity *identity.Machine
	Log      zerolog.Logger
	// Requests asks for a sample before the interval is over. Its capacity must be at least one.
	Requests chan struct{}
}

// Sampler takes a sample at each interval. The goroutine of Run owns every field that is not atomic.
type Sampler struct {
	Options
	extendedResources *Resources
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
	restored    bool // the evaluator has the conditions that the last run saved
	certificate certificate
	announcer   *homeassistant.Announcer // nil unless it is switched on
	scraper     scrape.Scraper
	state       topics.State
	workloads   workloadState
	diagnostics diagnostics
	lastError   string
}

// New takes a first reading, which the first sample's rates are measured from, and sets the first state.
func New(ctx context.Context, parts Options) *Sampler {
	s := &Sampler{Options: parts, created: time.Now(), version: version.String()}
	s.extendedResources = newResources(s.Uplink, s.requestSample)
	s.localIP.Store(new(""))

	cfg, readings := s.Settings.Load(), s.Hardware.Read(ctx)
	s.readWorkloads(ctx, cfg, &readings)
	s.logIfNew(s.updateState(ctx, cfg, readings))
	if s.state.Capacity.StorageBytes == 0 && ctx.Err() == nil {
		s.Log.Warn().Str("storageMount", s.state.StorageMount).
			Msg("no file system is read at this path, so ephemeral-storage is left out: give --storage-mount a mount point, as df shows them")
	}
	return s
}

// Run samples until ctx ends.
func (s *Sampler) Run(ctx context.Context) {
	interval := s.Settings.Load().Interval
	// A requested sample waits for minGap, since rates over a shorter span would be noise.
	minGap := time.NewTimer(min(interval, time.Second))
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	defer s.Workloads.Close()
	s.requestSample()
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
		select { // this sample also answers a request that is waiting
		case <-s.Requests:
		default:
		}
		cfg := s.Settings.Load()
		if cfg.Interval != interval {
			interval = cfg.Interval
			ticker.Reset(interval)
		}
		minGap.Reset(min(interval, time.Second))
		s.logIfNew(s.sample(ctx, cfg))
	}
}

// Resources returns the extended resources that local programs announce.
func (s *Sampler) Resources() *Resources { return s.extendedResources }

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

func (s *Sampler) requestSample() {
	select {
	case s.Requests <- struct{}{}:
	default:
	}
}

// sample reads the device once, updates its state, and hands the uplink a sample.
func (s *Sampler) sample(ctx context.Context, cfg *settings.Settings) error {
	s.busySince.Store(int64(time.Since(s.created))) // so that systemd's watchdog notices a sample that hangs
	defer s.busySince.Store(0)
	readings := s.Hardware.Read(ctx)
	s.readWorkloads(ctx, cfg, &readings) // systemd units and containers
	if ctx.Err() != nil {
		return nil // a reading that was cut short would show hardware as missing
	}
	stateErr := s.updateState(ctx, cfg, readings)
	s.updateHomeAssistant(cfg, readings)
	sampleErr := s.Uplink.Sample(topics.Sample{
		Readings:          readings,
		ResourcesUsed:     gpusUsed(readings),
		Conditions:        trueConditions(s.state.Conditions),
		UnknownConditions: s.evaluator.Unknown(),
		Programs:          topics.Programs{Scrapes: s.scraper.Take(ctx, cfg.Scrape, cfg.Interval)},
	})
	return cmp.Or(sampleErr, stateErr)
}

func (s *Sampler) logIfNew(err error) {
	if err != nil && err.Error() != s.lastError {
		s.lastError = err.Error()
		s.Log.Error().Err(err).Msg("a reading cannot be published")
	}
}
