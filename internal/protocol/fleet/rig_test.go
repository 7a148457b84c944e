package fleet

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// rig is a Fleet on a hand clock. The test plays the broker, and a device whose heartbeat is ten seconds.
type rig struct {
	*Fleet
	t   testing.TB
	now time.Time
	log bytes.Buffer

	out, probes []mqtt.Message
	probesLost  bool
	lag         int // probes that are on their way
	sights      int

	device  string // who speaks
	run     string
	seq     uint64
	digests topics.Digests
}

func newRig(t testing.TB, edits ...func(*Limits)) *rig {
	r := newUnconnectedRig(t, edits...)
	r.Connected(r)
	r.pass(TickPeriod)
	return r
}

func newUnconnectedRig(t testing.TB, edits ...func(*Limits)) *rig {
	r := &rig{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), device: "edge", run: "first"}
	limits := DefaultLimits()
	for _, edit := range edits {
		edit(&limits)
	}
	now, figures := func() time.Time { return r.now }, metrics.New(nil, zerolog.New(&r.log))
	recorder := history.NewRecorder(history.Options{Fleet: "default", Metrics: figures, Now: now})
	r.Fleet = New(Options{Name: "default", Limits: limits, History: recorder, Metrics: figures, Now: now})
	r.Watch(Watcher{Connectivity: func() { r.sights++ }})
	return r
}

func (r *rig) Publish(m mqtt.Message) bool {
	if m.Topic != topics.Probe("default") {
		r.out = append(r.out, m)
	} else if !r.probesLost {
		r.probes = append(r.probes, m)
	}
	return true
}

func (r *rig) pass(span time.Duration) {
	for range span / TickPeriod {
		r.now = r.now.Add(TickPeriod)
		r.Tick()
		for ; len(r.probes) > r.lag; r.probes = r.probes[1:] {
			r.Received(r.probes[0])
		}
	}
}

func (r *rig) topic(kind topics.Kind) string {
	return topics.Topic{Fleet: "default", Device: r.device, Kind: kind}.String()
}

func (r *rig) say(kind topics.Kind, payload []byte) topics.Digest {
	borrowed := bytes.Clone(payload)
	r.Received(mqtt.Message{Topic: r.topic(kind), Payload: borrowed})
	clear(borrowed)
	return topics.DigestOf(payload)
}

func (r *rig) presence(reason topics.PresenceReason, connection string) []byte {
	return encode(topics.Presence{Online: reason == topics.Connected, Reason: reason, ConnectionID: connection, RunID: r.run})
}

// join is what a device says when it connects.
func (r *rig) join() *rig {
	r.say(topics.KindPresence, r.presence(topics.Connected, "one"))
	r.digests.State = r.say(topics.KindState, encode(topics.State{HeartbeatSeconds: 10}))
	r.sample()
	return r
}

func (r *rig) sample() {
	r.seq++
	r.say(topics.KindSample, encode(topics.Sample{Stamp: topics.Stamp{RunID: r.run, Seq: r.seq, Time: r.now}, Digests: r.digests}))
}

// beat keeps the device speaking for a while.
func (r *rig) beat(span time.Duration) {
	for range span / (10 * time.Second) {
		r.pass(10 * time.Second)
		r.sample()
	}
}

// take counts what was sent to the device of one kind, and forgets all that was sent.
func (r *rig) take(kind topics.Kind) (n int) {
	for _, m := range r.out {
		if m.Topic == r.topic(kind) {
			n++
		}
	}
	r.out = nil
	return n
}

func (r *rig) view() Device {
	d, _ := r.Device(r.device)
	return d
}

// turns checks that the liveness stays for exactly span, and then becomes want.
func (r *rig) turns(want Liveness, span time.Duration) {
	r.t.Helper()
	before := r.view().Liveness
	r.pass(span)
	equal(r.t, "liveness until "+span.String(), r.view().Liveness, before)
	r.pass(TickPeriod)
	equal(r.t, "liveness after "+span.String(), r.view().Liveness, want)
}

func (r *rig) refused(reason metrics.Refusal) bool {
	return strings.Contains(r.log.String(), `"reason":"`+string(reason)+`"`)
}

func job(name string) topics.ObjectRef {
	return topics.ObjectRef{Kind: "job.batch", Namespace: "a", Name: name}
}

func report(name string, body topics.ReportBody) []byte {
	return encode(topics.Report{Object: job(name), Source: topics.DefaultSource, UID: "uid", ReportBody: body})
}

func (r *rig) holding(name string) DeviceReports { return r.DeviceReports(r.device, job(name), "uid") }

func (r *rig) assign(name string) topics.Digest {
	m, err := r.NewManifest(job(name), "uid", []byte(`{}`))
	if err != nil {
		r.t.Fatal(err)
	}
	r.Assign(r.device, m)
	return m.digest
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
