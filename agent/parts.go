package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/localapi"
	"github.com/outvane/outvane/agent/internal/sampler"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/version"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// agent wires the parts of one run together.
type agent struct {
	*process
	settings settings.Current
	// settingsMu is held to replace the settings, which both a login and a change of config do.
	settingsMu sync.Mutex
	// reportedSettings is the settings as the device's state reports them.
	reportedSettings atomic.Pointer[topics.Settings]

	hardware *hw.Reader
	uplink   *uplink.Uplink
	causes   *causeRecorder
	checks   *checks.Runner
	sampler  *sampler.Sampler
	identity *identity.Machine // nil if the login comes straight from the settings
	meter    mqtt.Meter
	server   *localapi.Server
	api      api
	plugins  plugins

	wakeUplink, wakeConnection, wantSample, progressed signal
}

func newAgent(ctx context.Context, p *process, c *settings.Settings) (*agent, error) {
	a := &agent{process: p, wakeUplink: newSignal(), wakeConnection: newSignal(), wantSample: newSignal(), progressed: newSignal()}
	a.settings.Store(c)
	a.reportedSettings.Store(p.settingsForState())

	// The store's lock comes first, so that a second agent cannot take the first one's socket or files.
	buffer, err := store.Open(c.DataDir, c.Store())
	if err != nil {
		return nil, fmt.Errorf("data-dir: %w", err)
	}
	if err = a.startIdentity(c); err == nil {
		err = a.listen(c, buffer)
	}
	if err != nil {
		return nil, errors.Join(err, buffer.Close())
	}
	a.log.Info().Str("device", c.Name).Str("fleet", c.Fleet).Str("version", version.String()).Str("dataDir", c.DataDir).Msg("starting")
	if c.Name == "localhost" || c.Name == "localhost.localdomain" || c.Name == "none" {
		a.log.Warn().Str("device", c.Name).Msg("other devices are likely to have this name too: set a hostname, or --name")
	}

	a.hardware = newHardware(c, a.log)
	a.uplink, a.causes = newUplinkWithCauses(buffer, a.uplinkOptions(ctx, c))
	a.checks = checks.New(c.Checks, c.ContainerRuntime, a.wantSample.send)
	a.sampler = sampler.New(ctx, sampler.Options{
		Settings: &a.settings, Hardware: a.hardware, Checks: a.checks, Workloads: workloads.New(systemClock{}, a.log), Uplink: a.uplink,
		Identity: a.identity, CompleteState: a.amendState, Log: a.log, Requests: a.wantSample,
	})
	a.api.device = &device{a.sampler.Resources(), a.uplink}
	a.api.setLimits(c.API())
	return a, nil
}

func (a *agent) listen(c *settings.Settings, buffer *store.Store) error {
	token, err := c.APIToken()
	if err != nil {
		return err
	}
	a.server, err = localapi.Listen(c.Socket, c.APIListen, token)
	if err != nil && buffer.Health().DiskError != nil {
		a.log.Error().Err(err).Msg("running without the socket, since the disk has failed; --socket can put it elsewhere")
		a.server, err = localapi.Listen("", c.APIListen, token)
	}
	return err
}

func (a *agent) uplinkOptions(ctx context.Context, c *settings.Settings) uplink.Options {
	o := c.Uplink()
	o.BootID, o.Clock, o.Rand, o.Log = a.hardware.Inventory(ctx).BootID, systemClock{}, newRand(), a.log
	o.LinkBytes, o.RoundTrip, o.KeepAlive = a.meter.Bytes, a.meter.RoundTrip, a.meter.KeepAlive
	o.Wake, o.WantSample, o.Progressed = a.wakeUplink.send, a.wantSample.send, a.progressed.send
	o.Background = func(write func()) { go write() }
	return o
}

func newHardware(c *settings.Settings, log zerolog.Logger) *hw.Reader {
	o := c.Hardware()
	o.Log = log
	return hw.New(o)
}

func newRand() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) }

// amendState adds what the sampler does not read itself.
func (a *agent) amendState(state *topics.State) {
	state.LastReboot, state.LastOutage = a.causes.latest()
	state.Settings, state.EdgeConfig = a.reportedSettings.Load(), true
}

// run returns [errRestart] if the agent is to start again.
func (a *agent) run(ctx context.Context) error {
	defer a.hardware.Close()
	ctx, stop := context.WithCancelCause(a.log.WithContext(ctx))
	defer stop(nil)

	var parts sync.WaitGroup
	parts.Go(func() { a.notifySystemd(ctx) })
	parts.Go(func() { a.checks.Run(ctx) })
	parts.Go(func() { a.sampler.Run(ctx) })
	parts.Go(func() { a.tick(ctx) })
	parts.Go(func() { a.connect(ctx) })
	parts.Go(func() { stop(a.followSettings(ctx)) })
	parts.Go(func() {
		// The other parts can take seconds to stop, and a SIGKILL may not wait for them.
		<-ctx.Done()
		a.causes.commitAtStop()
		a.log.Info().Msg("stopping")
	})
	err := a.server.Serve(ctx, &a.api)
	stop(nil)
	parts.Wait()

	pending := a.uplink.Status().Buffer.Pending
	if closeErr := a.uplink.Close(); closeErr != nil {
		return errors.Join(err, fmt.Errorf("the buffer could not be saved, and up to %d records are lost: %w", pending, closeErr))
	}
	a.log.Info().Uint64("pending", pending).Msg("stopped")
	if err == nil && restarting(ctx) {
		return errRestart
	}
	return err
}

func restarting(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errRestart) }

// tick calls the uplink's Tick when its next timer is due, or when the uplink asks to be woken.
func (a *agent) tick(ctx context.Context) {
	timer := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.wakeUplink:
		case <-timer.C:
		}
		timer.Reset(a.uplink.Tick())
	}
}

// signal wakes one goroutine. Signals that come before it wakes count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
