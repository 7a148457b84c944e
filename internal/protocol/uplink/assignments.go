package uplink

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

const assignmentPrefix = "assignment/"

// assignments are the objects that the device holds, by [topics.ObjectRef.String].
type assignments struct {
	// latest are as the bridge last sent them. committed are as the disk has them, which is what programs and the bridge are shown.
	latest, committed map[string]assignment
	// These are changes on their way from latest to committed. A zero assignment is a removal.
	uncommitted, inCommit map[string]assignment
	unread                bool
	listingPending        bool

	sorted    []topics.Assignment // of committed, less those that were overdue at shownAt; nil until someone asks
	shownAt   time.Time
	deadlines deadlines
	digest    topics.Digest // of latest
	// refused are the newest messages that could not be taken. The versions before them stay.
	refused []topics.Digest
	changed chan struct{} // nil until someone waits
}

const maxRefused = 64

func newAssignments() assignments {
	return assignments{
		latest: map[string]assignment{}, committed: map[string]assignment{}, uncommitted: map[string]assignment{}, unread: true,
		deadlines: deadlines{byKey: map[string]time.Time{}},
	}
}

// Get returns the assignment with this key, as programs see it.
func (all *assignments) Get(key string) (assignment, bool) {
	a, held := all.committed[key]
	return a, held
}

// Digest tells the bridge that the assignments are safe. So it matches nothing while some are
// unstored or unread. Nor is it zero then, which would say that the device holds none.
func (all *assignments) Digest() topics.Digest {
	if all.unread || len(all.uncommitted)+len(all.inCommit) > 0 {
		return all.digest + 1
	}
	return all.digest
}

func (all *assignments) put(a assignment) {
	key := a.Object.String()
	all.digest ^= all.latest[key].digest ^ a.digest
	all.latest[key] = a
}

func (all *assignments) refuse(digest topics.Digest) {
	if !slices.Contains(all.refused, digest) {
		all.refused = append(all.refused[max(0, len(all.refused)+1-maxRefused):], digest)
	}
}

func (all *assignments) takeChanges() {
	if len(all.uncommitted) > 0 {
		all.inCommit, all.uncommitted = all.uncommitted, map[string]assignment{}
	}
}

func (u *Uplink) applyCommittedAssignments() {
	all := &u.assignments
	if all.inCommit == nil {
		return
	}
	changed := map[string]assignment{}
	for key, a := range all.inCommit {
		all.deadlines.set(key, a.Deadline)
		if a.uid == "" {
			delete(all.committed, key)
		} else if a.digest != all.committed[key].digest {
			all.committed[key], changed[key] = a, a
		}
	}
	all.inCommit = nil
	if len(u.reports.waiting) > 0 {
		u.reports.expiryDue = 0 // a wait keeps a report fresh only while its object is assigned
	}
	all.wakePrograms(u.bridgeTime())
	// Programs have reported on what they could see meanwhile.
	for _, a := range sortedValues(changed) {
		if !u.disk.unread && a.uid == all.latest[a.Object.String()].uid {
			u.bindReports(a)
		}
	}
}

// shown returns what programs see.
func (all *assignments) shown() []topics.Assignment {
	if all.sorted == nil {
		for _, a := range sortedValues(all.committed) {
			if !a.overdue(all.shownAt) {
				all.sorted = append(all.sorted, a.Assignment)
			}
		}
	}
	return all.sorted
}

func (all *assignments) wakePrograms(now time.Time) {
	all.sorted, all.shownAt = nil, now
	all.deadlines.findAround(now)
	if all.changed != nil {
		close(all.changed)
		all.changed = nil
	}
}

type assignment struct {
	topics.Assignment
	uid        string
	generation int64
	digest     topics.Digest
}

func parseAssignment(payload []byte) (a assignment, err error) {
	if err := json.Unmarshal(payload, &a.Assignment); err != nil || a.Index != nil {
		return a, err
	}
	if a.Object == (topics.ObjectRef{}) {
		return a, errors.New("object: is missing")
	}
	if a.Removed {
		return a, nil
	}
	if a.uid, a.generation = identify(a.Manifest); a.uid == "" {
		return a, errors.New("manifest: is not an object with a uid")
	}
	a.digest = topics.DigestOf(payload)
	// Reports take on both, and must stay valid.
	return a, topics.Report{Object: a.Object, Source: topics.DefaultSource, UID: a.uid, ReportBody: topics.ReportBody{ObservedGeneration: a.generation}}.Validate()
}

