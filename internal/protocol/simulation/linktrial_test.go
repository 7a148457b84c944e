package simulation

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// This file plays one device at the default settings, on a link that is narrow or long, and
// under a load that fills it. Its invariants: what is queued stays bounded, status is never
// older than a few round trips, and the bytes sent are within a small factor of those needed.

// Link describes the way between a device and the broker.
type Link struct {
	BitsPerSecond int
	RoundTrip     time.Duration
	// LaterRoundTrip, if set, takes over after half a minute.
	LaterRoundTrip time.Duration
	// PacketLimit, if set, is the broker's. It drops a larger message, and may hang up too.
	PacketLimit int
	HangsUp     bool
	// BreakAfter, if set, is how long after the start of the load the connection breaks.
	BreakAfter time.Duration
}

// Load is what has to cross a link.
type Load struct {
	Assignments, AssignmentBytes int
	Reports, ReportBytes         int
	// BusyFor is how long a program reports 50 metrics each second.
	BusyFor time.Duration
	// Backlog is how many samples the device has gathered offline.
	Backlog int
}

// Figures are what was measured while a load crossed a link.
type Figures struct {
	Took time.Duration
	// Up and Down are the bytes on the link, and Needed those of the load.
	Up, Down, Needed int
	// Queued is the longest that a message has waited for the link.
	Queued time.Duration
	// StatusAge is the oldest that the device's sample, or the busy program's report, was at the bridge.
	StatusAge time.Duration
	HangUps   int
}

const (
	heartbeat = 10 * time.Second
	// heartbeatBytes is about what a sample and its ack take.
	heartbeatBytes = 1000
	// maxQueued is a first piece and a state at 10 kbit/s, and the window's few pieces.
	maxQueued = 12 * time.Second
)

// linkTrial is one load on one link.
type linkTrial struct {
	*world
	link Link
	load Load
	d    *device
	Figures
	began        time.Duration
	busyUntil    time.Duration
	lastBusy     time.Duration
	excusedUntil time.Duration // by a break or a hang-up
}

func randomLink(r *rand.Rand) (link Link, load Load) {
	oneOf := func(choices ...int) int { return choices[r.IntN(len(choices))] }
	link = Link{
		BitsPerSecond: oneOf(10_000, 20_000, 32_000, 256_000), RoundTrip: time.Duration(oneOf(100, 700, 1000, 2000, 20_000)) * time.Millisecond,
		PacketLimit: oneOf(0, 0, 0, 2000, 4096, 16384), HangsUp: r.IntN(2) == 0, BreakAfter: time.Duration(oneOf(0, 0, 1+r.IntN(60))) * time.Second,
	}
	if r.IntN(8) == 0 {
		link.LaterRoundTrip = 20 * time.Second
	}
	for range 1 + r.IntN(2) {
		switch r.IntN(6) {
		case 0:
			load.Assignments, load.AssignmentBytes = 1, 200_000
		case 1:
			load.Assignments, load.AssignmentBytes = 100, 1200
		case 2:
			load.Reports, load.ReportBytes = 100, 1200
		case 3:
			load.Reports, load.ReportBytes = 2, 60_000
		case 4:
			load.BusyFor = 2 * time.Minute
		case 5:
			load.Backlog = 1000
		}
	}
	return link, load
}

// playLink sends a load over a link.
func playLink(seed uint64, link Link, load Load) *linkTrial {
	w := &world{rand: rand.New(rand.NewPCG(seed, 2))}
	t := &linkTrial{world: w, link: link, load: load}
	w.tracef("%+v, %+v", link, load)
	w.broker, w.sink, w.bridge = newBroker(w), newSink(w), &bridge{w: w}
	w.broker.packetLimit, w.broker.hangsUp = link.PacketLimit, link.HangsUp
	t.addDevice()
	w.bridge.start()
	w.bridge.wire.hungUp = t.bridgeHungUp

	t.d.wire.cut = forever
	t.d.start()
	for range load.Backlog {
		w.advance(time.Millisecond)
		t.d.sample(t.d.agent)
	}
	w.advance(5 * time.Second)
	t.d.wire.cut = 0
	t.await("the first ack", func() bool { return t.d.agent.Status().Link.Answered })

	t.startLoad()
	t.await("the load", t.delivered)
	t.Took, t.Up, t.Down = w.now-t.began, t.d.wire.up.bytes+t.Up, t.d.wire.down.bytes+t.Down
	t.checkBytes()
	t.await("the last records", func() bool { return t.d.agent.Status().Buffer.Pending <= t.recent() })
	if counts := t.d.agent.Status().Buffer; counts.Dropped > 0 {
		w.failf("the counts are %+v", counts)
	}
	return t
}

