package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/homeassistant"
	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/version"
	"github.com/outvane/outvane/topics"
)

const (
	// judgeNote keeps the conditions and their faults across a restart.
	judgeNote = "judge"
	// firstReleaseNote is where the first release kept its conditions.
	firstReleaseNote = "conditions"
)

// sampler turns each reading into the state, any events, and a sample. Its
// goroutine owns every field that is not atomic.
type sampler struct {
	agent    *agent
	hardware *hw.Reader
	judge    *conditions.Judge
	wanted   nudge
	// localIP is the address towards the broker. It is empty where that is over loopback.
	localIP atomic.Pointer[string]
	// busySince is when the sample in progress began, on the monotonic clock, or zero.
	busySince atomic.Int64
	// announce says that Home Assistant has yet to hear of the device on this connection.
	announce atomic.Pointer[mqtt.Publisher]

	version                 string
	state                   topics.State
	remembered              conditions.Record
	lastTrouble             string
	expiry, certificateRead time.Time
	labels                  map[string]string
	certificate             []byte
}

func newSampler(a *agent, hardware *hw.Reader, wanted nudge) *sampler {
	s := &sampler{agent: a, hardware: hardware, wanted: wanted, version: version.String()}
	s.localIP.Store(new(""))
	return s
}

// prime takes the reading that rates are measured from, and sets the first state.
func (s *sampler) prime(ctx context.Context) {
	readings := s.hardware.Read(ctx)
	s.judge = conditions.NewJudge(s.agent.settings.Thresholds, s.recall(ctx))
	s.complain(s.updateState(ctx, readings))
	if s.state.Capacity.StorageBytes == 0 && ctx.Err() == nil {
		s.agent.log.Warn().Str("storageMount", s.agent.settings.storageMount).
			Msg("no file system is read at this path, so ephemeral-storage is left out: give --storage-mount a mount point, as df shows them")
	}
}

// recall returns the last run's record. Without one, each condition is judged afresh.
func (s *sampler) recall(ctx context.Context) (record conditions.Record) {
	if json.Unmarshal(s.agent.uplink.Recall(judgeNote), &record) == nil {
		return record
	}
	var old []topics.Condition
	_ = json.Unmarshal(s.agent.uplink.Recall(firstReleaseNote), &old)
	return conditions.Migrate(old, s.hardware.Inventory(ctx).BootID)
}

func (s *sampler) run(ctx context.Context) {
	interval := s.agent.settings.interval
	// Rates over a shorter span would be noise.
	rest := time.NewTimer(min(interval, time.Second))
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	s.wanted.send()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-s.wanted:
			select {
			case <-ctx.Done():
				return
			case <-rest.C:
			}
			ticker.Reset(interval)
		}
		select { // this sample serves whoever has asked so far
		case <-s.wanted:
		default:
		}
		rest.Reset(min(interval, time.Second))
		s.complain(s.sample(ctx))
	}
}

func (s *sampler) sample(ctx context.Context) error {
	s.busySince.Store(int64(systemClock{}.Monotonic()))
	defer s.busySince.Store(0)
	readings := s.hardware.Read(ctx)
	if ctx.Err() != nil {
		return nil // a reading that was cut short would show hardware as missing
	}
	stateErr := s.updateState(ctx, readings)
	if out := s.announce.Swap(nil); out != nil {
		c := s.agent.settings
		(*out).Publish(homeassistant.Discovery(c.fleet, c.name, s.state, readings))
	}
	sample := topics.Sample{Readings: readings, ResourcesUsed: resourcesUsed(readings), UnknownConditions: s.judge.Unknown()}
	for _, c := range s.state.Conditions {
		if c.Status {
			sample.Conditions = append(sample.Conditions, c.Type)
		}
	}
	return cmp.Or(s.agent.uplink.Sample(sample), stateErr)
}

func (s *sampler) updateState(ctx context.Context, readings topics.Readings) error {
	health, settings := s.agent.uplink.Health(), s.agent.settings
	var mounts []string
	if len(settings.mounts) > 0 {
		for _, mount := range append([]string{settings.storageMount}, settings.mounts...) {
			mounts = append(mounts, filepath.Clean(mount))
		}
	}
	all, changed := s.judge.Judge(conditions.Input{
		Now: time.Now(), BootID: s.hardware.Inventory(ctx).BootID, Readings: readings, Mounts: mounts, NVMLOff: settings.nvmlHelper == "off",
		BufferFill: health.Fill, BufferError: health.DiskError, HistoryRefusal: s.agent.uplink.HistoryRefusal(),
		ClockOffset: s.agent.uplink.ClockOffset(), CertificateExpiry: s.certificateExpiry(), Checks: s.agent.checks.Results(),
	})
	defer s.remember()
	state := s.describe(ctx, readings, all)
	if reflect.DeepEqual(state, s.state) {
		return nil
	}
	s.state = state
	err := s.agent.uplink.SetState(state)
	for _, c := range changed {
		message := fmt.Sprintf("%s is %s: %s", c.Type, strings.ToLower(c.Value()), cmp.Or(c.Message, c.Reason))
		s.agent.uplink.Event(topics.Event{Type: topics.ConditionChanged, Message: message, Condition: &c})
	}
	return err
}

// remember also follows faults that no condition names, since another came first.
func (s *sampler) remember() {
	if record := s.judge.Record(); !reflect.DeepEqual(record, s.remembered) {
		s.remembered = record
		note, _ := json.Marshal(record)
		_ = s.agent.uplink.Remember(judgeNote, note) // a failing disk is logged, and is itself a condition
	}
}

func (s *sampler) complain(err error) {
	if err != nil && err.Error() != s.lastTrouble {
		s.lastTrouble = err.Error()
		s.agent.log.Error().Err(err).Msg("a reading cannot be published")
	}
}