// identify returns no uid for a manifest that cannot be parsed.
func identify(manifest []byte) (uid string, generation int64) {
	var object struct {
		Metadata struct {
			UID        string `json:"uid"`
			Generation int64  `json:"generation"`
		} `json:"metadata"`
	}
	if json.Unmarshal(manifest, &object) != nil {
		return "", 0
	}
	return object.Metadata.UID, object.Metadata.Generation
}

// loadAssignments adds the stored ones to those received while the disk was unread, which it returns.
func (u *Uplink) loadAssignments() (received []assignment) {
	all := &u.assignments
	received = sortedValues(all.latest)
	for key, payload := range u.buffer.All(assignmentPrefix) {
		a, err := parseAssignment(payload)
		if err != nil {
			u.buffer.Delete(key) // the digest brings it back
			continue
		}
		all.put(a)
		if _, held := all.committed[a.Object.String()]; !held {
			all.committed[a.Object.String()] = a
			all.deadlines.set(a.Object.String(), a.Deadline)
		}
	}
	all.unread = false
	all.wakePrograms(u.bridgeTime())
	return received
}

func (u *Uplink) receiveAssignment(payload []byte) (err error) {
	all := &u.assignments
	var a assignment
	if len(payload) > u.opts.MaxMessageBytes {
		err = errOversized
	} else {
		a, err = parseAssignment(payload)
	}
	switch {
	case err != nil:
		all.refuse(topics.DigestOf(payload))
	case a.Index != nil:
		unlisted := maps.Clone(all.latest)
		for _, key := range a.Index.Keys {
			delete(unlisted, key)
		}
		for _, key := range slices.Sorted(maps.Keys(unlisted)) {
			u.removeAssignment(key)
		}
	case a.Removed:
		u.removeAssignment(a.Object.String())
	case all.latest[a.Object.String()].digest != a.digest:
		all.put(a)
		u.buffer.Put(assignmentPrefix+a.Object.String(), payload)
		u.assignmentChanged(a.Object.String())
		if !u.disk.unread {
			u.bindReports(a)
		}
	}
	return err
}

func (u *Uplink) removeAssignment(key string) {
	u.buffer.Delete(assignmentPrefix + key) // a disk that is unread may hold it
	if a, held := u.assignments.latest[key]; held {
		delete(u.assignments.latest, key)
		u.assignments.digest ^= a.digest
		u.noteRemoval(a)
		u.assignmentChanged(key)
	}
}

func (u *Uplink) assignmentChanged(key string) {
	u.assignments.uncommitted[key] = u.assignments.latest[key]
	u.requestCommit()
}

// Assignments returns the assigned objects, sorted, and a channel that is closed when they next change.
// They are those on the disk, since a program must not act on what a power cut could take back.
// All callers share the slice, and none may change it. See [Uplink.Loaded] too.
func (u *Uplink) Assignments() ([]topics.Assignment, <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.assignments.changed == nil {
		u.assignments.changed = make(chan struct{})
	}
	return u.assignments.shown(), u.assignments.changed
}

// answerListing has the list sent once what has arrived is stored. An unread disk has no list to give.
func (u *Uplink) answerListing() {
	if all := &u.assignments; !all.unread && !all.listingPending {
		all.listingPending = true
		u.afterStateStored(func() {
			all.listingPending = false
			u.sendList()
		})
	}
}

// listAssignments returns the payload that tells the bridge what the device holds.
func (u *Uplink) listAssignments() []byte {
	list := topics.Assigned{Objects: map[topics.ObjectRef]topics.Digest{}, Refused: u.assignments.refused}
	for _, a := range u.assignments.committed {
		list.Objects[a.Object] = a.digest
	}
	payload, _ := topics.Encode(list) // it holds only text
	return payload
}
