package uplink

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/outvane/outvane/topics"
)

const assignmentPrefix = "assignment/"

// assignments are the objects that the device holds, by [topics.ObjectRef.String].
type assignments struct {
	held   map[string]assignment
	digest topics.Digest
	// refused are the newest messages that could not be taken. The versions before them stay.
	refused []topics.Digest
	changed chan struct{} // nil until someone waits
}

const maxRefused = 64

// Get returns the assignment with this key.
func (all *assignments) Get(key string) (assignment, bool) {
	a, held := all.held[key]
	return a, held
}

// Digest returns the digest of all that is held.
func (all *assignments) Digest() topics.Digest { return all.digest }

func (all *assignments) put(a assignment) {
	key := a.Object.String()
	all.digest ^= all.held[key].digest ^ a.digest
	all.held[key] = a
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
	var manifest struct {
		Metadata struct {
			UID        string `json:"uid"`
			Generation int64  `json:"generation"`
		} `json:"metadata"`
	}
	if json.Unmarshal(a.Manifest, &manifest) != nil || manifest.Metadata.UID == "" {
		return a, errors.New("manifest: is not an object with a uid")
	}
	a.uid, a.generation, a.digest = manifest.Metadata.UID, manifest.Metadata.Generation, topics.DigestOf(payload)
	// Reports take on both, and must stay valid.
	return a, topics.Report{Object: a.Object, Source: topics.DefaultSource, UID: a.uid, ReportBody: topics.ReportBody{ObservedGeneration: a.generation}}.Validate()
}

func (u *Uplink) loadAssignments() {
	u.assignments.held = map[string]assignment{}
	for key, payload := range u.store.All(assignmentPrefix) {
		if a, err := parseAssignment(payload); err == nil {
			u.assignments.put(a)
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
		if digest := topics.DigestOf(payload); !slices.Contains(all.refused, digest) {
			all.refused = append(all.refused[max(0, len(all.refused)+1-maxRefused):], digest)
		}
	case a.Index != nil:
		for _, key := range slices.Sorted(maps.Keys(all.held)) {
			if !slices.Contains(a.Index.Keys, key) {
				u.removeAssignment(key)
			}
		}
	case a.Removed:
		u.removeAssignment(a.Object.String())
	case all.held[a.Object.String()].digest != a.digest:
		all.put(a)
		u.store.Put(assignmentPrefix+a.Object.String(), payload)
		u.bindReports(a)
		u.assignmentsChanged()
	}
	return err
}

func (u *Uplink) removeAssignment(key string) {
	if a, held := u.assignments.held[key]; held {
		delete(u.assignments.held, key)
		u.assignments.digest ^= a.digest
		u.store.Delete(assignmentPrefix + key)
		u.assignmentsChanged()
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
	for _, key := range slices.Sorted(maps.Keys(u.assignments.held)) {
		sorted = append(sorted, u.assignments.held[key].Assignment)
	}
	u.assignments.changed = cmp.Or(u.assignments.changed, make(chan struct{}))
	return sorted, u.assignments.changed
}

// listAssignments tells the bridge what the device holds.
func (u *Uplink) listAssignments() {
	list := topics.Assigned{Objects: map[topics.ObjectRef]topics.Digest{}, Refused: u.assignments.refused}
	for _, a := range u.assignments.held {
		list.Objects[a.Object] = a.digest
	}
	payload, _ := topics.Encode(list) // it holds only text
	u.publish(u.message(topics.KindAssigned, payload))
}
