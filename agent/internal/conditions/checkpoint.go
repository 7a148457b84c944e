package conditions

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/outvane/outvane/topics"
)

// Checkpoint is what a judge needs to carry on after a restart. It is kept as JSON, and is equal while all is steady.
type Checkpoint struct {
	BootID     string             `json:"bootId,omitempty"`
	Conditions []topics.Condition `json:"conditions,omitempty"`
	// Faults are keyed by condition type.
	Faults map[string][]fault `json:"faults,omitempty"`
	// Writable are the mounts that have been writable.
	Writable []string `json:"writable,omitempty"`
}

// Checkpoint returns what the judge knows. Later calls of [Evaluator.Evaluate] do not change it.
func (e *Evaluator) Checkpoint() Checkpoint {
	r := Checkpoint{BootID: e.bootID, Faults: maps.Clone(e.faults), Writable: slices.Sorted(maps.Keys(e.writable))}
	for _, name := range slices.Sorted(maps.Keys(e.last)) {
		r.Conditions = append(r.Conditions, e.last[name])
	}
	return r
}

// Migrate makes a record from the bare conditions that the first release kept, which had all else in their messages.
func Migrate(conditions []topics.Condition, bootID string) Checkpoint {
	r := Checkpoint{BootID: bootID, Conditions: conditions, Faults: map[string][]fault{}}
	for _, c := range conditions {
		if c.Status && slices.Contains(Builtin(), c.Type) && !c.Check {
			subject, detail, _ := strings.Cut(c.Message, ": ")
			r.Faults[c.Type] = []fault{{Subject: subject, Reason: c.Reason, Detail: detail, BootID: bootID}}
		}
		if c.Type == topics.ReadOnlyFilesystem {
			r.Writable = quotedAfter(c.Message, watching)
		}
	}
	return r
}

// quotedAfter returns the quoted words that follow a word, as far as they were not cut off.
func quotedAfter(text, word string) (words []string) {
	_, rest, _ := strings.Cut(text, word+` "`)
	rest = `"` + rest
	for {
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return words
		}
		unquoted, _ := strconv.Unquote(quoted)
		words, rest = append(words, unquoted), strings.TrimPrefix(rest[len(quoted):], " ")
	}
}
