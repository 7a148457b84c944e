package objects

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/outvane/outvane/internal/protocol/fleet"
)

// offline starts a bridge that remembers these devices as gone.
func offline(names ...string) func(*bridge) {
	return func(b *bridge) {
		for _, name := range names {
			b.fleet.Expect(b.expand(name), 0, fleet.Lost)
		}
	}
}

func TestARestartForgetsNoResultAndLowersNoTotal(t *testing.T) {
	w := newWorld(t)
	w.installGadgets("Namespaced", withStatus, anyFrames)
	g, job := w.create(gadget), w.job("j", "$W-a,$W-b")
	all := append(w.gadgetRule(), builtin("Job")...)
	b := w.start(setup{rules: all})
	a := b.device("$W-a")
	a.report(g, `{counters: {frames: 7}}`)
	a.report(g, `{source: second, counters: {frames: 0.5}}`)
	a.report(job, complete)
	g.shows("status.frames", "7.5")
	job.shows("status.succeeded", "1")
	a.report(job, `{status: {succeeded: many}}`)
	job.warned("UnreadableReport", "status.succeeded")
	a.leave()
	b.stop()

	// The checkpoints are slow to load.
	var loaded atomic.Bool
	b = w.start(setup{rules: all, before: offline("$W-a"), intercept: func(r *http.Request) *http.Response {
		if strings.HasSuffix(r.URL.Path, "/edgereports") && !loaded.Load() {
			return answer(http.StatusInternalServerError)
		}
		return nil
	}})
	bee := b.device("$W-b")
	bee.report(job, complete)
	loaded.Store(true)
	job.shows("status.succeeded", "2")
	if job.field("status.completionTime") == "null" {
		t.Errorf("the Job has not completed: %s", job.field("status"))
	}
	b.barrier()
	if b.wrote("/g/status") > 0 {
		t.Errorf("the total was touched, and is %s", g.field("status.frames"))
	}

	// The device comes back without its second source, which counts until it is withdrawn.
	a = b.silentDevice("$W-a")
	a.report(g, `{counters: {frames: 9}}`)
	g.shows("status.frames", "9.5")
	a.sample()
	a.report(g, `{counters: {frames: 10}}`)
	g.shows("status.frames", "10.5")
	a.report(g, `{source: second, withdrawal: w}`)
	g.shows("status.frames", "10")
}

func TestAResultCountsOnlyOnceItIsSafe(t *testing.T) {
	w := newWorld(t)
	job := w.job("j", "$W-a")
	var mended atomic.Bool
	b := w.start(setup{intercept: func(r *http.Request) *http.Response {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/edgereports/j."+w.name+"-a") && !mended.Load() {
			return answer(http.StatusInternalServerError)
		}
		return nil
	}})
	a := b.device("$W-a")
	a.report(job, `{status: {active: 1}}`)
	job.shows("status.active", "1")
	a.report(job, complete)
	b.barrier()
	if got := job.field("status.succeeded"); got != "null" {
		t.Errorf("succeeded is %s before its checkpoint", got)
	}
	mended.Store(true)
	job.shows("status.succeeded", "1")
}

func TestAnUnassignedDeviceStopsCountingUntilItIsAssignedAgain(t *testing.T) {
	w := newWorld(t)
	edgeA := w.edgeDevice("$W-a", "outvane.dev/fleet: $W")
	o := w.edgeService("s", "$W-a")
	b := w.start(setup{})
	b.device("$W-a").report(o, `{counters: {count: 7}}`)
	const counted = `[{name: count, sum: 7, min: 7, mean: 7, max: 7}]`
	o.shows("status.metrics", counted)
	b.stop()

	w.start(setup{before: offline("$W-a")})
	o.patch(`{metadata: {annotations: {outvane.dev/devices: $W-typo}}}`)
	o.shows("status.metrics", "null")
	o.patch(`{metadata: {annotations: {outvane.dev/devices: $W-a}}}`)
	o.shows("status.metrics", counted)

	o.patch(`{metadata: {annotations: {outvane.dev/devices: $W-b}}}`)
	edgeA.delete()
	o.hasEdgeReports("own")
}

func TestCleanup(t *testing.T) {
	for _, bridgeIs := range []string{"up", "down"} {
		t.Run(bridgeIs, func(t *testing.T) {
			w := newWorld(t)
			withdrawn, optedOut, deleted := w.loadBalancer("withdrawn", "$W-a"), w.edgeService("out", "$W-a"), w.edgeService("s", "$W-a")
			theirs := w.loadBalancer("theirs", "$W-a")
			theirs.patch(fmt.Sprintf(address, "theirs"), "status")
			b := w.start(setup{})
			a := b.device("$W-a")
			a.report(withdrawn, fmt.Sprintf(address, "ours"))
			withdrawn.shows("status.loadBalancer.ingress", "[{hostname: ours}]")
			for _, o := range []object{optedOut, deleted} {
				a.report(o, `{counters: {count: 7}}`)
				o.shows("status.metrics", `[{name: count, sum: 7, min: 7, mean: 7, max: 7}]`)
			}

			if bridgeIs == "down" {
				b.stop()
			}
			a.report(withdrawn, `{withdrawn: true}`)
			optedOut.patch(`{metadata: {labels: {outvane.dev/fleet: nobody}}}`)
			deleted.delete()
			namesake := w.edgeService("s", "$W-a")
			if bridgeIs == "down" {
				w.start(setup{}).device("$W-a")
			}

			withdrawn.shows("status.loadBalancer", "{}")
			optedOut.shows("status", "{observedGeneration: -1}")
			for _, o := range []object{optedOut, deleted} {
				o.hasEdgeReports()
			}
			namesake.shows("status.assigned", "1")
			namesake.shows("status.metrics", "null")
			theirs.shows("status.loadBalancer.ingress", "[{hostname: theirs}]")
		})
	}
}

