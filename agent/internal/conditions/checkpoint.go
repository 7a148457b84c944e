package conditions

import (
	"maps"
	"slices"

	"github.com/outvane/outvane/topics"
)

// Checkpoint is what an evaluator needs to carry on after a restart. It is kept as JSON, and does not change while the conditions are steady.
type Checkpoint struct {
	BootID     string             `json:"bootId,omitempty"`
	Conditions []topics.Condition `json:"conditions,omitempty"`
	// Faults are keyed by condition type.
	Faults map[string][]fault `json:"faults,omitempty"`
	// NotReadyCheck is the check that Ready names while it is false.
	NotReadyCheck string `json:"notReadyCheck,omitempty"`
	// Writable are the mounts that have been writable.
	Writable []string `json:"writable,omitempty"`
}

// Checkpoint returns what the evaluator knows. Later calls of [Evaluator.Evaluate] do not change it.
func (e *Evaluator) Checkpoint() Checkpoint {
	c := Checkpoint{BootID: e.bootID, Faults: maps.Clone(e.faults), Writable: slices.Sorted(maps.Keys(e.writable)), NotReadyCheck: e.notReadyCheck}
	for _, name := range slices.Sorted(maps.Keys(e.last)) {
		c.Conditions = append(c.Conditions, e.last[name])
	}
	return c
}

// Matches reports whether a new checkpoint would say the same as c. It allocates nothing.
func (e *Evaluator) Matches(c Checkpoint) bool {
	isGone := func(mount string) bool {
		_, found := e.writable[mount]
		return !found
	}
	return c.BootID == e.bootID && c.NotReadyCheck == e.notReadyCheck && e.lastEquals(c.Conditions) &&
		maps.EqualFunc(c.Faults, e.faults, slices.Equal) && len(c.Writable) == len(e.writable) && !slices.ContainsFunc(c.Writable, isGone)
}
