// Package agent is the process on a device. It samples the hardware, judges its
// conditions, takes reports from local programs, and delivers all of it over MQTT.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/localapi"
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
	c, err := load(args, stdout, stderr)
	if errors.Is(err, config.ErrDone) {
		return nil
	} else if err != nil {
		return err
	}
	if c.reset {
		return reset(c.dataDir, stdout)
	}
	log := c.log.Logger(stderr)
	hardware := hw.New(c.hardware(log))
	defer hardware.Close()
	if c.once {
		return printSample(ctx, hardware, stdout)
	}
	token, err := c.apiToken()
	if err != nil {
		return err
	}
	if c.checkConfig {
		fmt.Fprintf(stdout, "The settings are valid: device %s of fleet %s, broker %s.\n", c.name, c.fleet, c.broker)
		return nil
	}

	// The store's lock comes first, so that a second agent cannot take the first one's socket.
	outbox, err := store.Open(c.dataDir, store.Options{MaxBytes: c.bufferBytes})
	if err != nil {
		return fmt.Errorf("data-dir: %w", err)
	}
	api, err := localapi.Listen(c.socket, c.apiListen, token)
	if err != nil && outbox.Health().DiskError != nil {
		log.Error().Err(err).Msg("running without the socket, since the disk has failed; --socket can put it elsewhere")
		api, err = localapi.Listen("", c.apiListen, token)
	}
	if err != nil {
		return errors.Join(err, outbox.Close())
	}
	log.Info().Str("device", c.name).Str("fleet", c.fleet).Str("version", version.String()).Str("dataDir", c.dataDir).Msg("starting")
	if c.name == "localhost" || c.name == "localhost.localdomain" || c.name == "none" {
		log.Warn().Str("device", c.name).Msg("other devices are likely to have this name too: set a hostname, or --name")
	}
	if c.homeAssistant && strings.Contains(c.name, ".") {
		log.Warn().Msg("Home Assistant's topic has _ where this device's name has a dot, so an ACL that goes by the name will drop the discovery")
	}
	return newAgent(ctx, c, log, hardware, outbox).run(ctx, api)
}

// agent wires the parts together.
type agent struct {
	uplink    *uplink.Uplink
	resources *resources
	settings  *settings
	log       zerolog.Logger
	checks    *checks.Runner
	sampler   *sampler
	meter     mqtt.Meter
	wake      nudge
}

func newAgent(ctx context.Context, c *settings, log zerolog.Logger, hardware *hw.Reader, outbox *store.Store) *agent {
	a := &agent{settings: c, log: log, wake: newNudge()}
	wantSample := newNudge()
	a.uplink = uplink.New(outbox, uplink.Options{
		Fleet: c.fleet, Device: c.name, BootID: hardware.Inventory(ctx).BootID,
		Interval: c.interval, SendInterval: c.sendInterval, CommitInterval: c.commitInterval, BrokerDelivery: c.delivery == "broker",
		DailyBytes: c.dailyBytes, LinkBytes: a.meter.Bytes,
		MaxMessageBytes: int(c.maxMessageBytes), MaxReportBytes: int(c.maxReportBytes), MaxReports: c.maxReports,
		Clock: systemClock{}, Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Log: log,
		Wake: a.wake.send, WantSample: wantSample.send,
	})
	a.resources = newResources(c.resources, a.uplink, wantSample.send)
	a.checks = checks.New(c.Checks, c.containerRuntime, wantSample.send)
	a.sampler = newSampler(a, hardware, wantSample)
	return a
}

func (a *agent) run(ctx context.Context, api *localapi.Server) error {
	ctx, stop := context.WithCancel(a.log.WithContext(ctx))
	defer stop()
	c := a.settings
	a.sampler.prime(ctx)

	var parts sync.WaitGroup
	parts.Go(func() { a.reassureSystemd(ctx) })
	parts.Go(func() { a.checks.Run(ctx) })
	parts.Go(func() { a.sampler.run(ctx) })
	parts.Go(func() { a.tick(ctx) })
	parts.Go(func() {
		// The other parts can take seconds to stop, and a SIGKILL may not wait for them.
		<-ctx.Done()
		a.uplink.Commit()
		a.log.Info().Msg("stopping")
	})
	parts.Go(func() {
		options := mqtt.ForDevice(c.broker, c.fleet, c.name, c.heartbeat())
		options.Meter, options.Log = &a.meter, a.log
		mqtt.Run(ctx, options, session{a.uplink, a.sampler})
	})
	err := api.Serve(ctx, localapi.Handler(&device{a.resources, a.uplink}, localapi.Options{MaxReportBytes: int(c.maxReportBytes), MaxReportDepth: c.maxReportDepth}))
	stop()
	parts.Wait()

	pending := a.uplink.Status().Buffer.Pending
	if closeErr := a.uplink.Close(); closeErr != nil {
		return errors.Join(err, fmt.Errorf("the buffer could not be saved, and up to %d records are lost: %w", pending, closeErr))
	}
	a.log.Info().Uint64("pending", pending).Msg("stopped")
	return err
}

// tick gives the uplink its sense of time.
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

func (c *settings) hardware(log zerolog.Logger) hw.Options {
	o := hw.Options{Mounts: c.mounts, NVMLHelper: c.nvmlHelper, Log: log}
	if len(c.mounts) > 0 {
		o.Mounts = append([]string{c.storageMount}, c.mounts...)
	} else if c.dataDir != "" {
		o.ExtraMounts = []string{c.dataDir}
	}
	return o
}

func (c *settings) apiToken() (string, error) {
	if c.apiTokenFile == "" {
		return "", nil
	}
	token, err := config.ReadSecret(c.apiTokenFile)
	if err != nil {
		return "", fmt.Errorf("api-token-file: %w", err)
	}
	return token, nil
}

// nudge wakes one goroutine. Nudges that come before it wakes count as one.
type nudge chan struct{}

func newNudge() nudge { return make(nudge, 1) }

func (n nudge) send() {
	select {
	case n <- struct{}{}:
	default:
	}
}