func TestAnObjectThatMovesIsLeftToItsNewBridge(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a")
	old := w.start(setup{})
	old.device("$W-a").report(o, `{counters: {count: 7}}`)
	o.hasEdgeReports("own", "$W-a")
	old.stop()

	o.patch(`{metadata: {labels: {outvane.dev/fleet: $W-new}, annotations: {outvane.dev/devices: "$W-b,$W-c"}}}`)
	w.start(setup{fleet: w.name + "-new"})
	o.shows("status.assigned", "2")

	old = w.start(setup{})
	o.hasEdgeReports("own")
	if old.wrote("/s/status") > 0 {
		t.Error("the old bridge wrote to another fleet's object")
	}
}

func TestEntriesInASharedListAreTakenBackAfterARestart(t *testing.T) {
	w := newWorld(t)
	crd, err := os.ReadFile("../../../../testdata/crds/serviceprofiledescriptor.yaml")
	w.must(err)
	w.install(string(crd))
	o := w.create(`{apiVersion: workload.katalyst.kubewharf.io/v1alpha1, kind: ServiceProfileDescriptor, ` + metadata("p", "$W-a") + `,
		spec: {businessIndicator: [{name: theirs}]}}`)
	o.patch(`{metadata: {annotations: {outvane.dev/write-indicators: "true"}}}`)
	with := setup{rules: builtin("EdgeService", "ServiceProfileDescriptor")}
	b := w.start(with)
	a := b.device("$W-a")
	const bound = `indicators: [{indicatorLevel: UpperBound, value: 80}]`
	for _, name := range []string{"first", "second"} {
		a.report(o, fmt.Sprintf(`{status: {businessStatus: [{name: %[1]s, current: 1}]}, indicators: {businessIndicator: [{name: %[1]s, %s}]}}`, name, bound))
		o.shows("status.businessStatus", `[{name: `+name+`, current: 1}]`)
		o.shows("spec.businessIndicator", `[{name: theirs}, {name: `+name+`, `+bound+`}]`)
	}
	b.barrier()
	if got := o.field("metadata.generation"); got != "3" {
		t.Errorf("two reports took the generation to %s", got)
	}
	b.stop()

	// A name that the bridge has given up is another writer's to use.
	o.patch(`{metadata: {labels: null}, spec: {businessIndicator: [{name: theirs}, {name: first}, {name: second}]}}`)
	w.start(with)
	o.shows("spec.businessIndicator", `[{name: theirs}, {name: first}]`)
	o.shows("status", `{}`)
	o.hasEdgeReports()
}

// A CRD of the first release drops the tallies from a lenient write, and each pass would add the totals again.
func TestEveryEdgeReportIsWrittenStrictly(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a")
	b := w.start(setup{intercept: func(r *http.Request) *http.Response {
		writes := r.Method == http.MethodPost || r.Method == http.MethodPut
		if writes && strings.Contains(r.URL.Path, "/edgereports") && r.URL.Query().Get("fieldValidation") != "Strict" {
			t.Errorf("%s %s", r.Method, r.URL)
		}
		return nil
	}})
	a := b.device("$W-a")
	for _, n := range []string{"1000", "1005"} {
		a.report(o, `{counters: {frames: `+n+`}}`)
		o.shows("status.metrics", strings.ReplaceAll(`[{name: frames, sum: N, min: N, mean: N, max: N}]`, "N", n))
	}
}

func TestNoCheckpointIsWrittenWhileTheWatchDropsNewFields(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a")
	var upgraded atomic.Bool
	// To the cache, a record that never comes is the same as one that comes without its fields.
	b := w.start(setup{intercept: func(r *http.Request) *http.Response {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/default/edgereports") || upgraded.Load() {
			return nil
		}
		created := answer(http.StatusCreated)
		created.Header.Set("Content-Type", "application/json")
		created.Body = io.NopCloser(strings.NewReader(`{"apiVersion":"outvane.dev/v1alpha1","kind":"EdgeReport"}`))
		return created
	}})
	b.device("$W-a").report(o, `{status: {phase: Ready}, counters: {count: 7}}`)
	o.shows("status.reporting", "1")
	b.barrier()
	if got := o.field("status.metrics"); got != "null" {
		t.Fatalf("the metrics are %s, so a checkpoint was written", got)
	}
	upgraded.Store(true)
	b.controller.assignQueue.Add(o.ref)
	o.shows("status.metrics", `[{name: count, sum: 7, min: 7, mean: 7, max: 7}]`)
}
