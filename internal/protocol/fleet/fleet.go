// Package fleet is the bridge's view of its devices: which are alive, and what each
// last sent. It is a state machine that is handed its clock and its link, and it
// knows nothing of Kubernetes.
package fleet

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// Options configure a [Fleet].
type Options struct {
	Name    string
	Limits  Limits
	History History
	Metrics *metrics.Metrics
	Now     func() time.Time
}

// Limits bound what devices can make the bridge do.
type Limits struct {
	Devices        int
	MessagesPerSec int // for each device
	MessageBytes   int64
	Reports        int // for each device
	ReportBytes    int64
	ReportDepth    int
}

// DefaultLimits returns the limits that the manual states.
func DefaultLimits() Limits {
	return Limits{
		Devices: 50_000, MessagesPerSec: 100, MessageBytes: topics.MaxMessageBytes,
		Reports: topics.MaxReports, ReportBytes: topics.MaxReportBytes, ReportDepth: topics.MaxReportDepth,
	}
}

// History takes samples and events, and answers them. Its methods never block.
type History interface {
	Attach(mqtt.Publisher)
	Live(history.Record)
	// Backlog returns false if it is too busy, and Busy then says so to the device. It copies a batch that it takes.
	Backlog(device string, batch []byte, reports ...topics.Report) bool
	Busy(device string)
}

// Watcher holds a controller's callbacks. Any of its functions may be nil. They
// are called with the fleet locked, so they should only queue a key.
type Watcher struct {
	// Device is called when a device's state or liveness changes.
	Device func(name string)
	// Sample is called when a device has a new sample.
	Sample func(name string)
	// Object is called after a change in what [Fleet.DeviceReports] returns for it.
	Object func(topics.ObjectRef)
	// Connectivity is called after a change of [Fleet.CanAggregate] to true, and any change of [Fleet.CutOffCause].
	Connectivity func()
}

// Fleet holds the latest from every device, in memory. It implements [mqtt.Session], and is safe for concurrent use.
type Fleet struct {
	opts Options

	mu       sync.Mutex
	out      mqtt.Publisher // nil while disconnected
	path     path           // what the probes show of the bridge's own connection through the broker
	devices  map[string]*device
	watchers []Watcher
	checks   []check // one for each device
	// names returns the devices' names, which it sorts once. It is nil after a device has come or gone.
	names func() []string
	// retainedStops names the devices whose retained presence says that the agent stopped cleanly. That can
	// be of any age, so it only decides whether a silent device counts as Stopped or as Lost.
	retainedStops map[string]bool
	// presenceOffline names the devices whose last presence, since the bridge connected, says that they are offline.
	presenceOffline map[string]bool
	takeovers       map[string]*takeover
	// sending has the devices whose outbox is not empty.
	sending     map[string]bool
	packetLimit packetLimit
	assignments
	totals Totals // nil without a cluster
}

// New returns an empty fleet. Call [Fleet.Tick] every [TickPeriod].
func New(o Options) *Fleet {
	return &Fleet{
		opts: o, path: path{started: o.Now(), since: o.Now(), lastSteady: o.Now()}, takeovers: map[string]*takeover{},
		devices: map[string]*device{}, retainedStops: map[string]bool{}, presenceOffline: map[string]bool{},
		sending: map[string]bool{}, assignments: newAssignments(),
	}
}

// Watch adds a watcher.
func (f *Fleet) Watch(w Watcher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watchers = append(f.watchers, w)
}

// Device is what the bridge knows of one device. It is a copy, and what its pointers point to never changes.
type Device struct {
	Name     string
	Liveness Liveness
	// Cause says why a device is Unreachable. It is empty if an earlier bridge marked it so.
	Cause Cause
	// Verified is the time of the newest evidence for these fields. It is zero if this bridge has none.
	Verified time.Time
	LastSeen time.Time      // zero if this bridge has never heard it
	State    *topics.State  // nil until it is heard
	Sample   *topics.Sample // the newest; nil while the device is stale or a duplicate
	// Buffer has the counts of the newest sample, and stays while the device is stale.
	Buffer topics.BufferCounts
	// StateOutdated is true once its samples have long had the digest of a state that the bridge lacks.
	StateOutdated bool
	// Duplicate is true while two agents use this name.
	Duplicate bool
	// Expected is true once the cluster has an object for the device, or the bridge remembers it from before its start.
	Expected bool
}

