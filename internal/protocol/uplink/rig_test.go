package uplink

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/simulate/memdisk"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// rig is an Uplink on a hand clock, whose link is a list. The test plays the bridge.
type rig struct {
	*Uplink
	t       testing.TB
	options Options
	disk    *memdisk.Disk
	log     bytes.Buffer

	elapsed, booted, clockError time.Duration

	out         []mqtt.Message
	room        int // messages that the link still takes
	onPublish   func(mqtt.Message)
	unconfirmed []mqtt.Message
	holdPubacks bool
}

// newRig returns an Uplink that is not yet connected.
func newRig(t testing.TB, edits ...func(*Options)) *rig {
	r := &rig{t: t, disk: memdisk.New(), room: 1 << 30, onPublish: func(mqtt.Message) {}}
	r.options = Options{
		Fleet: "default", Device: "edge", BootID: "first", Interval: 10 * time.Second, CommitInterval: 30 * time.Second,
		Clock: r, Rand: rand.New(rand.NewPCG(1, 2)), Log: zerolog.New(&r.log), Wake: func() {}, WantSample: func() {},
	}
	for _, edit := range edits {
		edit(&r.options)
	}
	r.restart()
	return r
}

// restart drops the running Uplink as a crash does.
func (r *rig) restart() {
	s, err := store.New(r.disk, store.Options{})
	r.must(err)
	r.Uplink, r.out, r.unconfirmed = New(s, r.options), nil, nil
	r.must(r.SetState(topics.State{}))
}

// afterCrash returns the buffer that a power cut just now would leave.
func (r *rig) afterCrash() *store.Store {
	s, err := store.New(r.disk.Clone(), store.Options{})
	r.must(err)
	return s
}

func (r *rig) reboot() {
	r.options.BootID += "-next"
	r.booted = r.elapsed
	r.restart()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) Now() time.Time           { return epoch.Add(r.elapsed + r.clockError) }
func (r *rig) Monotonic() time.Duration { return r.elapsed - r.booted }

func (r *rig) Publish(m mqtt.Message) bool {
	if r.room == 0 {
		return false
	}
	r.room--
	r.onPublish(m)
	r.out = append(r.out, m)
	if m.OnPuback != nil && !r.options.BrokerDelivery {
		r.unconfirmed = append(r.unconfirmed, m)
	}
	return true
}

// confirm plays the broker's PUBACKs, and reports whether there were any.
func (r *rig) confirm() bool {
	if r.holdPubacks {
		return false
	}
	all := r.unconfirmed
	r.unconfirmed = nil
	for _, m := range all {
		m.OnPuback()
	}
	return len(all) > 0
}

func (r *rig) connect() *rig {
	r.Will()
	r.Connected(r)
	return r
}

// pass ticks only when the Uplink asks for it, and so tests its waits too.
func (r *rig) pass(span time.Duration) {
	for end := r.elapsed + span; ; {
		wait := r.Tick()
		if r.confirm() {
			continue
		}
		if r.elapsed+wait > end {
			r.elapsed = end
			return
		}
		r.elapsed += wait
	}
}

// take removes and returns what was published of one kind.
func (r *rig) take(kind topics.Kind) (payloads [][]byte) {
	topic, rest := r.message(kind, nil).Topic, r.out[:0]
	for _, m := range r.out {
		if m.Topic == topic {
			payloads = append(payloads, m.Payload)
		} else {
			rest = append(rest, m)
		}
	}
	r.out = rest
	return payloads
}

func taken[P topics.Payload](r *rig, kind topics.Kind) (all []P) {
	for _, payload := range r.take(kind) {
		var p P
		r.must(json.Unmarshal(payload, &p))
		all = append(all, p)
	}
	return all
}

func tell[P topics.Payload](r *rig, kind topics.Kind, p P) {
	payload, err := topics.Encode(p)
	r.must(err)
	r.Received(r.message(kind, payload))
	r.pass(0)
}

func (r *rig) sample() topics.Sample {
	r.t.Helper()
	r.must(r.Sample(topics.Sample{}))
	r.pass(0)
	if live := taken[topics.Sample](r, topics.KindSample); len(live) > 0 {
		return live[0]
	}
	return topics.Sample{}
}

func (r *rig) sampleOffline(n int) {
	for range n {
		r.sample()
		r.pass(r.options.Interval)
	}
}

func ranges(stamps ...topics.Stamp) (all []topics.Range) {
	for _, s := range stamps {
		all = topics.AppendRange(all, s.RunID, s.Seq)
	}
	return all
}

func (r *rig) ack(stamps ...topics.Stamp) {
	tell(r, topics.KindAck, topics.Ack{Time: epoch.Add(r.elapsed), Stored: ranges(stamps...)})
}

// beat sends a live sample and acks it, which opens the backlog.
func (r *rig) beat() { r.ack(r.sample().Stamp) }

// batch returns the batch in flight, and its size unpacked.
func (r *rig) batch() (stamps []topics.Stamp, size int) {
	r.t.Helper()
	payloads := r.take(topics.KindBacklog)
	if len(payloads) > 1 {
		r.t.Fatalf("%d batches are in flight", len(payloads))
	}
	for _, payload := range payloads {
		lines, err := topics.UnpackBacklog(payload, topics.MaxUnpackedBytes)
		r.must(err)
		for line := range lines {
			var s topics.Stamp
			r.must(json.Unmarshal(line, &s))
			stamps, size = append(stamps, s), size+len(line)+1
		}
	}
	return stamps, size
}

func (r *rig) logged(text string) int { return strings.Count(r.log.String(), text) }

func job(name string) topics.ObjectRef {
	return topics.ObjectRef{Kind: "job.batch", Namespace: "a", Name: name}
}

func assigned(name, uid string) topics.Assignment {
	return topics.Assignment{Object: job(name), Manifest: fmt.Appendf(nil, `{"metadata":{"uid":%q,"generation":7}}`, uid)}
}

func (r *rig) report(name string, body topics.ReportBody) error {
	return r.Report(job(name), topics.DefaultSource, func(topics.ReportBody) topics.ReportBody { return body })
}

func counting(n int) topics.ReportBody {
	return topics.ReportBody{Counters: map[string]float64{"n": float64(n)}}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
