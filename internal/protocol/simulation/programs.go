package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// object is an EdgeService in the cluster. The first, "steady", is never deleted, and stays on every device.
type object struct {
	ref        topics.ObjectRef
	uid        int
	generation int
	devices    map[string]bool
	status     *status
}

func newObjects(w *world) (objects []*object) {
	for _, name := range []string{"steady", "fickle"} {
		o := &object{ref: topics.ObjectRef{Kind: kinds.EdgeService.Name(), Namespace: "a", Name: name}, uid: 1, generation: 1, devices: map[string]bool{}, status: w.newStatus()}
		for _, d := range w.devices {
			o.devices[d.name] = true
		}
		objects = append(objects, o)
	}
	return objects
}

func (o *object) manifest() []byte {
	return fmt.Appendf(nil, `{"metadata":{"uid":"%d","generation":%d}}`, o.uid, o.generation)
}

var sources = []string{"a", "b", "c", "d"}

type reportKey struct {
	object topics.ObjectRef
	source string
}

// programs is what a device's local programs have said and seen. Each report
// carries a number that counts up, and the uid that the device knew.
type programs struct {
	number      int
	lastReports map[reportKey]lastReport
	generation  int // of the steady object, as last seen
	// mayBeLost is the last report number that a wipe, or a crash on a failing disk, may have lost.
	mayBeLost int
	// crashedAfter is the last number before the last crash.
	crashedAfter int

	running map[reportKey]*program
	// evidence is when each version was last known to be healthy here.
	evidence map[version]time.Duration
}

type lastReport struct {
	number    int
	heldSince int // the number from which the device has held the key without a break
	withdrawn bool

	status      string
	uid         int
	statusSince int  // the number from which it has had that status, which is on the disk
	crashed     bool // since this report, so the device may be back at an earlier number
}

func (s lastReport) couldBe(number int) bool {
	return number == s.number || s.crashed && number >= s.statusSince && number < s.number
}

// forgetNumbers runs after a crash, which loses a report's values since its status last changed.
// A total stays exact if the cluster had all of it.
func (d *device) forgetNumbers() {
	d.crashedAfter = d.number
	for key, said := range d.lastReports {
		said.crashed = true
		d.lastReports[key] = said
	}
	for key, p := range d.running {
		p.inexact = p.inexact || d.agent.store.Writing() || p.total != d.w.objects[0].status.totals[totalKey{d.name, key.source}]
	}
}

func newPrograms() programs {
	return programs{lastReports: map[reportKey]lastReport{}, running: map[reportKey]*program{}, evidence: map[version]time.Duration{}}
}

func (p *programs) allowLoss() {
	p.mayBeLost, p.generation = p.number, 0
	clear(p.lastReports)
	for _, one := range p.running {
		one.inexact = true
	}
}

// assignedVersion returns the uid and generation of the object as the device has it, or zeros.
func (d *device) assignedVersion(ref topics.ObjectRef) (uid, generation int) {
	assignments, _ := d.agent.Assignments()
	for _, a := range assignments {
		if a.Object != ref {
			continue
		}
		var manifest struct {
			Metadata struct {
				UID        string
				Generation int
			}
		}
		if err := json.Unmarshal(a.Manifest, &manifest); err != nil {
			d.w.failf("%s: %v", d.name, err)
		}
		uid, _ = strconv.Atoi(manifest.Metadata.UID)
		return uid, manifest.Metadata.Generation
	}
	return 0, 0
}

func (d *device) holds(key reportKey) bool {
	return slices.ContainsFunc(d.agent.Status().Reports, func(r uplink.ReportStatus) bool { return key == reportKey{r.Object, r.Source} })
}

func (d *device) pickKey() reportKey {
	return reportKey{pick(d.w, d.w.objects...).ref, pick(d.w, sources...)}
}

func (d *device) report() { d.reportOn(d.pickKey()) }

// countThroughAPowerCut has a program report counters that do not reach the disk, and count from zero after the cut.
func (d *device) countThroughAPowerCut(span time.Duration) {
	w, key := d.w, reportKey{d.w.objects[0].ref, pick(d.w, sources...)}
	count := func() {
		for i := 0; i < 4 && d.agent != nil; i++ {
			d.reportOn(key)
		}
	}
	count()
	w.after(span/2, func() {
		d.crash()
		d.reboot()
		d.program(key).counter = 0
	})
	w.after(span, func() {
		d.start()
		count()
	})
}

func (d *device) reportOn(key reportKey) {
	d.number++
	said := lastReport{number: d.number, heldSince: d.number}
	if before, ok := d.lastReports[key]; ok && d.holds(key) {
		said.heldSince = before.heldSince
	}
	uid, _ := d.assignedVersion(key.object)
	body := topics.ReportBody{
		Metrics:    map[string]float64{"number": float64(d.number), "uid": float64(uid)},
		TTLSeconds: pick(d.w, nil, nil, new(4.0), new(40.0)),
	}
	d.fillReport(key, &body)
	d.w.tracef("%s: report %d on %v, knowing uid %d: %s %v", d.name, d.number, key, uid, body.Status, body.Counters)
	said.status, said.uid, said.statusSince = fmt.Sprint(string(body.Status), body.TTLSeconds == nil), uid, d.number
	// A report made before the object arrived is bound to it on arrival, so a first uid is not a change.
	if before := d.lastReports[key]; before.status == said.status && (before.uid == uid || before.uid == 0) && said.heldSince < said.number {
		said.statusSince = before.statusSince
	}
	d.lastReports[key] = said
	d.checkRequest(d.agent.Report(key.object, key.source, func(topics.ReportBody) topics.ReportBody { return body }))
}

func (d *device) reportOften() {
	for range 6 {
		d.report()
	}
}

func (d *device) withdraw() {
	key := d.pickKey()
	d.w.tracef("%s: withdraws %v", d.name, key)
	d.lastReports[key] = lastReport{withdrawn: true}
	d.noteEvidence()
	p := d.program(key)
	p.lastReady, p.total, p.reported, p.withdrawals, p.everWithdrawn = readyReport{}, 0, 0, p.withdrawals+1, true
	d.checkRequest(d.agent.Withdraw(key.object, key.source))
}

func (d *device) checkRequest(err error) {
	if err != nil && (!errors.Is(err, uplink.ErrNotDurable) || !d.diskFailed) {
		d.w.failf("%s: a program was refused: %v", d.name, err)
	}
}

func (d *device) checkAssignments() {
	_, generation := d.assignedVersion(d.w.objects[0].ref)
	if !d.agent.Loaded() {
		return
	}
	if generation < d.generation {
		d.w.failf("%s: its steady assignment went back from generation %d to %d", d.name, d.generation, generation)
	}
	d.generation = generation
}
