package simulation

import (
	"strconv"
	"time"

	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// This file simulates the writers of checkpoints and statuses around a [Cluster], and checks
// two invariants: nothing is green without current evidence, and no total falls without a withdrawal.

// The message of a failure contains the text of the invariant that it broke.
const (
	NoEvidence   = "green without evidence"
	NoWithdrawal = "a total fell without a withdrawal"
)

// Counter is the one counter that the simulated programs report.
const Counter = "frames"

// A Cluster makes a new EdgeService. It stands for the bridge's Kubernetes code, which the protocol may not import.
type Cluster func() Service

// A Service is one EdgeService in the cluster, with a checkpoint for each device.
type Service interface {
	// NeedsSave reports whether Save would change the device's checkpoint.
	NeedsSave(device string, reports fleet.DeviceReports) bool
	Save(device string, reports fleet.DeviceReports)
	// Totals is [fleet.Totals] for this service.
	Totals(device string, count fleet.Count, asOf *topics.ReportValues) map[string]float64
	// Status is what the bridge would write, given the reports of the assigned devices.
	Status(now time.Time, generation int, reports map[string]fleet.DeviceReports) (Status, error)
}

// Status is what the invariants need of a service's status.
type Status struct {
	Ready bool
	// Totals are those of [Counter], by device and then by source. Sum is the one that the status shows.
	Totals map[string]map[string]float64
	Sum    float64
}

// status is what the cluster has of one object. It is replaced when the object gets a new uid.
type status struct {
	service Service
	saving  map[string]*term
	// green are the devices for which Ready is true, as of generation.
	green      []*device
	generation int
	totals     map[totalKey]float64
}

type totalKey struct{ device, source string }

func (w *world) newStatus() *status {
	s := &status{saving: map[string]*term{}, totals: map[totalKey]float64{}}
	if w.cluster != nil {
		s.service = w.cluster()
	}
	return s
}

func (t *term) reports(d *device, o *object) fleet.DeviceReports {
	return t.DeviceReports(d.name, o.ref, strconv.Itoa(o.uid))
}

// aggregate saves one object's checkpoints and writes its status, as the bridge's controller does.
func (t *term) aggregate(o *object) {
	reports, settled := map[string]fleet.DeviceReports{}, true
	var assigned []*device
	for _, d := range t.b.w.devices {
		if !o.devices[d.name] {
			continue
		}
		r := t.reports(d, o)
		if o.status.service.NeedsSave(d.name, r) {
			t.saveSoon(d, o)
		}
		reports[d.name], settled, assigned = r, settled && r.Settled, append(assigned, d)
	}
	if settled && t.CanAggregate() {
		t.b.w.writeStatus(o, assigned, reports)
	}
}

// saveSoon saves a device's checkpoint after a random delay, which stands for the write budget.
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
		s.service.Save(d.name, t.reports(d, o))
		delete(s.saving, d.name)
		t.b.objectChanged(o.ref)
	})
}

func (w *world) writeStatus(o *object, assigned []*device, reports map[string]fleet.DeviceReports) {
	s := o.status
	written, err := s.service.Status(w.time(), o.generation, reports)
	if err != nil {
		w.failf("%v", err)
	}
	s.green, s.generation = nil, o.generation
	if written.Ready {
		s.green = assigned
	}
	w.checkGreen(o)

	var sum float64
	for _, d := range assigned {
		for _, source := range sources {
			w.checkTotal(o, d, source, written.Totals[d.name][source])
			sum += written.Totals[d.name][source]
		}
	}
	if sum != written.Sum {
		w.failf("%v: its total is out by %v", o.ref, sum-written.Sum)
	}
}

func (w *world) checkTotal(o *object, d *device, source string, total float64) {
	key, p := totalKey{d.name, source}, d.program(reportKey{o.ref, source})
	if before := o.status.totals[key]; total < before {
		if p.withdrawals--; p.withdrawals < 0 {
			w.failf("%s: %v on %v went from %v to %v", NoWithdrawal, key, o.ref, before, total)
		}
	}
	if total > p.everCounted {
		w.failf("%v on %v has a total of %v, and has only ever counted %v", key, o.ref, total, p.everCounted)
	}
	o.status.totals[key] = total
}

// checkGreen fails if a Ready status lacks recent evidence. The bridge is allowed the time to notice a silent device once the faults have ended.
func (w *world) checkGreen(o *object) {
	for _, d := range o.status.green {
		d.noteEvidence()
		last, ever := d.evidence[version{o.ref, o.uid, o.status.generation}]
		if !ever || w.now > max(last, w.faultsEnd)+5*d.options.HeartbeatPeriod()+15*time.Second {
			w.failf("%s: %v at generation %d, on %s, whose last was at %v", NoEvidence, o.ref, o.status.generation, d.name, last)
		}
	}
}
