package objects

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// agents are devices that report on whatever they are sent of one object: Failed if its spec has the number 666, and else Ready.
type agents struct {
	*bridge
	object  object
	devices []device
}

// runAgents plays the devices until the bridge stops. One whose name ends in "old" takes no EdgeConfig.
func (b *bridge) runAgents(o object, names ...string) agents {
	a := agents{bridge: b, object: o}
	for _, name := range names {
		a.devices = append(a.devices, b.silentDevice(name))
	}
	done, stop := make(chan struct{}), b.stop
	var running sync.WaitGroup
	b.stop = sync.OnceFunc(func() {
		close(done)
		running.Wait()
		stop()
	})
	running.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ; {
			b.passed.Add(int64(100 * time.Millisecond))
			for _, d := range a.devices {
				a.speak(d)
			}
			b.fleet.Tick()
			b.returnProbe()
			select {
			case <-done:
				return
			case <-tick:
			}
		}
	})
	return a
}

func (a agents) speak(d device) {
	if generation, bad := a.held(d); generation > 0 {
		phase := map[bool]string{false: "Ready", true: "Failed, message: too loud"}[bad]
		d.report(a.object, fmt.Sprintf(`{source: %s, observedGeneration: %d, status: {phase: %s, pinned: [interval]}}`, kinds.AgentSource, generation, phase))
	}
	sample := topics.Sample{Stamp: topics.Stamp{RunID: "run", Seq: d.seq.Add(1)}}
	sample.Digests.State = say(d, topics.KindState, topics.State{HeartbeatSeconds: 10, EdgeConfig: !strings.HasSuffix(d.name, "old")})
	for _, digest := range d.reports {
		sample.Digests.Reports ^= digest
	}
	say(d, topics.KindSample, sample)
}

func (a agents) held(d device) (generation int64, bad bool) {
	var manifest struct {
		Metadata metav1.ObjectMeta
		Spec     json.RawMessage
	}
	_ = json.Unmarshal([]byte(d.manifest(a.object)), &manifest) // it is empty until the device is sent one
	return manifest.Metadata.Generation, strings.Contains(string(manifest.Spec), "666")
}

// hold waits until the devices hold these generations, in any order.
func (a agents) hold(want map[int64]int) {
	a.Helper()
	a.await("the generations on the devices", fmt.Sprint(want), func() string {
		got := map[int64]int{}
		for _, d := range a.devices {
			generation, _ := a.held(d)
			got[generation]++
		}
		return fmt.Sprint(got)
	})
}

func (o object) hasRolloutRecords(want int) {
	o.Helper()
	o.await("the records of the rollout", fmt.Sprint(want), func() string {
		return fmt.Sprint(len(o.list(v1alpha1.GroupVersion.WithResource("edgereports"), metav1.ListOptions{LabelSelector: v1alpha1.RolloutLabel + "=" + o.uid})))
	})
}

func TestABadEdgeConfigStopsAtItsWaveAcrossARestart(t *testing.T) {
	w := newWorld(t)
	live := []string{"$W-a", "$W-b", "$W-c", "$W-old"}
	for _, name := range append(live, "$W-dead") {
		w.edgeDevice(name, "outvane.dev/fleet: $W")
	}
	o := w.createIn("", `{apiVersion: outvane.dev/v1alpha1, kind: EdgeConfig, metadata: {name: $W, labels: {outvane.dev/fleet: $W}},
		spec: {rollout: {waves: [1], soak: 0s}}}`)
	start := func() (a agents) {
		w.start(setup{rules: builtin("EdgeConfig"), before: func(b *bridge) { a = b.runAgents(o, live...) }})
		return a
	}
	a := start()
	o.shows("status.rollout.phase", "Complete")
	o.shows("status.devicesAtFault", `[{name: $W-dead, reason: Stale, message: offline}, {name: $W-old, reason: Unsupported, message: "its agent is too old: upgrade it"}]`)
	o.shows("status.rollout.updated", "3")
	a.hold(map[int64]int{1: 4})
	if manifest := a.devices[0].manifest(o); strings.Contains(manifest, "rollout") || strings.Contains(manifest, "labels") {
		t.Errorf("a device is sent more than it needs: %s", manifest)
	}

	o.patch(`{spec: {priority: 666}}`)
	o.shows("status.rollout.phase", "Halted")
	a.hold(map[int64]int{1: 3, 2: 1})
	if conditions := o.field("status.conditions"); !strings.Contains(conditions, "(Failed: too loud)") || !strings.Contains(conditions, "Stalled") {
		t.Errorf("the conditions do not say why: %s", conditions)
	}

	a.stop()
	a = start() // whose devices have lost all, and so show what the new bridge sends
	a.hold(map[int64]int{1: 3, 2: 1})

	o.patch(`{metadata: {annotations: {outvane.dev/undo: "2:1"}}}`)
	a.hold(map[int64]int{1: 4})
	o.patch(`{spec: {priority: 7}}`)
	a.hold(map[int64]int{3: 4})
	o.shows("status.rollout.stableRevision", "3")

	o.hasRolloutRecords(4)
	o.delete()
	a.hold(map[int64]int{0: 4})
	o.hasRolloutRecords(0)
}

func TestNothingIsSentUntilItsWaveIsOnRecord(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a,$W-b")
	var refuse atomic.Bool
	var a agents
	w.start(setup{before: func(b *bridge) { a = b.runAgents(o, "$W-a", "$W-b") }, intercept: func(r *http.Request) *http.Response {
		if refuse.Load() && r.Method == http.MethodPut && strings.Contains(r.URL.Path, ".rollout.") {
			return answer(http.StatusForbidden)
		}
		return nil
	}})
	a.hold(map[int64]int{1: 2})

	// No revision from before is stored, so the other device keeps what it has.
	refuse.Store(true)
	o.patch(`{spec: {config: {volume: 666}, rollout: {waves: [1], soak: 0s}}}`)
	o.warned("WriteRefused", "the record of the rollout")
	a.hold(map[int64]int{1: 2})
	refuse.Store(false)
	o.shows("status.rollout.phase", "Halted")
	a.hold(map[int64]int{1: 1, 2: 1})

	o.patch(`{spec: {config: {volume: 1}, rollout: null}}`)
	a.hold(map[int64]int{3: 2})
	o.shows("status.rollout", "null")
	o.hasRolloutRecords(0)
}
