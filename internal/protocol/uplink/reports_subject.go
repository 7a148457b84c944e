package uplink

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// This file says which object and which generation a report is about.

// NoGeneration, as a report's ObservedGeneration, keeps the agent from filling one in.
const NoGeneration = -1

const (
	fetchPrefix = "fetched/"
	// fetchesPerReport bounds the notes on sources that have yet to report, and on removed Jobs.
	fetchesPerReport = 16
)

// fetch is the version of an object that a source last read.
type fetch struct {
	UID        string `json:"uid"`
	Generation int64  `json:"generation"`
	// Assumed is true if no read was seen, and this is what the source has reported on.
	Assumed bool `json:"assumed,omitempty"`
	// Order is higher for a later one.
	Order uint64 `json:"order,omitempty"`

	commit commitNumber
}

func (u *Uplink) loadFetches() {
	for key, value := range u.buffer.All(fetchPrefix) {
		var f fetch
		if json.Unmarshal(value, &f) == nil {
			u.reports.fetched[strings.TrimPrefix(key, fetchPrefix)] = f
		}
	}
	// The first release noted no reads.
	for _, r := range u.sortedReports() {
		if r.ObservedGeneration > 1 {
			u.assumeFetch(r)
		}
	}
}

// Fetched notes that a source is about to be handed these objects. The channel is closed once the note is stored.
func (u *Uplink) Fetched(source string, objects ...topics.Assignment) <-chan struct{} {
	u.mu.Lock()
	defer u.unlockAndWrite()
	var stored commitNumber
	for _, object := range objects {
		// The device may hold a newer one by now.
		a, _ := u.assignments.Get(object.Object.String())
		if !bytes.Equal(a.Manifest, object.Manifest) {
			a.uid, a.generation = identify(object.Manifest)
		}
		if key := reportKey(object.Object, source); a.uid != "" {
			u.noteFetch(key, fetch{UID: a.uid, Generation: a.generation})
			stored = max(stored, u.reports.fetched[key].commit)
		}
	}
	if !u.isStored(stored) {
		u.tickDisk()
	}
	return u.whenStored(stored)
}

func (u *Uplink) assumeFetch(r *report) {
	if _, known := u.reports.fetched[r.Key()]; !known && r.UID != "" {
		u.noteFetch(r.Key(), fetch{UID: r.UID, Generation: r.ObservedGeneration, Assumed: true})
	}
}

func (u *Uplink) noteFetch(key string, f fetch) {
	all := u.reports.fetched
	if f.Order, f.commit = all[key].Order, all[key].commit; f == all[key] {
		return
	}
	oldest, oldestOrder := "", uint64(0) // of those with no report
	for otherKey, other := range all {
		f.Order = max(f.Order, other.Order+1)
		if (oldest == "" || other.Order < oldestOrder || other.Order == oldestOrder && otherKey < oldest) && u.reports.latest[otherKey] == nil {
			oldest, oldestOrder = otherKey, other.Order
		}
	}
	if _, known := all[key]; !known && len(all) >= fetchesPerReport*u.opts.MaxReports && oldest != "" {
		delete(all, oldest)
		u.buffer.Delete(fetchPrefix + oldest)
	}
	value, _ := json.Marshal(f) // it holds nothing that could fail
	f.commit = u.requestCommit()
	all[key] = f
	u.buffer.Put(fetchPrefix+key, value)
}

// FetchedPredecessor reports whether what the source last read is an earlier object of this name.
func (u *Uplink) FetchedPredecessor(object topics.ObjectRef, source string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	a, assigned := u.assignments.Get(object.String())
	f, known := u.reports.fetched[reportKey(object, source)]
	return assigned && known && !f.Assumed && f.UID != a.uid
}

func isJob(object topics.ObjectRef) bool { return object.Kind == kinds.Job.Name() }

// subjectUID returns the uid of the object that a new report is about, if there has been one.
func (u *Uplink) subjectUID(r topics.Report, old *report) string {
	a, assigned := u.assignments.Get(r.Object.String())
	f, known := u.reports.fetched[r.Key()]
	switch {
	case !known && u.disk.unread:
		return "" // the disk may say what the source has read
	case known && !f.Assumed && isJob(r.Object):
		return f.UID // a program that is still at work on a deleted Job must not end its namesake
	case assigned:
		return a.uid
	case old != nil && old.UID != "":
		return old.UID
	}
	return cmp.Or(u.reports.fetched[removedKey(r.Object)].UID, f.UID)
}

// removedKey is that of a note with no source, which has the uid of the last Job of this name that the device held.
func removedKey(object topics.ObjectRef) string { return reportKey(object, "") }

// noteRemoval keeps a subject for a late failure, since a Job is taken from its devices once it has finished.
func (u *Uplink) noteRemoval(a assignment) {
	if isJob(a.Object) {
		u.noteFetch(removedKey(a.Object), fetch{UID: a.uid, Generation: a.generation})
	}
}

// generation returns the generation that a report is for, or zero for none.
func (u *Uplink) generation(r *report) int64 {
	f, known := u.reports.fetched[r.Key()]
	switch {
	case r.UID == "" || r.NoGeneration:
		return r.ObservedGeneration
	case !known:
		// Until an object changes, there is no other spec that a program could be running.
		return cmp.Or(r.ObservedGeneration, 1)
	case f.UID == r.UID:
		return cmp.Or(r.ObservedGeneration, f.Generation)
	case f.Assumed:
		return r.ObservedGeneration
	}
	return 0 // its numbers are the predecessor's
}

// bindReports ties waiting reports to a newly learned object, and drops those that cannot be about it.
func (u *Uplink) bindReports(a assignment) {
	for _, r := range u.reportsOn(a.Object) {
		switch {
		case r.UID == a.uid:
		case r.UID != "":
			u.assumeFetch(r)
			u.evict(*r)
		case isJob(r.Object), r.Status != nil && r.needsNoRenewal() && u.hasLapsed(r):
			u.opts.Log.Warn().Str("report", r.Key()).Msg("dropped a result that was reported before the object was assigned")
			u.dropBody(*r)
		default:
			bound := *r
			bound.UID = a.uid
			bound.ObservedGeneration = u.generation(&bound)
			u.putReport(bound)
		}
	}
}

// dropBody keeps a withdrawal that the bridge may not have heard.
func (u *Uplink) dropBody(r report) {
	if r.Withdrawal == "" {
		u.evict(r)
		return
	}
	r.ReportBody, r.Tally, r.Gone = topics.ReportBody{}, nil, true
	u.putReport(r)
}
