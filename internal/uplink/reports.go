package uplink

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

const reportPrefix = "report/"

// reports are the latest word of each local program, by [topics.Report.Key].
type reports struct {
	held map[string]*report
	outgoing
}

// report is also the stored form. Its ttl is the one that the program gave.
type report struct {
	topics.Report
	// Made is when the program last spoke. It is on the disk as of the last change.
	Made   time.Time     `json:"made"`
	BootID string        `json:"bootId"`
	MadeAt time.Duration `json:"madeAtNanos"` // since that boot
}

// remaining returns what is left of the report's ttl, or nil if it has none.
func (u *Uplink) remaining(r *report) *float64 {
	if r.TTLSeconds == nil {
		return nil
	}
	left := *r.TTLSeconds - (u.now() - r.MadeAt).Truncate(time.Millisecond).Seconds()
	return new(max(0, left))
}

func (u *Uplink) loadReports() {
	u.reports = reports{map[string]*report{}, newOutgoing()}
	for key, value := range u.store.All(reportPrefix) {
		r := &report{}
		if err := cmp.Or(json.Unmarshal(value, r), r.Validate()); err != nil {
			u.store.Delete(key)
			u.event(topics.Event{Type: topics.BufferLoss, Message: fmt.Sprintf("the stored %s is unreadable: %v", key, err)})
			continue
		}
		if r.BootID != u.bootID() && r.TTLSeconds != nil {
			// Only the wall clock spans a reboot. If it was never set or has gone backwards, the age is unknown.
			age := u.o.Clock.Now().Sub(r.Made)
			if ttl := time.Duration(*r.TTLSeconds * float64(time.Second)); age < 0 || age > ttl || !input.Plausible(r.Made) {
				age = ttl + time.Millisecond
			}
			r.BootID, r.MadeAt = u.bootID(), u.now()-age
		}
		u.reports.held[r.Key()] = r
		u.markOwed(r.Report)
	}
}

// Report stores what edit makes of the source's previous report on the object.
func (u *Uplink) Report(object topics.ObjectRef, source string, edit func(previous topics.ReportBody) topics.ReportBody) error {
	return u.durably(func() (bool, error) { return u.editReport(object, source, edit) })
}

func (u *Uplink) editReport(object topics.ObjectRef, source string, edit func(topics.ReportBody) topics.ReportBody) (changed bool, err error) {
	next := &report{Report: topics.Report{Object: object, Source: source}, Made: u.o.Clock.Now().UTC(), BootID: u.bootID(), MadeAt: u.now()}
	old := u.reports.held[next.Key()]
	if old != nil {
		// The uid stays after the object has gone, so a program that lingers cannot speak for a namesake.
		next.Report = old.Report
	}
	next.ReportBody = edit(next.ReportBody)
	if a, assigned := u.assignments.Get(object.String()); assigned {
		next.bind(a)
	}
	payload, err := u.check(next.Report)
	if err != nil {
		return false, err
	}
	if old == nil {
		if err := u.makeRoom(); err != nil {
			return false, err
		}
	} else if before, _ := topics.Encode(old.Report); string(before) == string(payload) {
		if next.TTLSeconds != nil { // the bridge must hear that it lives on, but the flash need not
			u.reports.held[next.Key()] = next
			u.markUnsent(next.Report)
		}
		return false, nil
	}
	u.putReport(next)
	return true, nil
}

func (u *Uplink) check(r topics.Report) (payload []byte, err error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	body, err := topics.Encode(topics.Report{ReportBody: r.ReportBody})
	if err != nil {
		return nil, err
	}
	// The margin is for the generation, and for numbers that are spelled longer than the program did.
	if limit := min(u.o.MaxReportBytes+512, u.o.MaxMessageBytes-2<<10); len(body) > limit {
		return nil, fmt.Errorf("%w: the report takes %d bytes, and the limit is %d", ErrTooLarge, len(body), min(limit, u.o.MaxReportBytes))
	}
	return topics.Encode(r)
}

func (r *report) bind(a assignment) {
	r.UID, r.ObservedGeneration = a.uid, cmp.Or(r.ObservedGeneration, a.generation)
}

// bindReports ties waiting reports to a newly learned object, and drops those on its predecessor.
func (u *Uplink) bindReports(a assignment) {
	for _, r := range u.sortedReports() {
		switch {
		case r.Object != a.Object || r.UID == a.uid:
		case r.UID == "":
			r.bind(a)
			u.putReport(r)
		default:
			u.removeReport(r)
		}
	}
}

// makeRoom evicts a report whose object has been taken away, if the device is at its limit.
func (u *Uplink) makeRoom() error {
	if len(u.reports.held) < u.o.MaxReports {
		return nil
	}
	for _, r := range u.sortedReports() {
		if r.UID != "" && !u.isAssigned(r) {
			u.o.Log.Info().Str("report", r.Key()).Msg("made room by removing a report on an object that is no longer assigned")
			u.removeReport(r)
			return nil
		}
	}
	return fmt.Errorf("%w: the device holds %d reports: delete one, or raise --max-reports", ErrTooMany, len(u.reports.held))
}

// Withdraw removes a report, if there is one.
func (u *Uplink) Withdraw(object topics.ObjectRef, source string) error {
	return u.durably(func() (bool, error) {
		r := u.reports.held[topics.Report{Object: object, Source: source}.Key()]
		if r != nil {
			u.removeReport(r)
		}
		return r != nil, nil
	})
}

func (u *Uplink) putReport(r *report) {
	value, _ := json.Marshal(r) // it has been checked
	u.reports.held[r.Key()] = r
	u.store.Put(reportPrefix+r.Key(), value)
	u.markUnsent(r.Report)
}

func (u *Uplink) removeReport(r *report) {
	delete(u.reports.held, r.Key())
	u.store.Delete(reportPrefix + r.Key())
	u.markUnsent(r.Report)
}

func (u *Uplink) isAssigned(r *report) bool {
	_, assigned := u.assignments.Get(r.Object.String())
	return assigned
}

func (u *Uplink) sortedReports() (sorted []*report) {
	for _, key := range slices.Sorted(maps.Keys(u.reports.held)) {
		sorted = append(sorted, u.reports.held[key])
	}
	return sorted
}