// device is all that the fleet keeps of one device. The exported fields are as in [Device].
type device struct {
	Name string
	liveness.Tracker
	Cause         Cause
	State         *topics.State
	Sample        *topics.Sample
	Buffer        topics.BufferCounts
	StateOutdated bool
	Expected      bool

	expectedAt      time.Time // when the cluster first named it
	expectedAs      Liveness  // and the liveness that its status had then
	verifiedEarlier time.Time // when an earlier bridge last had evidence
	stateRequested  bool
	checkIndex      int // in Fleet.checks

	rateLimiter rateLimiter
	briefStamp  *topics.Stamp // of a brief heartbeat, until the batch with its whole sample comes
	stateDigest topics.Digest // of the last state, even if it was refused
	stateCheck
	reports       reports
	parts         flow.Assembly
	delivery      delivery
	outbox        outbox
	resyncBackoff backoff // for state and reports
	resendBackoff backoff // for assignments
}

// Device returns a copy of the named device's entry.
func (f *Fleet) Device(name string) (Device, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.devices[name]
	if d == nil {
		return Device{}, false
	}
	copied := Device{
		Name: d.Name, Liveness: d.Liveness, Cause: d.Cause, LastSeen: d.LastSeen, State: d.State, Sample: d.Sample,
		Buffer: d.Buffer, StateOutdated: d.StateOutdated, Duplicate: d.Duplicate, Expected: d.Expected,
	}
	// While the bridge is cut off from the broker, any message that still comes may be old, so no device is shown as Online.
	// Such a device still gets its acks and assignments.
	if cause := f.path.cutOff; cause != "" && !copied.Liveness.Stale() {
		copied.Liveness, copied.Cause, copied.Sample = Unreachable, cause, nil
	}
	copied.Verified = f.verifiedTime(d, copied.Liveness)
	return copied, true
}

// Devices yields every device, sorted by name, with the fleet unlocked.
func (f *Fleet) Devices() iter.Seq[Device] {
	return func(yield func(Device) bool) {
		f.mu.Lock()
		if f.names == nil {
			names := make([]string, 0, len(f.devices))
			names = slices.AppendSeq(names, maps.Keys(f.devices))
			f.names = sync.OnceValue(func() []string { slices.Sort(names); return names })
		}
		sorted := f.names
		f.mu.Unlock()
		for _, name := range sorted() {
			if d, ok := f.Device(name); ok && !yield(d) {
				return
			}
		}
	}
}

// Expect adds a device that has an object in the cluster, or is remembered, so that its silence is
// noticed. Its liveness is Pending unless it was already stale, and a zero
// heartbeat means the default.
func (f *Fleet) Expect(name string, heartbeat time.Duration, last Liveness) {
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.devices[name]
	if d == nil {
		d = f.add(name)
		d.Liveness, d.expectedAs, d.expectedAt = last, last, f.opts.Now()
		d.Await(d.expectedAt.Add(liveness.ReconnectGrace))
		f.deviceChanged(d)
	}
	d.Expected = true
	if d.State == nil && heartbeat > 0 {
		d.HeartbeatPeriod = heartbeat
		f.scheduleCheck(d, d.LastSeen)
	}
}

// Forget drops a device until it is heard again.
func (f *Fleet) Forget(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if d := f.devices[name]; d != nil {
		delete(f.takeovers, name)
		delete(f.presenceOffline, name)
		f.deviceChanged(d)
		f.reportsChanged(d)
		f.remove(d)
	}
}

func (f *Fleet) add(name string) *device {
	d := &device{Name: name, Tracker: liveness.NewTracker()}
	f.devices[name], f.names = d, nil
	f.addCheck(d)
	return d
}

func (f *Fleet) remove(d *device) {
	delete(f.devices, d.Name)
	f.names = nil
	f.removeCheck(d)
}

func (f *Fleet) deviceChanged(d *device) {
	f.scheduleCheck(d, d.LastSeen)
	for _, w := range f.watchers {
		if w.Device != nil {
			w.Device(d.Name)
		}
	}
}

func (f *Fleet) notifySample(d *device) {
	for _, w := range f.watchers {
		if w.Sample != nil {
			w.Sample(d.Name)
		}
	}
}

// objectChanged does nothing if the object is not assigned to the device.
func (f *Fleet) objectChanged(d *device, object topics.ObjectRef) {
	if _, assigned := f.assigned[d.Name][object]; !assigned {
		return
	}
	for _, w := range f.watchers {
		if w.Object != nil {
			w.Object(object)
		}
	}
}

func (f *Fleet) reportsChanged(d *device) {
	for object := range f.assigned[d.Name] {
		f.objectChanged(d, object)
	}
}

// send gives up when the link is full or down, since a digest will show the loss.
func (f *Fleet) send(device string, kind topics.Kind, payload []byte) {
	if f.out != nil {
		f.out.Publish(mqtt.Message{Topic: f.topic(device, kind), Payload: payload})
	}
}

func (f *Fleet) topic(device string, kind topics.Kind) string {
	return topics.Topic{Fleet: f.opts.Name, Device: device, Kind: kind}.String()
}

// encode is for payloads that hold nothing which could fail to encode.
func encode[P topics.Payload](payload P) []byte {
	data, _ := topics.Encode(payload)
	return data
}
