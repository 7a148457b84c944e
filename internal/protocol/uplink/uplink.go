// Package uplink is the device's side of the protocol: what to publish when,
// what an ack means, and what must be on the disk. It is a state machine that is
// handed its clock, its link and its buffer, and has no goroutine of its own.
package uplink

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// Options configure an [Uplink].
type Options struct {
	Fleet, Device string
	// BootID is empty where the system has none.
	BootID string
	// Interval is the time between samples.
	Interval time.Duration
	// SendInterval, if longer, is the time between live samples. The others travel in batches.
	SendInterval time.Duration
	// WholeHeartbeats keeps all readings in those live samples, for a subscriber that does not open batches.
	WholeHeartbeats bool
	// CommitInterval is how long a record waits for its ack before it is written. With zero it is written before it is published.
	CommitInterval time.Duration
	// BrokerDelivery takes the broker's PUBACK as the ack, for a fleet that has no bridge.
	BrokerDelivery bool
	// DailyBytes, if not zero, holds back the backlog when a day's traffic nears it.
	DailyBytes int64
	// LinkBytes returns the link's traffic since the start. Without it nothing is counted.
	LinkBytes func() int64
	// A zero limit means the default in package topics.
	MaxMessageBytes, MaxReportBytes, MaxReports int

	// ClockIsSet reports whether an RTC or NTP vouches for the wall clock. Nil means never.
	ClockIsSet func() bool
	// ExplainReboot, if set, is called once the disk is read, with the last run's boot id and its [RebootNote].
	// It returns this run's note, and why the boot before this one ended.
	ExplainReboot func(lastBootID string, note []byte) (next []byte, _ *topics.Reboot)

	Clock Clock
	Rand  *rand.Rand
	Log   zerolog.Logger
	// Wake asks for [Uplink.Tick] soon, and WantSample for [Uplink.Sample]. Neither may block.
	Wake, WantSample func()
	// Progressed, if set, is called when [Progress.Acked] has risen. It may not block.
	Progressed func()
	// Background has a write carried out, and does not wait for it. If it is nil, Tick waits for the disk.
	Background func(write func())
	// RoundTrip and KeepAlive are the connection's own figures. Either may be nil.
	RoundTrip, KeepAlive func() time.Duration
}

// HeartbeatPeriod returns the period at which the device promises to send a live sample.
func (o Options) HeartbeatPeriod() time.Duration { return max(o.Interval, o.SendInterval) }

// Uplink implements [mqtt.Session]. It is safe for concurrent use.
type Uplink struct {
	opts  Options
	runID string

	mu     sync.Mutex
	buffer *store.Store
	disk   disk
	conn   connection
	seq    uint64 // the number of the last record
	// The state as last set, its JSON, and the digest of that.
	state        topics.State
	statePayload []byte
	stateDigest  topics.Digest

	link        link
	live        live
	backlog     backlog
	budget      budget
	metered     metered
	anchors     map[string]time.Time // by boot id
	boots       boots
	reports     reports
	assignments assignments
}

// connection is what lasts only as long as one connection.
type connection struct {
	out mqtt.Publisher // nil while disconnected
	id  string
	err error // why the last one ended or failed
}

// New takes over a store, and resumes from what it holds. Call [Uplink.SetState] before connecting.
func New(s *store.Store, o Options) *Uplink {
	o.setLimits(o)
	u := &Uplink{
		opts: o, buffer: s, disk: newDisk(), backlog: newBacklog(),
		anchors: map[string]time.Time{}, reports: newReports(), assignments: newAssignments(),
	}
	u.mu.Lock()
	defer u.unlockAndWrite()
	u.runID, u.live.silentSince = u.newID(), u.now()
	u.budget.sampleBytes = typicalSampleBytes
	if s.Loaded() {
		u.load()
	}
	u.recordLosses()
	u.tickDisk()
	return u
}

func (u *Uplink) newID() string { return fmt.Sprintf("%016x", u.opts.Rand.Uint64()) }

func (u *Uplink) now() time.Duration { return u.opts.Clock.Monotonic() }

// jitter spreads a wait over its second half, so that a fleet does not act as one.
func (u *Uplink) jitter(wait time.Duration) time.Duration {
	return wait/2 + time.Duration(u.opts.Rand.Int64N(int64(wait/2)+1))
}

// message addresses a payload to the device's topic for its kind.
func (u *Uplink) message(kind topics.Kind, payload []byte) mqtt.Message {
	topic := topics.Topic{Fleet: u.opts.Fleet, Device: u.opts.Device, Kind: kind}
	return mqtt.Message{Topic: topic.String(), Payload: payload, Retained: kind.Retained()}
}

// publish hands a message to the connection, an [mqtt.Conn]. It returns false if the link is full or down.
func (u *Uplink) publish(m mqtt.Message) bool { return u.conn.out != nil && u.conn.out.Publish(m) }

func (u *Uplink) presence(reason topics.PresenceReason) *mqtt.Message {
	// It holds only text, so it always encodes.
	payload, _ := topics.Encode(topics.Presence{Online: reason == topics.Connected, Reason: reason, ConnectionID: u.conn.id, RunID: u.runID})
	m := u.message(topics.KindPresence, payload)
	return &m
}

// SetState publishes the device's state if it has changed.
func (u *Uplink) SetState(state topics.State) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	state.HeartbeatSeconds, state.Parts = u.opts.HeartbeatPeriod().Seconds(), true
	payload, err := topics.Encode(state)
	if err = cmp.Or(err, state.Validate()); err != nil {
		return err
	}
	if digest := topics.DigestOf(payload); digest != u.stateDigest {
		u.state, u.statePayload, u.stateDigest = state, payload, digest
		u.publish(u.message(topics.KindState, payload))
	}
	return nil
}

// Will implements [mqtt.Session].
func (u *Uplink) Will() *mqtt.Message {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.conn.id = u.newID()
	return u.presence(topics.LinkLost)
}

// Connected implements [mqtt.Session]. The state and a live sample go first: the backlog waits for that sample's ack.
func (u *Uplink) Connected(out mqtt.Publisher) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.conn.out, u.conn.err, u.live.lastQuickAck = out, nil, u.now()
	u.publish(*u.presence(topics.Connected))
	u.publish(u.message(topics.KindState, u.statePayload))
	u.beginSending()
	u.sendOfflineEvents()
	u.wantLiveSample()
	u.opts.Wake()
}

// Disconnected implements [mqtt.Session].
func (u *Uplink) Disconnected(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.conn.out, u.conn.err = nil, err
	u.live.sizeLimit.disconnected(u.now(), u.link.Timeout())
	u.endSending()
}

// Goodbye implements [mqtt.Session]. Nothing is published after it.
func (u *Uplink) Goodbye() *mqtt.Message {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.flushReports()
	u.conn.out = nil
	return u.presence(topics.Stopped)
}

// Tick does what has fallen due, and returns how long the next may wait unless [Options.Wake] is called.
func (u *Uplink) Tick() time.Duration {
	u.mu.Lock()
	defer u.unlockAndWrite()
	u.recordLosses()
	return min(u.tickSending(), u.tickDisk(), u.tickDeadlines())
}

// never is the wait of a part that has nothing to do.
const never = 24 * time.Hour
