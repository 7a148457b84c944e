package rollout

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/api/v1alpha1"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// box is a device as a test plays it.
type box struct {
	labels   map[string]string
	link     Link
	lastSeen time.Time
	// heartbeat is only declared. Each is heard at every step.
	heartbeat time.Duration
	// silent is true for one that has died, and has not timed out.
	silent     bool
	generation int64
	// react says how it does on a generation. Without it, it is healthy on all.
	react func(generation int64) Health
}

// boxes implements [Fleet].
type boxes map[string]*box

func (b boxes) Devices() iter.Seq2[string, map[string]string] {
	return func(yield func(string, map[string]string) bool) {
		for name, box := range b {
			if !yield(name, box.labels) {
				return
			}
		}
	}
}

func (boxes) Foreign(string) bool { return false }

func (b boxes) Holds(name string) bool { return b[name] != nil && b[name].generation != 0 }

func (b boxes) Observe(name string, generation int64) Observation {
	box := b[name]
	if box == nil {
		return Observation{}
	}
	o := Observation{Link: box.link, LastSeen: box.lastSeen, Heartbeat: box.heartbeat}
	if box.link == Online && box.generation == generation {
		if o.Healthy = true; box.react != nil {
			o.Health = box.react(generation)
		}
	}
	return o
}

// rig is one bridge that steps each second, and its devices.
type rig struct {
	*testing.T
	Input
	boxes   boxes
	machine *Machine
	last    Decision
	// saved is the cluster's record, and saves counts its writes.
	saved     v1alpha1.RolloutRecord
	revisions []v1alpha1.RevisionRecord
	saves     int
}

// newRig returns a fleet of d0, d1 and so on that has finished the rollout of generation 1.
func newRig(t *testing.T, devices int, rollout string) *rig {
	r := newEmptyRig(t, devices, `{waves: [100%], soak: 0s}`)
	r.edit("")
	r.until(v1alpha1.RolloutComplete)
	r.Policy = policy(rollout)
	return r
}

func newEmptyRig(t *testing.T, devices int, rollout string) *rig {
	r := &rig{T: t, boxes: boxes{}, machine: New(false)}
	r.Now, r.Fleet, r.Policy = epoch, r.boxes, policy(rollout)
	for i := range devices {
		r.boxes[fmt.Sprint("d", i)] = &box{link: Online, labels: map[string]string{"n": fmt.Sprint(i), "site": fmt.Sprint(i % 2)}}
	}
	return r
}

func policy(text string) Policy {
	var spec v1alpha1.Rollout
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		panic(err)
	}
	p, err := NewPolicy(spec)
	if err != nil {
		panic(err)
	}
	return p
}

// edit makes a new spec, for the devices of a selector.
func (r *rig) edit(selector string) {
	r.Generation++
	r.Content = NewContent(map[string]any{"edit": r.Generation}, nil, &selector)
}

// reselect changes only who the spec is for.
func (r *rig) reselect(selector string) {
	var spec map[string]any
	if err := json.Unmarshal(r.Content.Spec.Raw, &spec); err != nil {
		r.Fatal(err)
	}
	r.Generation++
	r.Content = NewContent(spec, nil, &selector)
}

// breaks makes every device react badly to the present generation.
func (r *rig) breaks(h Health) {
	bad := r.Generation
	for _, b := range r.boxes {
		b.react = func(generation int64) Health {
			if generation == bad {
				return h
			}
			return Health{Healthy: true}
		}
	}
}

func (r *rig) step() {
	r.Now = r.Now.Add(time.Second)
	for _, b := range r.boxes {
		if (b.link == Online || b.link == Unsupported) && !b.silent && !r.BrokerUnreachable {
			b.lastSeen = r.Now
		}
	}
	if r.last = r.machine.Step(r.Input); r.last.Save != nil {
		r.saved, r.revisions = *r.last.Save, r.machine.Revisions()
		r.saves++
	}
	for name, b := range r.boxes {
		if number := r.last.RevisionByDevice[name]; b.link == Online && !b.silent && number != Keep {
			b.generation = r.machine.generationOf(number)
		}
	}
}

func (r *rig) run(span time.Duration) {
	for range span / time.Second {
		r.step()
	}
}

func (r *rig) restart() { r.machine = Restore(r.saved, r.revisions) }

// until returns how long it took to reach the phase.
func (r *rig) until(phase v1alpha1.RolloutPhase) time.Duration {
	r.Helper()
	start := r.Now
	for r.step(); r.last.Status.Phase != phase; r.step() {
		if r.Now.Sub(start) > time.Hour {
			r.Fatalf("it never became %s: %+v", phase, r.last.Status)
		}
	}
	return r.Now.Sub(start)
}

// on returns the devices that hold a generation.
func (r *rig) on(generation int64) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.boxes)), func(name string) bool { return r.boxes[name].generation != generation })
}

func (r *rig) wantOn(generation int64, count int) {
	r.Helper()
	if got := r.on(generation); len(got) != count {
		r.Fatalf("generation %d is on %v, want %d devices: %+v", generation, got, count, r.last.Status)
	}
}

// want compares the phase, the counts that are not zero, and the failures' reasons.
func (r *rig) want(status string) {
	r.Helper()
	s := r.last.Status
	words := []string{string(s.Phase)}
	for i, n := range []int32{s.Updated, s.Updating, s.Waiting, s.Failed, s.Excused, s.Offline, s.Unsupported} {
		if n > 0 {
			words = append(words, fmt.Sprint(n, " ", []string{"updated", "updating", "waiting", "failed", "excused", "offline", "unsupported"}[i]))
		}
	}
	for _, f := range s.Failures {
		words = append(words, f.Reason)
	}
	if got := strings.Join(words, ", "); got != status {
		r.Fatalf("got %q, want %q (%s)", got, status, s.Message)
	}
}
