package simulation

import (
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/simulate/memdisk"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// device is a machine, which outlives its boots and the runs of its agent.
type device struct {
	w        *world
	name     string
	options  uplink.Options
	buffer   store.Options
	disk     *memdisk.Disk
	wire     wire
	readings func() topics.Sample

	boot       *boot
	clockError time.Duration
	agent      *agent // nil while none runs
	runs       []*agent

	writeTime    time.Duration // of a background write; one that a program waits for takes no simulated time
	diskBadUntil time.Duration
	diskFailed   bool // ever
	hugeEvents   uint64
	// faultEnds is when the effects of the device's own last fault end.
	faultEnds   time.Duration
	stateNumber int
	programs
}

type boot struct {
	id    string
	began time.Duration
	// Whether the true time is on the disk, and whether a failing disk may have lost it.
	timeLearned, timeAtRisk bool
}

// agent is one run of a device's agent.
type agent struct {
	*uplink.Uplink
	store  *store.Store
	client *client
	boot   *boot
	runID  string
	timer  int // counts the ticks that were planned, so that only the last one fires

	before uint64          // records that the counts held at the start
	made   []time.Duration // when each of this run's records was made
	// These are set when the run ends.
	ended      time.Duration
	clean      bool
	diskFailed bool
	dropped    uint64
	counted    uint64 // how many of its records the counts kept
}

func newDevice(w *world, name string) *device {
	d := &device{w: w, name: name, disk: memdisk.New(), programs: newPrograms(), readings: func() topics.Sample { return topics.Sample{} }}
	interval := pick(w, 2*time.Second, 5*time.Second, 5*time.Second, 10*time.Second)
	d.options = uplink.Options{
		Fleet: fleetName, Device: name, Clock: d, Log: zerolog.Nop(),
		Interval: interval, SendInterval: pick(w, 0, 0, 0, 2*interval), CommitInterval: pick(w, 0, 2*time.Second, 2*time.Second, 30*time.Second),
	}
	d.writeTime = pick(w, 0, 10*time.Millisecond, 10*time.Millisecond, 6*time.Second)
	if d.options.CommitInterval == 0 {
		d.writeTime = min(d.writeTime, 10*time.Millisecond) // heartbeats wait for the disk then
	}
	d.buffer.MaxBytes = pick[int64](w, 0, 0, 6<<10)
	d.wire = wire{
		latency: w.upTo(200 * time.Millisecond), room: pick(w, 1<<20, 1<<20, 600),
		hungUp: func() { d.noteFault(0) },
	}
	d.reboot()
	w.tracef("%s: interval %v, send %v, commit %v, buffer %d, room %d", name, interval, d.options.SendInterval, d.options.CommitInterval, d.buffer.MaxBytes, d.wire.room)
	return d
}

// Now implements [uplink.Clock].
func (d *device) Now() time.Time { return d.w.time().Add(d.clockError) }

// Monotonic implements [uplink.Clock].
func (d *device) Monotonic() time.Duration { return d.w.now - d.boot.began }

func (d *device) reboot() {
	w := d.w
	d.boot = &boot{id: "boot-" + strconv.Itoa(len(w.sink.boots)), began: w.now - time.Second}
	w.sink.boots[d.boot.id] = d.boot
	if d.clockError = 0; w.chance(0.3) {
		d.clockError = time.Unix(0, 0).Sub(w.time())
	} else if w.chance(0.3) {
		d.jumpClock()
	}
}

func (d *device) jumpClock() {
	reach := pick(d.w, 0, 15*time.Second, 15*time.Second, 48*time.Hour)
	d.clockError = d.w.upTo(2*reach) - reach
	d.w.tracef("%s: the clock is out by %v", d.name, d.clockError)
}

func (d *device) start() {
	if d.agent != nil {
		return
	}
	w := d.w
	d.noteFault(0)
	s, err := store.New(d.disk, d.buffer)
	if err != nil {
		w.failf("%s: %v", d.name, err)
		return
	}
	found, _ := store.New(d.disk.Clone(), store.Options{}) // the agent may be unable to read it
	if len(d.runs) > 0 {
		d.checkCountsAfterRestart(d.runs[len(d.runs)-1], found.Counts())
	}
	a := &agent{store: s, boot: d.boot, before: found.Counts().Produced, diskFailed: w.now < d.diskBadUntil}
	d.agent, d.runs = a, append(d.runs, a)

	o := d.options
	o.BootID, o.Rand = d.boot.id, rand.New(rand.NewPCG(w.rand.Uint64(), 0))
	o.LinkBytes = func() int64 { return 0 } // with a send interval, the link then counts as metered
	o.RoundTrip = func() time.Duration { return 2 * d.wire.latency }
	if len(d.runs)%2 == 0 { // NTP runs
		o.ClockIsSet = func() bool { return d.clockError == 0 }
	}
	o.Wake = func() { d.planTick(a, 0) }
	o.WantSample = func() { w.after(time.Millisecond, func() { d.sample(a) }) }
	o.Background = func(write func()) {
		w.after(d.writeTime, func() {
			if d.agent == a {
				write()
			}
		})
	}
	a.Uplink = uplink.New(s, o)
	a.runID = a.Status().RunID
	w.tracef("%s: starts run %s in %s, with the clock out by %v", d.name, a.runID, d.boot.id, d.clockError)
	d.changeState()

	a.client = &client{
		w: w, id: d.name, wire: &d.wire, session: a,
		maxBackoff: 2 * o.HeartbeatPeriod(), keepAlive: 3 * o.HeartbeatPeriod(),
	}
	w.after(w.upTo(time.Second), a.client.dial)
	var sampler func()
	sampler = func() {
		if d.sample(a); d.agent == a {
			w.after(o.Interval, sampler)
		}
	}
	sampler()
}

func (d *device) planTick(a *agent, wait time.Duration) {
	a.timer++
	timer := a.timer
	if wait > time.Hour {
		return
	}
	d.w.after(max(wait, 0), func() {
		if d.agent != a || a.timer != timer {
			return
		}
		if wait := a.Tick(); a.timer == timer {
			d.planTick(a, wait)
		}
		d.noteRecords(a)
		d.noteEvidence()
	})
}

// noteRecords checks the buffer's counts, and notes when records were made. It runs after each tick, and so after each record.
func (d *device) noteRecords(a *agent) {
	counts := a.store.Counts()
	if counts.Produced != counts.Acked+counts.Pending+counts.Dropped {
		d.w.failf("%s: the counts do not balance: %+v", d.name, counts)
	}
	if !a.store.Loaded() {
		counts.Produced += a.before
	}
	for a.before+uint64(len(a.made)) < counts.Produced {
		a.made = append(a.made, d.w.now)
	}
	if !d.boot.timeLearned && a.ClockOffset() != nil && a.Health().DiskError == nil && !a.store.Writing() {
		d.boot.timeLearned = true
	}
}

func (d *device) sample(a *agent) {
	if d.agent != a {
		return
	}
	if err := a.Sample(d.readings()); err != nil {
		d.w.failf("%s: %v", d.name, err)
	}
	if len(d.w.objects) > 0 {
		d.checkAssignments()
	}
}

func (d *device) changeState() {
	d.stateNumber++
	if err := d.agent.SetState(topics.State{AgentVersion: strconv.Itoa(d.stateNumber)}); err != nil {
		d.w.failf("%s: %v", d.name, err)
	}
}

// event records an event, which is sometimes too large for a broker with a packet limit, even when packed.
func (d *device) event() {
	noise := make([]byte, pick(d.w, 9, 9, 9, 750))
	for i := range noise {
		noise[i] = byte(d.w.rand.Uint32())
	}
	if len(noise) > 9 {
		d.hugeEvents++
	}
	d.agent.Event(topics.Event{Type: topics.ConditionChanged, Message: base64.StdEncoding.EncodeToString(noise)})
}

func (d *device) stop() {
	if a := d.agent; a != nil {
		d.w.tracef("%s: stops", d.name)
		d.endWaits()
		a.client.disconnect()
		a.clean = a.Close() == nil
		d.end(a)
	}
}

func (d *device) crash() {
	if a := d.agent; a != nil {
		d.w.tracef("%s: crashes", d.name)
		d.endWaits()
		a.client.kill()
		d.forgetNumbers()
		d.end(a)
	}
}

func (d *device) end(a *agent) {
	d.noteRecords(a)
	a.ended, a.dropped = d.w.now, a.store.Counts().Dropped
	if !a.clean && (a.Health().DiskError != nil || d.w.now < d.diskBadUntil) {
		d.boot.timeAtRisk = true
		d.allowLoss()
	}
	d.agent = nil
	d.noteFault(0)
}

func (d *device) endWaits() {
	d.noteEvidence()
	for _, p := range d.running {
		d.endWait(p)
	}
}

// wipe empties the data directory. The programs run on.
func (d *device) wipe() {
	d.stop()
	d.disk, d.runs, d.boot.timeAtRisk = memdisk.New(), nil, true
	d.allowLoss()
	for _, p := range d.running {
		p.fetched, p.lastReady = version{}, readyReport{}
	}
}

var errDisk = errors.New("the disk fails")

func (d *device) failDisk(span time.Duration) {
	d.diskBadUntil, d.diskFailed = max(d.diskBadUntil, d.w.now+span), true
	if d.agent != nil {
		d.agent.diskFailed = true
	}
	if d.disk.Fail(errDisk); d.w.chance(0.3) {
		d.disk.FailReads(errDisk)
	}
	d.w.after(span, func() {
		if d.w.now >= d.diskBadUntil {
			d.disk.Fail(nil)
			d.disk.FailReads(nil)
		}
	})
}

// noteFault notes a fault of the device's own, during which the bridge may rightly show it as Lost or Stopped.
func (d *device) noteFault(span time.Duration) {
	d.faultEnds = max(d.faultEnds, d.w.now+span+time.Second)
}
