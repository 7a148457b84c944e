package simulation

import (
	"encoding/json"
	"time"

	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// program is the truth about one source, kept apart from all that the agent knows.
type program struct {
	fetched   version
	lastReady readyReport
	// stopWaiting is set while it waits on its assignment.
	stopWaiting func()

	counter     float64 // falls when it restarts
	reported    float64 // the counter, as last reported
	total       float64 // since its last withdrawal
	everCounted float64
	// withdrawals counts the withdrawals that have yet to lower a total.
	withdrawals   int
	everWithdrawn bool
	// inexact is true once its device has lost data, so that its total need not match.
	inexact bool
}

type version struct {
	object          topics.ObjectRef
	uid, generation int
}

// readyReport is a program's last Ready report. Its boot is nil if there is none, and its uid is zero if the report came before the object.
type readyReport struct {
	version
	boot  *boot
	until time.Duration
	ttl   bool
}

func (d *device) program(key reportKey) *program {
	if d.running[key] == nil {
		d.running[key] = &program{}
	}
	return d.running[key]
}

// fillReport fills in a report's status and counters, and records the true values in the program.
func (d *device) fillReport(key reportKey, body *topics.ReportBody) {
	w, p := d.w, d.program(key)
	d.noteEvidence()
	if w.chance(0.7) {
		d.fetch(key)
	}
	if w.chance(0.8) {
		work := float64(w.rand.IntN(100))
		p.counter, p.everCounted = p.counter+work, p.everCounted+work
		if p.total += p.counter; p.counter >= p.reported {
			p.total -= p.reported
		}
		p.reported, body.Counters = p.counter, map[string]float64{Counter: p.counter}
	}
	p.lastReady = readyReport{}
	switch {
	case w.chance(0.1):
	case w.chance(0.1):
		body.Status = json.RawMessage(`{"phase":"Pending"}`)
	default:
		body.Status = json.RawMessage(`{"phase":"Ready"}`)
		p.lastReady = readyReport{version: p.fetched, boot: d.boot, until: w.now + uplink.ReportLifetime, ttl: body.TTLSeconds != nil}
		if p.lastReady.ttl {
			p.lastReady.until = w.now + time.Duration(*body.TTLSeconds)*time.Second
		}
		if p.fetched.uid == 0 {
			uid, _ := d.assignedVersion(key.object)
			p.lastReady.version = version{key.object, uid, 1}
		}
	}
	d.noteEvidence()
}

func (d *device) fetch(key reportKey) bool {
	assignments, _ := d.agent.Assignments()
	for _, a := range assignments {
		if a.Object == key.object {
			uid, generation := d.assignedVersion(key.object)
			d.program(key).fetched = version{key.object, uid, generation}
			d.agent.Fetched(key.source, a)
			return true
		}
	}
	return false
}

func (d *device) wait() {
	key := d.pickKey()
	if p := d.program(key); p.stopWaiting == nil && d.fetch(key) {
		d.w.tracef("%s: %v waits", d.name, key)
		p.stopWaiting = d.agent.Waiting(key.source, key.object)
	}
}

// crashProgram crashes a random program: it stops waiting, and its next report counts from zero.
func (d *device) crashProgram() {
	key := d.pickKey()
	d.w.tracef("%s: the program of %v crashes", d.name, key)
	p := d.program(key)
	d.endWait(p)
	p.counter = 0
}

func (d *device) endWait(p *program) {
	if p.stopWaiting != nil {
		d.noteEvidence()
		p.stopWaiting()
		p.stopWaiting = nil
	}
}

// noteEvidence records the objects for which a program's Ready holds now.
func (d *device) noteEvidence() {
	if d.agent == nil {
		return
	}
	for key, p := range d.running {
		c := &p.lastReady
		if c.boot == nil || c.boot != d.boot && !c.ttl {
			continue
		}
		if p.stopWaiting != nil && !c.ttl {
			c.until = d.w.now + uplink.ReportLifetime
		}
		if c.uid == 0 {
			c.uid, _ = d.assignedVersion(key.object)
		}
		if d.w.now <= c.until {
			if c.uid == 0 && d.writeTime > time.Second { // the agent may have an object that no program can see yet
				for _, o := range d.w.objects {
					if o.ref == key.object {
						d.evidence[version{o.ref, o.uid, 1}] = d.w.now
					}
				}
			}
			d.evidence[c.version] = d.w.now
			if p.inexact { // a device that has lost its record of a fetch treats the source as never having fetched
				uid, _ := d.assignedVersion(key.object)
				d.evidence[version{key.object, uid, 1}] = d.w.now
			}
		}
	}
}
