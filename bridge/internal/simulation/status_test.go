package simulation

import (
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/objects/checkpoints"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// This file plays the writers of checkpoints and statuses around their real logic, and holds
// two invariants: nothing is green without current evidence, and no total falls without a withdrawal.

const (
	noEvidence   = "green without evidence"
	noWithdrawal = "a total fell without a withdrawal"
)

var serviceRule = func() rules.Rule {
	all := rules.Builtin(rules.Options{})
	return all[slices.IndexFunc(all, func(r rules.Rule) bool { return r.Kind.Kind == kinds.EdgeService.Kind })]
}()

// status is what the cluster has of one object. It goes with the object's uid.
type status struct {
	checkpoints map[string]checkpoints.Checkpoint // by device
	saving      map[string]*term
	// green are the devices for which Ready is true, as of generation.
	green      []*device
	generation int
	totals     map[totalKey]float64
}

type totalKey struct{ device, source string }

func newStatus() *status {
	return &status{checkpoints: map[string]checkpoints.Checkpoint{}, saving: map[string]*term{}, totals: map[totalKey]float64{}}
}

func (t *term) holding(d *device, o *object) fleet.DeviceReports {
	h := t.DeviceReports(d.name, o.ref, strconv.Itoa(o.uid))
	if flaw := t.b.w.flaw; flaw != nil {
		flaw(&h, o.status.checkpoints[d.name])
	}
	return h
}

// aggregate is the pass over one object.
func (t *term) aggregate(o *object) {
	in, settled := rules.Input{Now: t.b.w.time()}, true
	var assigned []*device
	for _, d := range t.b.w.devices {
		if !o.devices[d.name] {
			continue
		}
		h := t.holding(d, o)
		saved := o.status.checkpoints[d.name]
		if next, _ := saved.Advance(serviceRule, d.name, h); saved.ChangeTo(next) != checkpoints.Unchanged {
			t.saveSoon(d, o)
		}
		settled, assigned = settled && h.Settled, append(assigned, d)
		in.Devices = append(in.Devices, rules.Device{Name: d.name, Reports: saved.Reports(serviceRule, h)})
	}
	if settled && t.CanAggregate() {
		t.b.w.show(o, assigned, in)
	}
}

// saveSoon waits as for the write budget.
func (t *term) saveSoon(d *device, o *object) {
	w, s := t.b.w, o.status
	if s.saving[d.name] == t {
		return
	}
	s.saving[d.name] = t
	w.after(w.upTo(pick(w, time.Second, time.Second, 15*time.Second)), func() {
		if t.b.term != t || o.status != s {
			return
		}
		h := t.holding(d, o)
		s.checkpoints[d.name], _ = s.checkpoints[d.name].Advance(serviceRule, d.name, h)
		delete(s.saving, d.name)
		t.b.objectChanged(o.ref)
	})
}

func (w *world) show(o *object, assigned []*device, in rules.Input) {
	written := &unstructured.Unstructured{}
	written.SetGeneration(int64(o.generation))
	serviceRule.Apply(written, in)
	var service v1alpha1.EdgeService
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(written.Object, &service); err != nil {
		w.failf("%v", err)
	}
	s := o.status
	s.green, s.generation = nil, o.generation
	for _, c := range service.Status.Conditions {
		if c.Type == "Ready" && c.Status == "True" {
			s.green = assigned
		}
	}
	w.checkGreen(o)

	var sum float64
	for i, d := range assigned {
		totals := map[string]float64{}
		for _, r := range in.Devices[i].Reports {
			totals[r.Source] = r.Counters["frames"]
		}
		for _, source := range sources {
			w.checkTotal(o, d, source, totals[source])
			sum += totals[source]
		}
	}
	for _, m := range service.Status.Metrics {
		if m.Name == "frames" {
			sum -= m.Sum
		}
	}
	if sum != 0 {
		w.failf("%v: its total is out by %v", o.ref, sum)
	}
}

func (w *world) checkTotal(o *object, d *device, source string, total float64) {
	key, p := totalKey{d.name, source}, d.program(reportKey{o.ref, source})
	if before := o.status.totals[key]; total < before {
		if p.withdrawals--; p.withdrawals < 0 {
			w.failf("%s: %v on %v went from %v to %v", noWithdrawal, key, o.ref, before, total)
		}
	}
	if total > p.everCounted {
		w.failf("%v on %v has a total of %v, and has only ever counted %v", key, o.ref, total, p.everCounted)
	}
	o.status.totals[key] = total
}

// checkGreen allows the bridge the time that it takes to notice a silence, once the faults let it.
func (w *world) checkGreen(o *object) {
	for _, d := range o.status.green {
		d.noteEvidence()
		last, ever := d.evidence[version{o.ref, o.uid, o.status.generation}]
		if !ever || w.now > max(last, w.faultsEnd)+5*d.options.Heartbeat()+15*time.Second {
			w.failf("%s: %v at generation %d, on %s, whose last was at %v", noEvidence, o.ref, o.status.generation, d.name, last)
		}
	}
}
