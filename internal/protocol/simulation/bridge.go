package simulation

import (
	"context"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

var bridgeMetrics = metrics.New(nil, zerolog.Nop())

// bridge is the bridge's process, and the cluster that outlives it.
type bridge struct {
	w    *world
	wire wire
	term *term // nil while none runs
	// shown is what the cluster shows of each device. Like the real writers, it learns only when a watcher is called.
	shown   map[string]*shown
	changed bool
	due     map[topics.ObjectRef]bool // the objects to aggregate again
}

type shown struct {
	liveness fleet.Liveness
	// sampleMadeAt is when the newest sample that the bridge has shown was made.
	sampleMadeAt time.Duration
	state        int
	reports      map[topics.ObjectRef]fleet.DeviceReports
	numbers      map[shownKey]int // the highest report number that a fresh report has had

	deviceChanged bool
	objectChanged map[topics.ObjectRef]bool
}

type shownKey struct {
	reportKey
	uid int
}

// term is one run of the bridge.
type term struct {
	*fleet.Fleet
	b        *bridge
	recorder *history.Recorder
	client   *client
	flushing bool
	synced   bool
}

func (b *bridge) start() {
	if b.term != nil {
		return
	}
	w := b.w
	if b.shown == nil {
		b.wire = wire{latency: w.upTo(20 * time.Millisecond), room: 1 << 20, hungUp: func() { w.failf("the broker hung up on the bridge") }}
		b.shown, b.due = map[string]*shown{}, map[topics.ObjectRef]bool{}
		for _, d := range w.devices {
			b.shown[d.name] = &shown{reports: map[topics.ObjectRef]fleet.DeviceReports{}, numbers: map[shownKey]int{}, objectChanged: map[topics.ObjectRef]bool{}}
		}
	}
	w.tracef("the bridge starts")
	t := &term{b: b}
	t.recorder = history.NewRecorder(history.Options{
		Fleet: fleetName, Sink: w.sink, UnpackedBytes: topics.MaxUnpackedBytes, Metrics: bridgeMetrics, Now: w.time,
		Totals: func(record history.Record) history.Record { return t.WithTotals(record) },
	})
	t.Fleet = fleet.New(fleet.Options{Name: fleetName, Limits: fleet.DefaultLimits(), History: t.recorder, Metrics: bridgeMetrics, Now: w.time})
	if w.cluster != nil {
		t.SetTotals(w.totals)
	}
	deviceChanged := func(name string) { b.shown[name].deviceChanged, b.changed = true, true }
	t.Watch(fleet.Watcher{Device: deviceChanged, Sample: deviceChanged, Object: b.objectChanged, Connectivity: b.allChanged})
	t.client = &client{w: w, id: bridgeID, wire: &b.wire, session: t, maxBackoff: 2 * time.Second, keepAlive: 10 * time.Second}
	b.term = t
	w.after(w.upTo(time.Second), t.client.dial)
	w.after(w.upTo(4*time.Second), t.sync)
	t.tick()
}

func (b *bridge) crash() {
	if b.term != nil {
		b.term.client.kill()
		b.term = nil
	}
}

// sync is the moment at which the caches of the cluster have filled.
func (t *term) sync() {
	if t.b.term != t {
		return
	}
	t.synced = true
	for _, d := range t.b.w.devices {
		if s := t.b.shown[d.name]; s.liveness.Stale() {
			t.Expect(d.name, d.options.HeartbeatPeriod(), s.liveness)
		} else {
			t.Expect(d.name, d.options.HeartbeatPeriod(), fleet.Pending)
		}
	}
	for _, o := range t.b.w.objects {
		t.b.assign(o)
	}
	t.StartAssigning()
}

func (t *term) tick() {
	if t.b.term == t {
		t.Tick()
		for _, o := range t.b.w.objects {
			t.b.w.checkGreen(o)
		}
		t.b.w.after(fleet.TickPeriod, t.tick)
	}
}

// Received also flushes the recorder, in place of its workers.
func (t *term) Received(m mqtt.Message) {
	t.Fleet.Received(m)
	if t.flushing || m.Topic == probeTopic {
		return
	}
	t.flushing = true
	w := t.b.w
	w.after(w.sink.delay(), func() {
		if t.flushing = false; t.b.term == t {
			t.recorder.Flush(context.Background())
		}
	})
}

var probeTopic = topics.Probe(fleetName)

func (b *bridge) assign(o *object) {
	if b.term == nil || !b.term.synced {
		return
	}
	manifest, err := b.term.NewManifest(o.ref, strconv.Itoa(o.uid), o.manifest())
	if err != nil {
		b.w.failf("%v", err)
		return
	}
	for _, d := range b.w.devices {
		if o.devices[d.name] {
			b.term.Assign(d.name, manifest)
		} else {
			b.term.Unassign(d.name, o.ref)
		}
	}
	b.objectChanged(o.ref)
}

func (b *bridge) objectChanged(ref topics.ObjectRef) {
	b.changed, b.due[ref] = true, true
	for _, s := range b.shown {
		s.objectChanged[ref] = true
	}
}

func (b *bridge) allChanged() {
	for _, o := range b.w.objects {
		b.objectChanged(o.ref)
	}
}

// observe runs after every step, and checks what the bridge would write.
func (b *bridge) observe() {
	if !b.changed || b.term == nil || !b.term.synced {
		return
	}
	b.changed = false
	for _, d := range b.w.devices {
		s := b.shown[d.name]
		if view, ok := b.term.Device(d.name); ok && s.deviceChanged {
			b.showDevice(d, s, view)
		}
		for _, o := range b.w.objects {
			if s.objectChanged[o.ref] && o.devices[d.name] {
				b.showReports(d, s, o)
			}
		}
		s.deviceChanged = false
		clear(s.objectChanged)
	}
	for _, o := range b.w.objects {
		if b.due[o.ref] && b.w.cluster != nil {
			b.term.aggregate(o)
		}
	}
	clear(b.due)
}

func (b *bridge) showDevice(d *device, s *shown, view fleet.Device) {
	w := b.w
	if view.Liveness != s.liveness {
		w.tracef("%s: shown as liveness %d", d.name, view.Liveness)
		healthy := s.sampleMadeAt > d.faultEnds
		switch {
		case view.Liveness == fleet.Unreachable && !w.longOutage:
			w.failf("%s is called unreachable after a short outage", d.name)
		case healthy && (view.Liveness == fleet.Lost || view.Liveness == fleet.Stopped):
			w.failf("%s is blamed, and nothing is wrong with it", d.name)
		}
		s.liveness = view.Liveness
	}
	if view.Duplicate {
		w.failf("%s is taken for two devices", d.name)
	}
	if view.Sample != nil {
		made := w.sink.trueTime(view.Sample.Stamp).Sub(epoch)
		if made < s.sampleMadeAt-time.Millisecond {
			w.failf("%s: its sample went back from %v to %v", d.name, s.sampleMadeAt, made)
		}
		s.sampleMadeAt = made
	}
	if view.State != nil {
		number, _ := strconv.Atoi(view.State.AgentVersion)
		if number < s.state {
			w.failf("%s: its state went back from %d to %d", d.name, s.state, number)
		}
		s.state = number
	}
}

func (b *bridge) showReports(d *device, s *shown, o *object) {
	reports := b.term.DeviceReports(d.name, o.ref, strconv.Itoa(o.uid))
	s.reports[o.ref] = reports
	present := map[string]bool{}
	for _, r := range reports.Reports {
		present[r.Source] = true
		key, number := shownKey{reportKey{o.ref, r.Source}, o.uid}, int(r.Metrics["number"])
		if knew := int(r.Metrics["uid"]); knew != 0 && knew != o.uid {
			b.w.failf("%s: report %d, made for uid %d, counts for uid %d", d.name, number, knew, o.uid)
		}
		if !r.Fresh {
			continue
		}
		if before := s.numbers[key]; number < before && before > max(d.mayBeLost, d.crashedAfter) {
			b.w.failf("%s: %v went back from report %d to %d", d.name, key, before, number)
		}
		s.numbers[key] = number
	}
	// The writers clear a status when the reports are complete, and there is none.
	for _, source := range sources {
		key := reportKey{o.ref, source}
		said, ok := d.lastReports[key]
		if ok && reports.Complete && !present[source] && !said.withdrawn && s.numbers[shownKey{key, o.uid}] >= said.heldSince {
			b.w.failf("%s: %v looks withdrawn, and is not", d.name, key)
		}
	}
}
