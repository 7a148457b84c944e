package monitor

import (
	"slices"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/times"
)

// maxDevices bounds the memory that a broker full of junk can take.
const maxDevices = 100_000

// Fleet is what has been heard of the devices. It does no I/O.
type Fleet struct {
	feed *Feed // may be nil

	mu           sync.Mutex
	devices      map[string]*device
	subscription subscription
	refused      int
	followed     string
	lastRetained time.Time // when the last retained message came
}

// NewFleet returns an empty fleet, which sends its changes to feed. Feed may be nil.
func NewFleet(feed *Feed) *Fleet { return &Fleet{feed: feed, devices: map[string]*device{}} }

// Snapshot is the fleet at one moment.
type Snapshot struct {
	Time time.Time
	// Devices are in no order.
	Devices []Device
	// LinkError says why the viewer has no link to the broker.
	LinkError error
	// Refused counts the messages that could not be used.
	Refused int
}

// Snapshot copies the fleet.
func (f *Fleet) Snapshot() Snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := Snapshot{Time: time.Now(), Devices: make([]Device, 0, len(f.devices)), LinkError: f.subscription.linkErr, Refused: f.refused}
	for _, d := range f.devices {
		s.Devices = append(s.Devices, d.view())
	}
	return s
}

// Detail returns one device with its recent past, if it is known.
func (f *Fleet) Detail(name string) (Detail, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	d, known := f.devices[name]
	if !known {
		return Detail{}, false
	}
	return Detail{d.view(), slices.Clone(d.history), slices.Clone(d.events)}, true
}

// settled reports whether every device's status is decided, so that waiting longer would add nothing.
func (f *Fleet) settled() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Some brokers send retained messages late.
	if f.subscription.linkErr == nil && time.Since(times.Later(f.lastRetained, f.subscription.Since)) < 2*tickPeriod {
		return false
	}
	for _, d := range f.devices {
		mayReturn := d.Status == Unknown && f.subscription.linkErr == nil && time.Since(f.subscription.Since) <= d.tracker.Timeout()
		if d.Status == Waiting || mayReturn || d.Status.Online() && d.Sample == nil && !d.tracker.Duplicate {
			return false
		}
	}
	return true
}