func (t *linkTrial) addDevice() {
	d := newDevice(t.world, "edge")
	d.options.Interval, d.options.SendInterval, d.options.CommitInterval = heartbeat, 0, 2*time.Second
	d.buffer.MaxBytes, d.writeTime, d.clockError = 0, 10*time.Millisecond, 0
	d.wire = wire{latency: t.link.RoundTrip / 2, rate: t.link.BitsPerSecond / 8, room: 1 << 20, hungUp: func() {
		t.HangUps++
		t.excuse()
	}}
	// About as large as a real sample, and as hard to compress.
	d.readings = func() (s topics.Sample) {
		s.ResourcesUsed = map[string]float64{}
		for i := range 20 {
			s.ResourcesUsed["example.com/part-"+strconv.Itoa(i)] = float64(t.rand.IntN(1000))
		}
		return s
	}
	t.d, t.devices = d, []*device{d}
}

// bridgeHungUp allows for a limit under 4 KiB, which the bridge can only find by meeting it.
func (t *linkTrial) bridgeHungUp() {
	if t.link.PacketLimit >= 4096 {
		t.failf("the broker hung up on the bridge")
	}
	t.HangUps++
	t.excuse()
}

func (t *linkTrial) roundTrip() time.Duration { return 2 * t.d.wire.latency }

// excuse suspends the checks on the device until it can have connected again.
func (t *linkTrial) excuse() {
	span := 5*heartbeat + 2*t.roundTrip()
	t.excusedUntil = t.now + span
	t.d.noteFault(span)
}

func (t *linkTrial) text(bytes int) string {
	noise := make([]byte, bytes/2)
	for i := range noise {
		noise[i] = byte(t.rand.Uint32())
	}
	return hex.EncodeToString(noise)
}

func loadObject(name string, i int) topics.ObjectRef {
	return topics.ObjectRef{Kind: "configmap", Namespace: "a", Name: name + strconv.Itoa(i)}
}

func (t *linkTrial) report(object topics.ObjectRef, body topics.ReportBody) {
	t.d.checkRequest(t.d.agent.Report(object, topics.DefaultSource, func(topics.ReportBody) topics.ReportBody { return body }))
}

func (t *linkTrial) startLoad() {
	load := t.load
	t.began, t.busyUntil, t.Up, t.Down = t.now, t.now+load.BusyFor, -t.d.wire.up.bytes, -t.d.wire.down.bytes
	t.Needed = load.Assignments*load.AssignmentBytes + load.Reports*load.ReportBytes
	for i := range load.Assignments {
		manifest := fmt.Appendf(nil, `{"metadata":{"uid":"1"},"data":%q}`, t.text(load.AssignmentBytes-80))
		m, err := t.bridge.term.NewManifest(loadObject("assigned", i), "1", manifest)
		if err != nil {
			t.failf("%v", err)
			return
		}
		t.bridge.term.Assign(t.d.name, m)
	}
	for i := range load.Reports {
		t.report(loadObject("reported", i), topics.ReportBody{Status: json.RawMessage(`{"data":"` + t.text(load.ReportBytes-80) + `"}`)})
	}
	t.reportBusily()
	if t.link.LaterRoundTrip > 0 {
		t.after(30*time.Second, func() { t.d.wire.latency = t.link.LaterRoundTrip / 2 })
	}
	if t.link.BreakAfter > 0 {
		t.after(t.link.BreakAfter, func() {
			t.excuse()
			t.d.agent.client.cut()
		})
	}
}

func (t *linkTrial) reportBusily() {
	if t.now >= t.busyUntil {
		return
	}
	metrics := map[string]float64{"made": t.now.Seconds()}
	for i := range 49 {
		metrics["a_metric_of_a_program_"+strconv.Itoa(i)] = float64(t.rand.IntN(1e6))
	}
	t.lastBusy = t.now
	t.report(loadObject("busy", 0), topics.ReportBody{Metrics: metrics})
	t.after(time.Second, t.reportBusily)
}

