package objects

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/outvane/outvane/internal/protocol/fleet"
)

const (
	complete = `{status: {succeeded: 1, conditions: [{type: Complete, status: "True"}]}}`
	address  = `{status: {loadBalancer: {ingress: [{hostname: %s}]}}}`
)

func TestAConflictInMidWriteEndsWithTheNewestValue(t *testing.T) {
	w := newWorld(t)
	o := w.loadBalancer("lb", "$W-a")
	writing, resume := make(chan struct{}), make(chan struct{})
	var once sync.Once
	b := w.start(setup{intercept: func(r *http.Request) *http.Response {
		if strings.HasSuffix(r.URL.Path, "/lb/status") {
			once.Do(func() {
				close(writing)
				select {
				case <-resume:
				case <-r.Context().Done():
				}
			})
		}
		return nil
	}})
	a := b.device("$W-a")
	a.holds("lb")
	a.report(o, fmt.Sprintf(address, "old"))
	<-writing
	theirs := `[{type: Theirs, status: "True", reason: R, message: m, lastTransitionTime: "2026-01-01T00:00:00Z"}]`
	o.patch(`{status: {conditions: `+theirs+`}}`, "status")
	a.report(o, fmt.Sprintf(address, "new"))
	close(resume)
	o.shows("status", `{conditions: `+theirs+`, loadBalancer: {ingress: [{hostname: new}]}}`)
	if log := b.logged(); strings.Contains(log, `"error"`) {
		t.Errorf("a conflict was logged: %s", log)
	}
}

func TestNothingIsWrittenFromPartialKnowledge(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a,$W-b")
	b := w.start(setup{before: func(b *bridge) { b.fleet.Expect(w.expand("$W-b"), 0, fleet.Pending) }})
	a := b.device("$W-a")
	a.report(o, `{status: {phase: Ready}}`)
	b.barrier()
	if got := o.field("status"); got != `{"observedGeneration":-1}` {
		t.Fatalf("wrote %s while a device was awaited", got)
	}
	b.device("$W-b")
	o.shows("status.ready", "1")

	b.fleet.Disconnected(nil)
	a.report(o, `{status: {phase: Failed}, counters: {n: 1}}`)
	o.hasEdgeReports("own", "$W-a") // so a pass has seen the report
	if got := o.field("status.failed"); got != "0" {
		t.Fatalf("wrote failed: %s while cut off", got)
	}
	b.connect()
	o.shows("status.failed", "1")
}

func TestWritesAreBounded(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a")
	b := w.start(setup{})
	a := b.device("$W-a")
	a.holds("s")
	start := time.Now()
	const last = 1000
	for i := range last + 1 {
		a.report(o, fmt.Sprintf(`{counters: {count: %d}}`, i))
	}
	o.shows("status.metrics", fmt.Sprintf(`[{name: count, sum: %[1]d, min: %[1]d, mean: %[1]d, max: %[1]d}]`, last))
	if got, most := b.wrote("/s/status"), int(time.Since(start)/writePause)+2; got > most {
		t.Errorf("%d status writes, want at most %d", got, most)
	}

	b.barrier()
	writes := func() int { return b.wrote("/s/status") + b.wrote("/edgereports/s.") }
	before := writes()
	a.report(o, fmt.Sprintf(`{counters: {count: %d}}`, last))
	o.patch(`{metadata: {labels: {another: pass}}}`)
	b.barrier()
	if more := writes() - before; more != 0 {
		t.Errorf("an identical report caused %d writes", more)
	}
}

func TestOnlyReadingsWaitForTheBudget(t *testing.T) {
	w := newWorld(t)
	s, job := w.edgeService("s", "$W-a"), w.job("j", "$W-a")
	b := w.start(setup{before: func(b *bridge) { b.client.RefreshBudget.SetBurst(0) }})
	a := b.device("$W-a")
	a.report(s, `{status: {phase: Ready}, metrics: {fps: 1}}`)
	s.shows("status.ready", "1")
	first := s.field("status.metrics")

	a.report(s, `{status: {phase: Ready}, metrics: {fps: 2}, counters: {frames: 5}}`)
	a.report(job, complete)
	job.shows("status.succeeded", "1")
	b.barrier()
	if got := s.field("status.metrics"); got != first {
		t.Errorf("wrote %s with no budget", got)
	}
	a.report(s, `{status: {phase: Failed}, metrics: {fps: 3}, counters: {frames: 5}}`)
	s.shows("status.metrics", `[{name: fps, sum: 3, min: 3, mean: 3, max: 3}]`) // no counter before its checkpoint

	a.report(s, `{status: {phase: Failed}, metrics: {fps: 4}, counters: {frames: 5}}`)
	b.client.RefreshBudget.SetLimit(rate.Inf)
	s.shows("status.metrics", `[{name: fps, sum: 4, min: 4, mean: 4, max: 4}, {name: frames, sum: 5, min: 5, mean: 5, max: 5}]`)
}

func TestUnreadableReportsBecomeEvents(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a,$W-b,$W-c")
	b := w.start(setup{})
	b.device("$W-a").report(o, `{status: {phase: Ready}}`)
	b.device("$W-b").report(o, `{status: {phase: Sleepy}}`)
	b.device("$W-c").report(o, `{status: {phase: Ready, message: `+strings.Repeat("x", 100<<10)+`}}`)
	b.device("$W-stranger").report(o, `{status: {phase: Ready}}`)
	o.warned("UnreadableReport", "device $W-b, source default: status.phase")
	o.warned("UnreadableReport", "--max-report-bytes")
	o.shows("status.reporting", "1")
}

func TestARefusedWriteBecomesAnEventAndIsTriedAgain(t *testing.T) {
	for _, test := range []struct{ subresources, properties, reason, fragment string }{
		{withStatus, `frames: {type: number, maximum: 5}`, "WriteRefused", "status.frames"},
		{"", anyFrames, "WriteRefused", "no status subresource"},
		{withStatus, `other: {type: number}`, "FieldsDropped", "schema"},
	} {
		t.Run(test.fragment, func(t *testing.T) {
			w := newWorld(t)
			w.installGadgets("Namespaced", test.subresources, test.properties)
			g := w.create(gadget)
			start := time.Now()
			b := w.start(setup{rules: w.gadgetRule()})
			b.device("$W-a").report(g, `{counters: {frames: 7}}`)
			g.warned(test.reason, test.fragment)
			b.barrier()
			if got, most := b.wrote("/g/status"), int(time.Since(start)/writePause)+1; got > most {
				t.Errorf("%d attempts, want at most %d", got, most)
			}
			if test.reason == "WriteRefused" {
				w.installGadgets("Namespaced", withStatus, anyFrames)
				g.shows("status.frames", "7")
			}
		})
	}
}

func TestAnObjectThatVanishesInMidWriteIsNoError(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a")
	writing, deleted := make(chan struct{}), make(chan struct{})
	var once sync.Once
	b := w.start(setup{intercept: func(r *http.Request) *http.Response {
		if strings.HasSuffix(r.URL.Path, "/s/status") {
			once.Do(func() { close(writing) })
			select {
			case <-deleted:
			case <-r.Context().Done():
			}
		}
		return nil
	}})
	<-writing
	o.delete()
	close(deleted)
	o.hasEdgeReports()
	if log := b.logged(); strings.Contains(log, `"error"`) {
		t.Errorf("logged %s", log)
	}
}
