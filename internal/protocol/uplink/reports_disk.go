package uplink

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/outvane/outvane/internal/protocol/tally"
	"github.com/outvane/outvane/topics"
)

// This file says when a report is stored, and when the bridge may hear of it.
//
// New numbers ask for no write, so after a crash the stored totals may be lower than those
// that the bridge has. To count on from them would hide counts, so a new tally begins,
// which the bridge adds to what it has. But totals that were stored offline are news to
// the bridge, and their tally must go on. So each stored report says which kind it is,
// and no totals higher than the stored ones are sent until it says MayLag.

const reportPrefix = "report/"

// sameStatus reports whether two reports differ in no more than their numbers.
func sameStatus(a, b *report) bool {
	status := func(r *report) topics.Report {
		s := r.Report
		if s.Metrics, s.Counters, s.Indicators = nil, nil, nil; s.Tally != nil {
			s.Tally = &topics.Tally{ID: s.Tally.ID}
		}
		return s
	}
	return a.BootID == b.BootID && a.Gone == b.Gone && a.NoGeneration == b.NoGeneration && reflect.DeepEqual(status(a), status(b))
}

// putReport stores a report with a new status.
func (u *Uplink) putReport(r report) {
	if u.disk.unread {
		u.reports.latest[r.Key()] = &r
		return
	}
	r.statusCommit = u.requestCommit()
	u.saveReport(r, u.expectsDelivery(r.Key()))
}

// putNumbers takes a report with the status of the old one.
func (u *Uplink) putNumbers(next, old *report) {
	next.MayLag, next.sendableTotals, next.statusCommit, next.commit, next.hasNewNumbers = old.MayLag, old.sendableTotals, old.statusCommit, old.commit, true
	u.reports.latest[next.Key()] = next
	if !u.disk.unread && u.isStored(next.commit) {
		u.makeSendable(next)
	}
}

// expectsDelivery reports whether the bridge is likely to hear at once of what is stored now.
func (u *Uplink) expectsDelivery(key string) bool {
	old := u.reports.latest[key]
	return u.live.answered || u.conn.out != nil && (old == nil || old.sendableTotals == nil)
}

// saveReport puts a copy of the report into the next commit.
func (u *Uplink) saveReport(r report, online bool) {
	r.MayLag, r.sendableTotals = r.Tally != nil && (online || r.totalsMayLag), nil
	if r.limitTotals(); r.sendableTotals != nil {
		u.reports.totalsLimited = true
	}
	r.commit, r.hasNewNumbers = u.disk.begun+1, false
	value, _ := json.Marshal(r) // it has been checked
	u.buffer.Put(reportPrefix+r.Key(), value)
	u.reports.latest[r.Key()], u.reports.uncommitted[r.Key()] = &r, &r
}

func (r *report) limitTotals() {
	if r.Tally != nil && !r.MayLag {
		r.sendableTotals = &tally.Reading{Tally: *r.Tally, Totals: r.Counters}
	}
}

// saveNumbers lets new numbers go with a commit that is made anyway.
func (u *Uplink) saveNumbers() {
	for key, r := range u.reports.latest {
		if r.hasNewNumbers && !u.disk.unread {
			u.saveReport(*r, u.live.answered || u.disk.urgent && u.expectsDelivery(key))
		}
	}
}

// liftTotalsLimit lets totals pass the stored ones, once a bridge answers.
func (u *Uplink) liftTotalsLimit() {
	if !u.live.answered || !u.reports.totalsLimited {
		return
	}
	u.reports.totalsLimited = false
	for _, r := range u.reports.latest {
		if r.sendableTotals != nil {
			u.saveReport(*r, true)
			u.requestCommit()
		}
	}
}

// saveAtStop lets the next run go on where this one stops.
func (u *Uplink) saveAtStop() {
	for _, r := range u.reports.latest {
		if u.isAwaited(r) {
			u.renew(r)
		}
		u.saveReport(*r, false)
	}
}

func (u *Uplink) removeReport(r report) {
	delete(u.reports.latest, r.Key())
	u.buffer.Delete(reportPrefix + r.Key())
	r.removed, r.commit = true, u.requestCommit()
	u.reports.uncommitted[r.Key()] = &r
}

// applyCommittedReports follows a commit.
func (u *Uplink) applyCommittedReports() {
	for _, key := range slices.Sorted(maps.Keys(u.reports.inCommit)) {
		r := u.reports.inCommit[key]
		if latest := u.reports.latest[key]; latest != nil && latest.commit == r.commit {
			r = latest // it may have newer numbers
		}
		u.makeSendable(r)
	}
	u.reports.inCommit = nil
}

// makeSendable lets a report, or its removal, be sent to the bridge.
func (u *Uplink) makeSendable(r *report) {
	if r.removed {
		delete(u.reports.sendable, r.Key())
		u.markUnsent(r.Report)
		return
	}
	old, now := u.reports.sendable[r.Key()], u.now()
	r.lapsed, u.reports.sendable[r.Key()] = u.hasLapsed(r), r
	u.watchExpiry(r, now)
	if old == nil || old.lapsed != r.lapsed || !reflect.DeepEqual(u.wireForm(old), u.wireForm(r)) {
		u.markUnsent(r.Report)
	}
}

// loadReports takes in the stored reports, and then what has arrived while they could not be read.
func (u *Uplink) loadReports(received []assignment) {
	meanwhile := u.latestReports()
	clear(u.reports.latest)
	for key, value := range u.buffer.All(reportPrefix) {
		r := &report{}
		if err := cmp.Or(json.Unmarshal(value, r), r.Validate()); err != nil {
			u.buffer.Delete(key)
			u.event(topics.Event{Type: topics.BufferLoss, Message: fmt.Sprintf("the stored %s is unreadable: %v", key, err)})
			continue
		}
		u.resumeTTL(r)
		r.totalsMayLag = r.MayLag
		r.limitTotals()
		u.reports.latest[r.Key()], u.reports.sendable[r.Key()] = r, r
		u.markOwed(r.Report)
	}
	u.reports.expiryDue, u.reports.totalsLimited = 0, true
	u.recoverTotals()
	u.loadFetches()
	for _, a := range received {
		u.bindReports(a)
	}
	for _, r := range meanwhile {
		if err := u.reportAgain(r); err != nil {
			u.event(topics.Event{Type: topics.BufferLoss, Message: fmt.Sprintf("the report %s does not fit beside the stored ones: %v", r.Key(), err)})
		}
		u.reports.incompleteUntil = u.requestCommit()
	}
}

// reportAgain does what a program asked for while the disk was unread.
func (u *Uplink) reportAgain(r *report) error {
	if r.Withdrawal != "" {
		if err := u.withdraw(r.Object, r.Source); err != nil || r.Gone {
			return err
		}
	}
	next := &report{Report: topics.Report{Object: r.Object, Source: r.Source, UID: r.UID}, Made: r.Made, BootID: r.BootID, MadeAt: r.MadeAt}
	body := r.ReportBody
	if r.NoGeneration {
		body.ObservedGeneration = NoGeneration
	}
	var counted *tally.Reading
	if r.Tally != nil {
		counted = &tally.Reading{Tally: *r.Tally, Totals: r.Counters}
	}
	return u.editReport(next, func(topics.ReportBody) topics.ReportBody { return body }, counted)
}

// reportsMayBeIncomplete is true until the stored reports have been read, and merged with those made meanwhile.
func (u *Uplink) reportsMayBeIncomplete() bool {
	return u.disk.unread || !u.isStored(u.reports.incompleteUntil)
}
