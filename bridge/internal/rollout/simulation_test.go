package rollout

import (
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
)

// The simulation runs real machines against a model cluster and model devices, under seeded schedules of faults:
//
//	OUTVANE_SEEDS=20000 go test -run Schedules ./bridge/internal/rollout
const (
	defaultSeeds = 25
	tick         = 2 * time.Second
	simTimeout   = 5 * tick // of a device's liveness
	simSoak      = 6 * tick
	tooFar       = "reached more devices than its wave"
)

func TestSchedules(t *testing.T) {
	seeds, err := strconv.ParseUint(os.Getenv("OUTVANE_SEEDS"), 10, 64)
	if err != nil {
		seeds = defaultSeeds
	}
	for seed := range seeds {
		if failure := play(seed, flaws{}); failure != "" {
			t.Fatalf("seed %d: %s", seed, failure)
		}
	}
}

func TestTheSimulationCatchesFlaws(t *testing.T) {
	for _, f := range []flaws{{sendsFirst: true}, {overwrites: true}} {
		caught := false
		for seed := uint64(0); seed < 500 && !caught; seed++ {
			caught = strings.Contains(play(seed, f), tooFar)
		}
		if !caught {
			t.Errorf("no schedule notices %+v", f)
		}
	}
}

// flaws are mistakes that the machine's caller could make.
type flaws struct {
	sendsFirst bool // before the record is saved
	overwrites bool // another bridge's record
}

// harm is what a generation does to every device that takes it.
type harm int

const (
	harmless harm = iota
	refused
	neverReady
	cutsLink      // at once, and for good
	cutsLinkLater // within the soak, after it has reported health
	reverts       // after a silence
	harms
)

type simDevice struct {
	name       string
	labels     map[string]string
	generation int64
	since      time.Time // when it took that
	downUntil  time.Time
	dead       bool // from the start
}

// simCluster is what a backup holds.
type simCluster struct {
	Request
	record    []byte
	version   int
	revisions []v1alpha1.RevisionRecord
}

// simBridge is one run of a leader. Two overlap when the first is slow to notice that it has lost.
type simBridge struct {
	*world
	machine             *Machine
	version             int
	started, blindUntil time.Time
	heard               map[string]Observation
	reported            map[string]int64 // the generation that heard is of
}

type world struct {
	*rand.Rand
	flaws
	now       time.Time
	devices   []*simDevice
	cluster   simCluster
	backup    *simCluster
	bridges   []*simBridge
	status    v1alpha1.RolloutStatus
	firstWave int
	spec      map[string]any
	harmOf    map[int64]harm
	// reached has the devices that took each generation, and retries how often it was given a new first wave on purpose.
	reached map[int64]map[string]bool
	retries map[int64]int
	edits   int64
	failure string
}

func play(seed uint64, f flaws) string {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), flaws: f, now: epoch, harmOf: map[int64]harm{}, reached: map[int64]map[string]bool{}, retries: map[int64]int{}}
	for i := range 4 + w.IntN(8) {
		w.devices = append(w.devices, &simDevice{name: fmt.Sprint("d", i), labels: map[string]string{"site": fmt.Sprint(i % 3)}, dead: i == 0})
	}
	w.firstWave = 1 + w.IntN(2)
	w.cluster.Policy = policy(fmt.Sprintf(`{waves: [%d, 50%%], soak: %s, timeout: 40s, maxFailures: %d, %s}`, w.firstWave, simSoak, w.IntN(3),
		[]string{"", "perSite: {label: site, max: 1}", `first: {matchLabels: {site: "0"}}`}[w.IntN(3)]))
	w.edit(harm(w.IntN(2)))
	for range 200 {
		w.disturb()
		w.tick(true)
	}

	// Once all is calm and mended, a good change reaches every device that is alive.
	w.bridges, w.cluster.Paused = nil, false
	for _, d := range w.devices {
		if d.downUntil = (time.Time{}); w.harmOf[d.generation] != harmless {
			d.generation = 0
		}
	}
	clear(w.harmOf)
	w.edit(harmless)
	for range 200 {
		w.tick(false)
		if w.status.Phase == v1alpha1.RolloutComplete && !slices.ContainsFunc(w.devices[1:], func(d *simDevice) bool { return d.generation != w.edits }) {
			return w.failure
		}
	}
	w.failf("a good change did not get through: %+v", w.status)
	return w.failure
}

func (w *world) failf(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf("at %v: ", w.now.Sub(epoch)) + fmt.Sprintf(format, args...)
	}
}

func (w *world) edit(h harm) {
	w.edits++
	w.harmOf[w.edits], w.spec = h, map[string]any{"edit": w.edits}
	w.cluster.Generation, w.cluster.Content = w.edits, NewContent(w.spec, nil, new(""))
}

func (w *world) retry() {
	for generation := range w.harmOf {
		w.retries[generation]++
	}
}

