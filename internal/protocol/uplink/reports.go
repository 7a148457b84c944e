package uplink

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/tally"
	"github.com/outvane/outvane/topics"
)

const reportPrefix = "report/"

// reports are the latest word of each local program. The maps are by [topics.Report.Key].
type reports struct {
	held    map[string]*report
	fetched map[string]fetch
	waiting map[waiter]int
	outgoing
}

// report is also the stored form. Its ttl is the one that the program gave, and its counters are totals.
type report struct {
	topics.Report
	// Made is when the program last spoke. It is on the disk as of the last change or clean stop.
	Made   time.Time     `json:"made"`
	BootID string        `json:"bootId"`
	MadeAt time.Duration `json:"madeAtNanos"` // since that boot
	// Gone is true if only the withdrawal is left.
	Gone bool `json:"gone,omitempty"`
	// NoGeneration is true if the report said [NoGeneration].
	NoGeneration bool `json:"noGeneration,omitempty"`
	// Delivered is true once the report has ended and a bridge has had its last word.
	Delivered bool `json:"delivered,omitempty"`

	lapsed bool // as of the last tick
}

func reportKey(object topics.ObjectRef, source string) string {
	return topics.Report{Object: object, Source: source}.Key()
}

func (u *Uplink) loadReports() {
	u.reports = reports{map[string]*report{}, map[string]fetch{}, map[waiter]int{}, newOutgoing()}
	for key, value := range u.store.All(reportPrefix) {
		r := &report{}
		if err := cmp.Or(json.Unmarshal(value, r), r.Validate()); err != nil {
			u.store.Delete(key)
			u.event(topics.Event{Type: topics.BufferLoss, Message: fmt.Sprintf("the stored %s is unreadable: %v", key, err)})
			continue
		}
		u.resumeTTL(r)
		u.reports.held[r.Key()] = r
		u.markOwed(r.Report)
	}
	u.loadFetches()
}

// Report stores what edit makes of the source's previous report on the object.
// That comes without its counters, which carry on by themselves.
func (u *Uplink) Report(object topics.ObjectRef, source string, edit func(previous topics.ReportBody) topics.ReportBody) error {
	return u.durably(func() (bool, error) { return u.editReport(object, source, edit) })
}

func (u *Uplink) editReport(object topics.ObjectRef, source string, edit func(topics.ReportBody) topics.ReportBody) (changed bool, err error) {
	next := u.newReport(object, source)
	old := u.reports.held[next.Key()]
	next.UID = u.subject(next.Report, old)
	var previous topics.Report
	if old != nil {
		if next.Withdrawal = old.Withdrawal; old.UID == next.UID {
			previous = old.Report
		}
	}
	body := previous.ReportBody
	body.Counters = nil
	next.ReportBody = edit(body)
	if next.ObservedGeneration == NoGeneration {
		next.ObservedGeneration, next.NoGeneration = 0, true
	}
	next.ObservedGeneration = u.generation(next)
	if err := next.Validate(); err != nil {
		return false, err
	}
	if err := u.count(next, previous); err != nil {
		return false, err
	}
	payload, err := u.encodeWithinLimits(next.Report)
	if err != nil {
		return false, err
	}
	if old == nil {
		if err := u.makeRoom(); err != nil {
			return false, err
		}
	} else if before, _ := topics.Encode(old.Report); string(before) == string(payload) && old.BootID == next.BootID && !old.Gone {
		u.renew(old)
		return false, nil
	}
	u.putReport(next)
	return true, nil
}

func (u *Uplink) newReport(object topics.ObjectRef, source string) *report {
	return &report{Report: topics.Report{Object: object, Source: source}, Made: u.o.Clock.Now().UTC(), BootID: u.bootID(), MadeAt: u.now()}
}

// count turns the program's counters into totals, which go on from the previous report's.
func (u *Uplink) count(r *report, previous topics.Report) error {
	var reading tally.Reading
	switch {
	case previous.Tally != nil:
		reading = tally.Reading{Tally: *previous.Tally, Totals: previous.Counters}
	case len(previous.Counters)+len(r.Counters) == 0:
		return nil
	default:
		reading, _ = tally.Start(u.newID()).Add(previous.Counters)
	}
	reading, all := reading.Add(r.Counters)
	if !all {
		return fmt.Errorf("%w: counters: with its earlier ones, the source would have over %d: withdraw its report, or use another source", ErrTooMany, kinds.MaxEntries)
	}
	r.Counters, r.Tally = reading.Totals, &reading.Tally
	return nil
}

func (u *Uplink) encodeWithinLimits(r topics.Report) (payload []byte, err error) {
	body, err := topics.Encode(topics.Report{ReportBody: r.ReportBody})
	if err != nil {
		return nil, err
	}
	// The margin is for the generation, and for numbers that are spelled longer than the program did.
	if len(body) > u.o.MaxReportBytes+512 {
		return nil, fmt.Errorf("%w: the report takes %d bytes, and the limit is %d", ErrTooLarge, len(body), u.o.MaxReportBytes)
	}
	// This margin is for the topic, the uid and the ttl.
	if payload, err = topics.Encode(r); len(payload) > u.o.MaxMessageBytes-2<<10 {
		return nil, fmt.Errorf("%w: the report takes %d bytes, and the limit is %d", ErrTooLarge, len(payload), u.o.MaxMessageBytes-2<<10)
	}
	return payload, err
}

// Withdraw takes back a source's report, and with it its totals and its result.
func (u *Uplink) Withdraw(object topics.ObjectRef, source string) error {
	return u.durably(func() (bool, error) {
		gone := u.newReport(object, source)
		old := u.reports.held[gone.Key()]
		_, assigned := u.assignments.Get(object.String())
		switch {
		case old != nil && old.Gone, old == nil && !assigned:
			return false, nil
		case old != nil && !assigned && old.UID == "" && old.Withdrawal == "":
			u.removeReport(old.Report) // it never counted
			return true, nil
		case old == nil:
			// The bridge may have totals from before the device was wiped.
			if err := u.makeRoom(); err != nil {
				return false, err
			}
		}
		gone.Gone, gone.Withdrawal = true, u.newID()
		u.putReport(gone)
		return true, nil
	})
}

func (u *Uplink) putReport(r *report) {
	r.lapsed = u.hasLapsed(r)
	u.reports.held[r.Key()] = r
	u.saveReport(r)
	u.markUnsent(r.Report)
}

func (u *Uplink) saveReport(r *report) {
	value, _ := json.Marshal(r) // it has been checked
	u.store.Put(reportPrefix+r.Key(), value)
}

func (u *Uplink) removeReport(r topics.Report) {
	delete(u.reports.held, r.Key())
	u.store.Delete(reportPrefix + r.Key())
	u.markUnsent(r)
}

// isAssigned reports whether the device holds the very object that the report is about.
func (u *Uplink) isAssigned(r *report) bool {
	a, assigned := u.assignments.Get(r.Object.String())
	return assigned && a.uid == r.UID
}

// sortedReports leaves out the withdrawn.
func (u *Uplink) sortedReports() []*report {
	return slices.DeleteFunc(u.reportsAndWithdrawals(), func(r *report) bool { return r.Gone })
}

func (u *Uplink) reportsAndWithdrawals() (sorted []*report) {
	for _, key := range slices.Sorted(maps.Keys(u.reports.held)) {
		sorted = append(sorted, u.reports.held[key])
	}
	return sorted
}
