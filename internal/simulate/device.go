// Package simulate makes devices whose hardware is invented, and whose protocol
// code and connection are the agent's own.
package simulate

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/simulate/memdisk"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// Options configure a [Device].
type Options struct {
	Broker      mqtt.Broker
	Fleet, Name string
	Interval    time.Duration
	Board       Board
	Labels      map[string]string
	// Backlog is how many samples the device holds at its start, as after an outage.
	Backlog int
	// ClockError is how far the device's wall clock is from the truth.
	ClockError time.Duration
	// AmendState and AmendSample, if set, add to what the device makes up.
	AmendState  func(*topics.State)
	AmendSample func(*topics.Sample)
	Log         zerolog.Logger
}

// Device is one simulated device. Its buffer is in memory.
type Device struct {
	*uplink.Uplink
	o            Options
	sample, tick task

	sampling sync.Mutex
	hardware hardware
}

// New returns a device that has yet to connect.
func New(o Options) (*Device, error) {
	buffer, err := store.New(memdisk.New(), store.Options{})
	if err != nil {
		return nil, err
	}
	d := &Device{o: o, hardware: newHardware(o.Board)}
	d.makeTasks()
	clock := &clock{boot: time.Now().Add(-365 * 24 * time.Hour), wrongBy: o.ClockError}
	d.Uplink = uplink.New(buffer, uplink.Options{
		Fleet: o.Fleet, Device: o.Name, Interval: o.Interval, CommitInterval: 30 * time.Second,
		Clock: clock, Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Log: o.Log,
		Wake: d.tick.request, WantSample: d.sample.request,
	})
	for left := o.Backlog; left > 0; left-- {
		clock.rewound = time.Duration(left) * o.Interval
		d.TakeSample()
	}
	clock.rewound = 0
	return d, cmp.Or(buffer.Commit(), d.SetPressure(false))
}

// Name returns the device's name.
func (d *Device) Name() string { return d.o.Name }

// SetPressure sets the device's MemoryPressure condition.
func (d *Device) SetPressure(underPressure bool) error {
	state := d.o.Board.state(d.o.Name, d.o.Labels, underPressure)
	if d.o.AmendState != nil {
		d.o.AmendState(&state)
	}
	return d.SetState(state)
}

// Run connects and samples until ctx ends, and then disconnects cleanly.
func (d *Device) Run(ctx context.Context) {
	var running sync.WaitGroup
	startScheduler(ctx, &running, 1, 1).start(d)
	mqtt.Run(ctx, d.linkOptions(), d.Uplink)
	running.Wait()
	d.stop()
}

func (d *Device) linkOptions() mqtt.Options {
	options := mqtt.ForDevice(d.o.Broker, d.o.Fleet, d.o.Name, d.o.Interval)
	options.Log = d.o.Log
	return options
}

// TakeSample makes a reading and records it. A device that runs does so itself.
func (d *Device) TakeSample() {
	d.sampling.Lock()
	defer d.sampling.Unlock()
	sample := d.hardware.sample()
	if d.o.AmendSample != nil {
		d.o.AmendSample(&sample)
	}
	if err := d.Sample(sample); err != nil {
		d.o.Log.Error().Err(err).Msg("a reading cannot be published")
	}
}

// clock is the clock of a device that booted a year ago.
type clock struct {
	boot    time.Time
	wrongBy time.Duration
	// rewound is not zero only while a backlog is being made.
	rewound time.Duration
}

func (c *clock) Now() time.Time           { return time.Now().Round(0).Add(c.wrongBy - c.rewound) }
func (c *clock) Monotonic() time.Duration { return time.Since(c.boot) - c.rewound }
