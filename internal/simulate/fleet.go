package simulate

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
)

// FleetOptions configure a [Fleet].
type FleetOptions struct {
	// Options apply to every device. Each device adds its number to the name, and takes the next of [Boards].
	Options
	Devices int
	// PerConnection is how many devices share a connection. Zero means one.
	PerConnection int
	// Ramp is the time over which the connections open. Zero opens all at once.
	Ramp time.Duration
}

// Fleet is many devices, and the counts of what became of their records.
type Fleet struct {
	o       FleetOptions
	devices []*timedDevice
	latency sharedHistogram
}

// NewFleet returns a fleet that has yet to connect. Large backlogs take a while to make.
func NewFleet(ctx context.Context, o FleetOptions) (*Fleet, error) {
	o.PerConnection = max(o.PerConnection, 1)
	f := &Fleet{o: o, devices: make([]*timedDevice, o.Devices)}
	errs := make([]error, runtime.GOMAXPROCS(0))
	var makers sync.WaitGroup
	for maker := range errs {
		makers.Go(func() {
			for i := maker; i < o.Devices && errs[maker] == nil && ctx.Err() == nil; i += len(errs) {
				errs[maker] = f.add(i)
			}
		})
	}
	makers.Wait()
	return f, errors.Join(ctx.Err(), errors.Join(errs...))
}

func (f *Fleet) add(i int) error {
	o := f.o.Options
	o.Name, o.Board = DeviceName(o.Name, i), Boards[i%len(Boards)]
	device, err := New(o)
	f.devices[i] = &timedDevice{Device: device, latency: &f.latency}
	return err
}

// DeviceName returns the name of a fleet's device, counting from 0.
func DeviceName(prefix string, i int) string { return fmt.Sprintf("%s-%06d", prefix, i+1) }

// Device returns one device, counting from 0.
func (f *Fleet) Device(i int) *Device { return f.devices[i].Device }

// Run connects and samples until ctx ends, and then every device disconnects cleanly.
func (f *Fleet) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer func() {
		running.Wait()
		for _, d := range f.devices {
			d.stop()
		}
	}()
	tasks := startScheduler(ctx, &running, len(f.devices), runtime.GOMAXPROCS(0))
	start, started := time.Now(), 0
	for sharers := range slices.Chunk(f.devices, f.o.PerConnection) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(start.Add(f.o.Ramp / time.Duration(len(f.devices)) * time.Duration(started)))):
		}
		started += len(sharers)
		options, session := newSharedSession(sharers)
		for _, d := range sharers {
			tasks.start(d.Device)
		}
		running.Go(func() { mqtt.Run(ctx, options, session) })
	}
}

// Stats is what has become of a fleet's records so far.
type Stats struct {
	Connected                         int
	Produced, Acked, Pending, Dropped uint64
	// Missed counts the live samples that got no ack in time, and so went again in a backlog.
	Missed uint64
	// Latency is from publishing a live sample to receiving its ack.
	Latency Histogram
	// LinkError is why some device is not connected or not acked, if one is not.
	LinkError string
}

// Stats adds up the devices as they are now.
func (f *Fleet) Stats() Stats {
	t := Stats{Latency: f.latency.read()}
	for _, d := range f.devices {
		d.addTo(&t, d.Status())
	}
	return t
}

// Settle waits until each device has been seen with nothing pending, or ctx
// ends, and adds them up as they were then. The devices go on sampling.
func (f *Fleet) Settle(ctx context.Context) (t Stats) {
	for unsettled := slices.Clone(f.devices); len(unsettled) > 0; {
		select {
		case <-ctx.Done():
		case <-time.After(100*time.Millisecond + time.Duration(len(unsettled))*50*time.Microsecond): // polling costs CPU too
		}
		unsettled = slices.DeleteFunc(unsettled, func(d *timedDevice) bool {
			status := d.Status()
			done := status.Buffer.Pending == 0 && status.Link.Answered || ctx.Err() != nil
			if done {
				d.addTo(&t, status)
			}
			return done
		})
	}
	t.Latency = f.latency.read()
	return t
}
