// Package simulate makes devices whose hardware is invented, and whose protocol
// code and connection are the agent's own.
package simulate

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/link"
	"github.com/outvane/outvane/internal/memdisk"
	"github.com/outvane/outvane/internal/uplink"
	"github.com/outvane/outvane/store"
)

// Options configure a [Device].
type Options struct {
	Broker      link.Broker
	Fleet, Name string
	Interval    time.Duration
	Board       Board
	Labels      map[string]string
	// Backlog is how many samples the device holds at its start, as after an outage.
	Backlog int
	// ClockError is how far the device's wall clock is from the truth.
	ClockError time.Duration
	Log        zerolog.Logger
}

// Device is one simulated device. Its buffer is in memory.
type Device struct {
	*uplink.Uplink
	o                Options
	hardware         hardware
	wake, wantSample chan struct{}
}

// New returns a device that has yet to connect.
func New(o Options) (*Device, error) {
	outbox, err := store.New(memdisk.New(), store.Options{})
	if err != nil {
		return nil, err
	}
	d := &Device{o: o, hardware: newHardware(o.Board), wake: make(chan struct{}, 1), wantSample: make(chan struct{}, 1)}
	clock := &clock{boot: time.Now().Add(-365 * 24 * time.Hour), wrongBy: o.ClockError}
	d.Uplink = uplink.New(outbox, uplink.Options{
		Fleet: o.Fleet, Device: o.Name, Interval: o.Interval, CommitInterval: 30 * time.Second,
		Clock: clock, Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Log: o.Log,
		Wake: func() { nudge(d.wake) }, WantSample: func() { nudge(d.wantSample) },
	})
	for left := o.Backlog; left > 0; left-- {
		clock.rewound = time.Duration(left) * o.Interval
		d.sample()
	}
	clock.rewound = 0
	return d, d.SetState(d.hardware.state(o.Name, o.Labels))
}

// Run connects and samples until ctx ends, and then says goodbye.
func (d *Device) Run(ctx context.Context) {
	var connection sync.WaitGroup
	defer connection.Wait()
	options := link.ForDevice(d.o.Broker, d.o.Fleet, d.o.Name, d.o.Interval)
	options.Log = d.o.Log
	connection.Go(func() { link.Run(ctx, options, d.Uplink) })

	// A random phase, as in a real fleet, where devices did not start together.
	next, timer := time.NewTimer(rand.N(d.o.Interval)), time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-next.C:
			next.Reset(d.o.Interval)
			d.sample()
		case <-d.wantSample:
			d.sample()
		case <-d.wake:
		case <-timer.C:
		}
		timer.Reset(d.Tick())
	}
}

func (d *Device) sample() {
	if err := d.Sample(d.hardware.sample()); err != nil {
		d.o.Log.Error().Err(err).Msg("a reading cannot be published")
	}
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// clock is a device's, which booted a year ago.
type clock struct {
	boot    time.Time
	wrongBy time.Duration
	// rewound is not zero only while a backlog is being made.
	rewound time.Duration
}

func (c *clock) Now() time.Time           { return time.Now().Round(0).Add(c.wrongBy - c.rewound) }
func (c *clock) Monotonic() time.Duration { return time.Since(c.boot) - c.rewound }