func (w *world) disturb() {
	switch c := &w.cluster; w.IntN(100) {
	case 0, 1:
		w.edit(harm(w.IntN(int(harms))) * harm(w.IntN(2)))
	case 2:
		c.Paused = !c.Paused && w.IntN(2) == 0
	case 3:
		if w.IntN(3) == 0 {
			c.Resume = w.now.String()
			w.retry()
		}
	case 4:
		if w.IntN(2) == 0 {
			c.Undo = v1alpha1.Undo{From: w.status.SpecRevision, To: w.status.StableRevision}.String()
		}
	case 5: // the same devices, in other words
		if c.Undo == "" {
			c.Content = NewContent(w.spec, nil, new(fmt.Sprint("site!=x", w.IntN(9))))
		}
	case 6:
		w.backup = new(*c)
	case 7:
		if w.backup != nil && w.IntN(3) == 0 {
			*c, w.bridges = *w.backup, nil
			_ = json.Unmarshal(c.Content.Spec.Raw, &w.spec) // it was made by NewContent
			w.retry()
		}
	case 8, 9, 10:
		w.bridges = nil
	case 11, 12, 13, 14:
		w.bridges = append(w.bridges, w.newBridge())
	case 15, 16:
		for _, b := range w.bridges {
			b.blindUntil = w.now.Add(time.Duration(w.IntN(30)) * tick)
		}
	case 17, 18, 19, 20, 21, 22, 23, 24:
		w.devices[w.IntN(len(w.devices))].downUntil = w.now.Add(time.Duration(w.IntN(20)) * tick)
	}
}

func (w *world) newBridge() *simBridge {
	return &simBridge{world: w, started: w.now, heard: map[string]Observation{}, reported: map[string]int64{}}
}

// speaks returns what a device says now, if it can be heard.
func (w *world) speaks(d *simDevice) (h Health, heard bool) {
	heard = !d.dead && !w.now.Before(d.downUntil)
	switch age := w.now.Sub(d.since); w.harmOf[d.generation] {
	case refused:
		return fails, heard
	case neverReady:
		return Health{}, heard
	case cutsLink:
		return Health{}, false
	case cutsLinkLater:
		return Health{Healthy: true}, heard && age < simSoak-tick
	case reverts:
		return Health{Failure: v1alpha1.FaultReverted}, heard && age > 10*tick
	default:
		return Health{Healthy: true}, heard
	}
}

func (w *world) tick(faults bool) {
	if w.now = w.now.Add(tick); len(w.bridges) == 0 {
		w.bridges = append(w.bridges, w.newBridge())
	}
	if len(w.bridges) > 1 && w.IntN(5) == 0 {
		w.bridges = w.bridges[1:]
	}
	for _, b := range w.bridges {
		for _, d := range w.devices {
			if h, heard := w.speaks(d); heard && !w.now.Before(b.blindUntil) && w.IntN(4) > 0 || heard && !faults {
				b.heard[d.name], b.reported[d.name] = Observation{Link: Online, LastSeen: w.now, Health: h}, d.generation
			}
		}
		b.step(faults)
	}
}

func (b *simBridge) Devices() iter.Seq2[string, map[string]string] {
	return func(yield func(string, map[string]string) bool) {
		for _, d := range b.devices {
			if !yield(d.name, d.labels) {
				return
			}
		}
	}
}

func (*simBridge) Foreign(string) bool { return false }

func (*simBridge) Holds(string) bool { return false } // no revision is ever lost

func (b *simBridge) Observe(name string, generation int64) Observation {
	o, known := b.heard[name]
	if b.reported[name] != generation {
		o.Health = Health{}
	}
	switch {
	case b.now.Sub(o.LastSeen) > simTimeout && b.now.Sub(b.started) > simTimeout && b.now.Sub(b.blindUntil) > simTimeout:
		return Observation{Link: Offline, LastSeen: o.LastSeen}
	case !known:
		return Observation{Link: Awaited}
	}
	return o
}

func (b *simBridge) step(faults bool) {
	c := &b.cluster
	if b.machine == nil {
		if b.machine, b.version = New(false), c.version; c.record != nil {
			var record v1alpha1.RolloutRecord
			if err := json.Unmarshal(c.record, &record); err != nil {
				b.failf("%v", err)
			}
			b.machine = Restore(record, c.revisions)
		}
	}
	blind := b.now.Before(b.blindUntil)
	d := b.machine.Step(Input{Now: b.now, BrokerUnreachable: blind, Request: c.Request, Fleet: b})
	if b.sendsFirst && !blind {
		b.send(d)
	}
	if d.Save != nil && !b.save(d.Save, faults) {
		b.machine = nil
		return
	}
	if s := d.Status; s.Devices != s.Updated+s.Updating+s.Waiting+s.Failed+s.Offline+s.Unsupported {
		b.failf("the counts do not add up: %+v", s)
	}
	if b.status = d.Status; !blind {
		b.send(d)
	}
}

// save can fail before the write, or after it.
func (b *simBridge) save(record *v1alpha1.RolloutRecord, faults bool) bool {
	c := &b.cluster
	if faults && b.IntN(6) == 0 || b.version != c.version && !b.overwrites {
		return false
	}
	c.record, _ = json.Marshal(record) // it is plain data
	c.revisions = b.machine.Revisions()
	c.version++
	b.version = c.version
	return !faults || b.IntN(10) > 0
}

func (b *simBridge) send(decision Decision) {
	for _, d := range b.devices {
		generation := b.machine.generationOf(decision.RevisionByDevice[d.name])
		if stable := b.machine.generationOf(decision.Status.StableRevision); d.dead && generation != stable && generation == decision.Generation && generation != 0 && b.harmOf[generation] != harmless {
			b.failf("%s was picked, though it has always been offline", d.name)
		}
		if _, heard := b.speaks(d); !heard || generation == d.generation {
			continue
		}
		d.generation, d.since = generation, b.now
		if b.harmOf[generation] == harmless {
			continue
		}
		if b.reached[generation] == nil {
			b.reached[generation] = map[string]bool{}
		}
		if b.reached[generation][d.name] = true; len(b.reached[generation]) > b.firstWave*(1+b.retries[generation]) {
			b.failf("generation %d, with harm %d, %s of %d: %v", generation, b.harmOf[generation], tooFar, b.firstWave, b.reached[generation])
		}
	}
}