// busyShown returns when the busy program made the report that the bridge has.
func (t *linkTrial) busyShown() time.Duration {
	for _, r := range t.bridge.term.DeviceReports(t.d.name, loadObject("busy", 0), "").Reports {
		return time.Duration(r.Metrics["made"]*1000+1) * time.Millisecond
	}
	return t.began
}

// recent is how many records may be on their way in the ordinary course.
func (t *linkTrial) recent() uint64 { return uint64((t.roundTrip()+maxQueued)/heartbeat) + 1 }

func (t *linkTrial) delivered() bool {
	assignments, _ := t.d.agent.Assignments()
	if len(assignments) < t.load.Assignments || t.now < t.busyUntil || t.busyShown() < t.lastBusy {
		return false
	}
	for i := t.load.Reports - 1; i >= 0; i-- {
		if len(t.bridge.term.DeviceReports(t.d.name, loadObject("reported", i), "").Reports) == 0 {
			return false
		}
	}
	return len(t.sink.stored) > t.load.Backlog && t.d.agent.store.Counts().Pending <= t.recent()+uint64(t.load.Backlog/100)
}

func (t *linkTrial) await(what string, done func() bool) {
	for deadline := t.now + convergeWithin; t.failure == "" && !done(); t.checkLink() {
		if t.advance(250 * time.Millisecond); t.now > deadline {
			t.failf("%s does not get through: %+v", what, t.d.agent.Status().Link)
		}
	}
}

func (t *linkTrial) checkLink() {
	if t.began == 0 || t.now < t.excusedUntil {
		return
	}
	// Over a long link the window learns of a queue a round trip late.
	t.Queued = max(t.Queued, t.d.wire.up.freeAt-t.now, t.d.wire.down.freeAt-t.now)
	mostQueued := maxQueued
	if t.load.Assignments > 0 && t.load.Reports+t.load.Backlog+int(t.load.BusyFor) > 0 {
		mostQueued *= 2 // each end may take the other's queue for part of the round trip
	}
	if t.Queued > mostQueued+t.roundTrip() {
		t.failf("a message waits %v for the link", t.Queued)
	}
	shown := t.bridge.shown[t.d.name]
	if shown.liveness != fleet.Online {
		t.failf("the device is not shown as live")
	}
	t.StatusAge = max(t.StatusAge, t.now-shown.sampleMadeAt)
	// Other reports that came first go first, and a report that the broker drops has to be missed.
	if t.now < t.busyUntil && t.load.Reports == 0 && t.link.PacketLimit == 0 {
		t.StatusAge = max(t.StatusAge, t.now-t.busyShown())
	}
	if t.StatusAge > heartbeat+mostQueued+3*t.roundTrip() {
		t.failf("status is %v old", t.StatusAge)
	}
}

// checkBytes allows for heartbeats, for what a break takes with it, and for the messages that find a limit.
func (t *linkTrial) checkBytes() {
	const busyBytes, recordBytes = 1900, 110
	needed := t.Needed + int(t.load.BusyFor.Seconds())*busyBytes + t.load.Backlog*recordBytes
	allowed := needed*3/2 + int(t.Took/heartbeat+2)*heartbeatBytes
	inFlight := t.d.wire.rate * int((t.roundTrip() + maxQueued).Seconds())
	if t.link.BreakAfter > 0 {
		allowed += min(inFlight, needed)
	}
	if t.link.PacketLimit > 0 {
		allowed += 3 * min(inFlight, needed)
	}
	if t.link.PacketLimit > 0 && !t.link.HangsUp { // only the digests show the loss of a report
		allowed += 3 * t.load.Reports * t.load.ReportBytes
	}
	if t.Up+t.Down > allowed {
		t.failf("%d bytes went up and %d down, where %d were needed: %s", t.Up, t.Down, needed, t.busiestTopics())
	}
}

func (t *linkTrial) busiestTopics() (text string) {
	counts := t.broker.published
	for _, topic := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		text += fmt.Sprintf("%d on %s; ", counts[topic], topic)
	}
	return text
}
