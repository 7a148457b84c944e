// Package agent is the process on a device. It samples the hardware, evaluates its
// conditions, takes reports from local programs, and delivers all of it over MQTT.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/deviceplugins"
	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/localapi"
	"github.com/outvane/outvane/agent/internal/sampler"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/version"
	"github.com/outvane/outvane/store"
)

// Run runs an agent until ctx ends, which is a clean stop and no error. Args
// are those of outvane-agent, without the program's name. The log goes to stderr.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	c, err := settings.Load(args, stdout, stderr)
	if errors.Is(err, config.ErrDone) {
		return nil
	} else if err != nil {
		return err
	}
	if c.SaveRootReadings {
		return hw.SaveRootReadings()
	}
	if c.Reset {
		return reset(c, stdout)
	}
	log := c.Log.Logger(stderr)
	hardwareOptions := c.Hardware()
	hardwareOptions.Log = log
	hardware := hw.New(hardwareOptions)
	defer hardware.Close()
	if c.Once {
		return printSample(ctx, hardware, stdout)
	}
	token, err := c.APIToken()
	if err != nil {
		return err
	}
	if c.CheckConfig {
		fmt.Fprintf(stdout, "The settings are valid: device %s of fleet %s, broker %s.\n", c.Name, c.Fleet, c.Broker)
		return nil
	}

	// The store's lock comes first, so that a second agent cannot take the first one's socket.
	buffer, err := store.Open(c.DataDir, c.Store())
	if err != nil {
		return fmt.Errorf("data-dir: %w", err)
	}
	api, err := localapi.Listen(c.Socket, c.APIListen, token)
	if err != nil && buffer.Health().DiskError != nil {
		log.Error().Err(err).Msg("running without the socket, since the disk has failed; --socket can put it elsewhere")
		api, err = localapi.Listen("", c.APIListen, token)
	}
	if err != nil {
		return errors.Join(err, buffer.Close())
	}
	log.Info().Str("device", c.Name).Str("fleet", c.Fleet).Str("version", version.String()).Str("dataDir", c.DataDir).Msg("starting")
	if c.Name == "localhost" || c.Name == "localhost.localdomain" || c.Name == "none" {
		log.Warn().Str("device", c.Name).Msg("other devices are likely to have this name too: set a hostname, or --name")
	}
	a, err := newAgent(ctx, c, log, hardware, buffer)
	if err != nil {
		return errors.Join(err, buffer.Close())
	}
	return a.run(ctx, api)
}

// agent wires the parts together.
type agent struct {
	settings settings.Current
	log      zerolog.Logger
	uplink   *uplink.Uplink
	causes   *explainer
	checks   *checks.Runner
	sampler  *sampler.Sampler
	meter    mqtt.Meter
	wake     signal
	// These are nil if the settings give the login themselves.
	identity     *identity.Machine
	wakeIdentity signal
}

func newAgent(ctx context.Context, c *settings.Settings, log zerolog.Logger, hardware *hw.Reader, buffer *store.Store) (*agent, error) {
	a := &agent{log: log, wake: newSignal()}
	a.settings.Store(c)
	wantSample := newSignal()
	if err := a.startIdentity(c, wantSample.send); err != nil {
		return nil, err
	}

	options := c.Uplink()
	options.BootID, options.LinkBytes = hardware.Inventory(ctx).BootID, a.meter.Bytes
	options.RoundTrip, options.KeepAlive = a.meter.RoundTrip, a.meter.KeepAlive
	options.Clock, options.Rand, options.Log = systemClock{}, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), log
	options.Wake, options.WantSample = a.wake.send, wantSample.send
	options.Background = func(write func()) { go write() }
	a.uplink, a.causes = newExplainedUplink(buffer, options)
	a.checks = checks.New(c.Checks, c.ContainerRuntime, wantSample.send)
	a.sampler = sampler.New(ctx, sampler.Parts{Settings: &a.settings, Hardware: hardware, Checks: a.checks, Workloads: workloads.New(systemClock{}, log), Uplink: a.uplink, Causes: a.causes.latest, Identity: a.identity, Log: log, Requests: wantSample})
	return a, nil
}

func (a *agent) run(ctx context.Context, api *localapi.Server) error {
	ctx, stop := context.WithCancel(a.log.WithContext(ctx))
	defer stop()

	var parts sync.WaitGroup
	parts.Go(func() { a.notifySystemd(ctx) })
	parts.Go(func() { a.checks.Run(ctx) })
	parts.Go(func() { a.sampler.Run(ctx) })
	parts.Go(func() { a.tick(ctx) })
	if dir := a.settings.Load().DevicePlugins; dir != "" {
		parts.Go(func() {
			deviceplugins.Run(ctx, deviceplugins.Options{Dir: dir, Store: a.uplink, Changed: a.sampler.Resources().SetPlugins, Log: a.log})
		})
	}
	parts.Go(func() {
		// The other parts can take seconds to stop, and a SIGKILL may not wait for them.
		<-ctx.Done()
		a.causes.commitAtStop()
		a.log.Info().Msg("stopping")
	})
	parts.Go(func() { a.connect(ctx) })
	err := api.Serve(ctx, localapi.Handler(&device{a.sampler.Resources(), a.uplink}, a.settings.Load().API()))
	stop()
	parts.Wait()

	pending := a.uplink.Status().Buffer.Pending
	if closeErr := a.uplink.Close(); closeErr != nil {
		return errors.Join(err, fmt.Errorf("the buffer could not be saved, and up to %d records are lost: %w", pending, closeErr))
	}
	a.log.Info().Uint64("pending", pending).Msg("stopped")
	return err
}

// tick calls the uplink when its next timer is due, or when it asks.
func (a *agent) tick(ctx context.Context) {
	timer := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.wake:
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
