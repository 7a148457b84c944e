package monitor

import (
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// Status is how a device is, as far as the viewer can tell.
type Status string

// The values of Status.
const (
	Ready    Status = "Ready"    // heard lately, and Ready by its own account
	NotReady Status = "NotReady" // heard lately, and not Ready
	Waiting  Status = "Waiting"  // said to be online, and neither heard nor overdue yet
	Lost     Status = "Lost"     // its connection broke, or it fell silent
	Stopped  Status = "Stopped"  // its agent said goodbye
	Unknown  Status = "Unknown"  // not heard, but the viewer's own link may be at fault
)

// Online reports whether the device's readings are current.
func (s Status) Online() bool { return s == Ready || s == NotReady }

// Device is what is known of one device. The values that it points to are never modified, so copies may share them.
type Device struct {
	Name   string
	Status Status
	// Reason explains any status but Ready. It may hold text from the device.
	Reason string
	// Since is when the status changed, or zero if it has not changed since the device was first seen.
	Since time.Time
	// LastSeen is when the last live message came, or zero.
	LastSeen time.Time
	State    *topics.State
	Sample   *topics.Sample
	Usage    show.Usage
	Drain    Drain
	// Programs are those of Sample, which is kept without its reports and scrapes.
	Programs []Program
	// Problems are the types of the unhealthy conditions, Ready aside. One that is unknown ends in "?".
	Problems []string
}

// Detail is a device with its recent past, oldest first.
type Detail struct {
	Device
	History []show.Usage
	Events  []topics.Event
}

const (
	keptSamples = 60
	keptEvents  = 5
)

type device struct {
	Device
	tracker   liveness.Tracker
	lastKnown Status // the last status other than Waiting and Unknown
	// lastState is the last state received, even from a duplicate. It comes from the agent that connected last,
	// which is the one that remains when the duplicate ends.
	lastState  *topics.State
	lastSample time.Time
	brief      briefHeartbeat // whose batch is awaited
	history    []show.Usage
	events     []topics.Event
}

func (d *device) view() Device {
	v := d.Device
	v.LastSeen = d.tracker.LastSeen
	return v
}

// appendBounded appends item, and forgets the oldest beyond limit.
func appendBounded[T any](items []T, item T, limit int) []T {
	if len(items) == limit {
		items = slices.Delete(items, 0, 1)
	}
	return append(items, item)
}

// Drain is the progress of a device's latest backlog, as its samples tell it.
type Drain struct {
	// Peak is the most records that waited, or zero if there has been no backlog.
	Peak, Left uint64
	// Started is when the peak was seen, and Updated when Left was.
	Started, Updated time.Time
}

// inFlight is how many records may await their ack without being called a backlog.
const inFlight = 2

// Active reports whether records still wait.
func (d Drain) Active() bool { return d.Left > 0 }

// Remaining estimates how long the rest will take, or returns zero if it cannot.
func (d Drain) Remaining() time.Duration {
	if d.Left == d.Peak {
		return 0
	}
	seconds := d.Updated.Sub(d.Started).Seconds() * float64(d.Left) / float64(d.Peak-d.Left)
	return time.Duration(min(seconds, 1e9) * float64(time.Second))
}

func (d *Drain) update(pending, normalPending uint64, now time.Time) {
	switch {
	case pending <= normalPending && !d.Active():
	case pending <= normalPending:
		d.Left, d.Updated = 0, now
	case pending >= d.Peak || !d.Active():
		*d = Drain{Peak: pending, Left: pending, Started: now, Updated: now}
	default:
		d.Left, d.Updated = pending, now
	}
}
