package simulation

import (
	"time"
)

const (
	faultPeriod = 80 * time.Second // how long faults keep starting
	maxSpan     = 30 * time.Second // how long one lasts
)

// A fault happens to a device, or to the broker, the bridge or the sink. It lasts for span, unless it is instantaneous.
type fault struct {
	name  string
	apply func(w *world, d *device, span time.Duration)
}

var faults = []fault{
	{"stops for a while", func(w *world, d *device, span time.Duration) { d.stop(); w.after(span, d.start) }},
	{"crashes", func(w *world, d *device, span time.Duration) { d.crash(); w.after(span/4, d.start) }},
	{"loses power", func(w *world, d *device, span time.Duration) { d.crash(); d.reboot(); w.after(span, d.start) }},
	{"counts through a power cut", func(_ *world, d *device, span time.Duration) { d.countThroughAPowerCut(span) }},
	{"reboots", func(w *world, d *device, span time.Duration) { d.stop(); d.reboot(); w.after(span/4, d.start) }},
	{"is wiped", func(w *world, d *device, span time.Duration) { d.wipe(); w.after(span/4, d.start) }},
	{"has its clock set", func(_ *world, d *device, _ time.Duration) { d.jumpClock() }},
	{"has a failing disk", func(_ *world, d *device, span time.Duration) { d.failDisk(span) }},
	{"is cut off", func(w *world, d *device, span time.Duration) {
		d.noteFault(span + 3*d.options.HeartbeatPeriod())
		if w.extend(&d.wire.cut, span); d.agent != nil {
			d.agent.client.cut()
		}
	}},
	{"has a lossy link", onWire(func(w *wire) *time.Duration { return &w.lossy })},
	{"hears nothing", onWire(func(w *wire) *time.Duration { return &w.receivesNothing })},
	{"is held up on the way up", onWire(func(w *wire) *time.Duration { return &w.stalledUp })},
	{"is held up on the way down", onWire(func(w *wire) *time.Duration { return &w.stalledDown })},
	{"hears everything twice", func(w *world, d *device, span time.Duration) { w.extend(&d.wire.duplicating, span) }},
	{"is denied by the ACL", func(w *world, d *device, span time.Duration) {
		d.noteFault(span)
		d.wire.deniedTopics = pick(w, "/", "/backlog/", "/report", "/state", "/presence")
		w.extend(&d.wire.denied, span)
	}},

	{"sees the broker restart", func(w *world, _ *device, span time.Duration) { w.broker.restart(span) }},
	{"sees the bridge restart", func(w *world, _ *device, span time.Duration) { w.bridge.crash(); w.after(span/2, w.bridge.start) }},
	{"sees the bridge cut off", func(w *world, _ *device, span time.Duration) {
		if w.extend(&w.bridge.wire.cut, span); w.bridge.term != nil {
			w.bridge.term.client.cut()
		}
	}},
	{"sees the bridge hear nothing", func(w *world, _ *device, span time.Duration) { w.extend(&w.bridge.wire.receivesNothing, span) }},
	{"sees the bridge fall behind", func(w *world, _ *device, span time.Duration) { w.extend(&w.bridge.wire.stalledDown, span) }},
	{"sees the bridge hear twice", func(w *world, _ *device, span time.Duration) { w.extend(&w.bridge.wire.duplicating, span) }},
	{"sees the bridge lose messages", func(w *world, _ *device, span time.Duration) {
		w.extend(&w.bridge.wire.lossy, span)
		for _, d := range w.devices {
			d.noteFault(span) // by chance three heartbeats can be lost while every probe arrives
		}
	}},

	{"sees the sink go down", func(w *world, _ *device, span time.Duration) { w.extend(&w.sink.down, span) }},
	{"sees the sink lose answers", func(w *world, _ *device, span time.Duration) { w.extend(&w.sink.losingAnswers, span) }},
	{"sees the sink reject", func(w *world, _ *device, span time.Duration) { w.extend(&w.sink.rejecting, span) }},
	{"sees the sink slow down", func(w *world, _ *device, span time.Duration) { w.extend(&w.sink.slow, span) }},
}

func onWire(until func(*wire) *time.Duration) func(*world, *device, time.Duration) {
	return func(w *world, d *device, span time.Duration) {
		d.noteFault(span)
		w.extend(until(&d.wire), span)
	}
}

func (w *world) extend(until *time.Duration, span time.Duration) { *until = max(*until, w.now+span) }

// planFaults picks only a few kinds of fault for a schedule, so that they often overlap.
func (w *world) planFaults() {
	var kinds []fault
	for range 1 + w.rand.IntN(6) {
		kinds = append(kinds, pick(w, faults...))
	}
	for range 2 + w.rand.IntN(12) {
		f, d, at, span := pick(w, kinds...), pick(w, w.devices...), w.upTo(faultPeriod), w.upTo(maxSpan)
		w.calmAt = max(w.calmAt, at+span+time.Second)
		w.after(at, func() {
			w.tracef("%s %s (%.1f s)", d.name, f.name, span.Seconds())
			w.faultsEnd = max(w.faultsEnd, w.now+span)
			f.apply(w, d, span)
		})
	}
	if w.longOutage = w.chance(0.02); w.longOutage {
		at, span := w.upTo(faultPeriod), 6*time.Minute
		w.calmAt = at + span + time.Second
		w.after(at, func() {
			w.tracef("the broker is gone for %v", span)
			w.faultsEnd = w.now + span
			w.broker.restart(span)
		})
	}
	for range w.rand.IntN(40) {
		w.after(w.upTo(w.calmAt), w.randomAction)
	}
}

// randomAction is what programs and operators do meanwhile.
func (w *world) randomAction() {
	d := pick(w, w.devices...)
	if w.chance(0.25) {
		w.changeObject(d)
	} else if d.agent != nil {
		pick(w, d.report, d.report, d.report, d.reportOften, d.withdraw, d.wait, d.crashProgram, d.changeState, d.event)()
	}
}

func (w *world) changeObject(d *device) {
	o := pick(w, w.objects...)
	switch {
	case o == w.objects[0] || w.chance(0.2):
		o.generation++
	case w.chance(0.4):
		o.uid, o.generation, o.status = o.uid+1, 1, w.newStatus()
	default:
		o.devices[d.name] = !o.devices[d.name]
	}
	w.tracef("%v has uid %d and generation %d, on %v", o.ref, o.uid, o.generation, o.devices)
	w.bridge.assign(o)
}
