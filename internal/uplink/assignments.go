package uplink

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/outvane/outvane/internal/ledger"
	"github.com/outvane/outvane/topics"
)

const assignmentPrefix = "assignment/"

// assignments are the objects that the device holds, by [topics.ObjectRef.String].
type assignments struct {
	ledger.Ledger[assignment]
	changed chan struct{} // nil until someone waits
}

type assignment struct {
	topics.Assignment
	uid        string
	generation int64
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
	var manifest struct {
		Metadata struct {
			UID        string `json:"uid"`
			Generation int64  `json:"generation"`
		} `json:"metadata"`
	}
	if json.Unmarshal(a.Manifest, &manifest) != nil || manifest.Metadata.UID == "" {
		return a, errors.New("manifest: is not an object with a uid")
	}
	a.uid, a.generation = manifest.Metadata.UID, manifest.Metadata.Generation
	// Reports take on both, and must stay valid.
	return a, topics.Report{Object: a.Object, Source: topics.DefaultSource, UID: a.uid, ReportBody: topics.ReportBody{ObservedGeneration: a.generation}}.Validate()
}

func (u *Uplink) loadAssignments() {
	for key, payload := range u.store.All(assignmentPrefix) {
		if a, err := parseAssignment(payload); err == nil {
			u.assignments.Put(a.Object.String(), a, payload)
		} else {
			u.store.Delete(key) // the digest brings it back
		}
	}
}

func (u *Uplink) receiveAssignment(payload []byte) (err error) {
	all := &u.assignments
	var a assignment
	if len(payload) > u.o.MaxMessageBytes {
		err = errOversized
	} else {
		a, err = parseAssignment(payload)
	}
	switch {
	case err != nil:
		all.Refuse(payload)
	case a.Index != nil:
		u.removeAssignments(all.BeginResend(*a.Index)...)
	case a.Removed:
		u.removeAssignments(a.Object.String())
	default:
		u.putAssignment(a, payload)
	}
	u.removeAssignments(all.Outdated()...)
	return err
}

func (u *Uplink) putAssignment(a assignment, payload []byte) {
	key := a.Object.String()
	u.assignments.Put(key, a, payload)
	if string(u.store.Get(assignmentPrefix+key)) != string(payload) {
		u.store.Put(assignmentPrefix+key, payload)
		u.bindReports(a)
		u.assignmentsChanged()
	}
}

func (u *Uplink) removeAssignments(keys ...string) {
	for _, key := range keys {
		if _, held := u.assignments.Get(key); held {
			u.assignments.Remove(key)
			u.store.Delete(assignmentPrefix + key)
			u.assignmentsChanged()
		}
	}
}

func (u *Uplink) assignmentsChanged() {
	u.disk.urgent = true
	if u.assignments.changed != nil {
		close(u.assignments.changed)
		u.assignments.changed = nil
	}
}

// Assignments returns the assigned objects, sorted, and a channel that is closed when they next change.
func (u *Uplink) Assignments() ([]topics.Assignment, <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.commitState() // a program must not act on what a power cut could take back
	var sorted []topics.Assignment
	for _, a := range u.assignments.All() {
		sorted = append(sorted, a.Assignment)
	}
	u.assignments.changed = cmp.Or(u.assignments.changed, make(chan struct{}))
	return sorted, u.assignments.changed
}

// listAssignments tells the bridge what the device holds.
func (u *Uplink) listAssignments() {
	list := topics.Assigned{Objects: map[topics.ObjectRef]topics.Digest{}}
	for _, a := range u.assignments.All() {
		list.Objects[a.Object] = topics.DigestOf(u.store.Get(assignmentPrefix + a.Object.String()))
	}
	payload, _ := topics.Encode(list) // it holds only text
	u.publish(u.message(topics.KindAssigned, payload))
}
