package conditions

import (
	"slices"
	"strconv"
	"strings"

	"github.com/outvane/outvane/topics"
)

// Migrate makes a checkpoint from the bare conditions that the first release stored. That release kept the rest of its state in their
// messages, so this is the one place that parses a condition's message.
func Migrate(conditions []topics.Condition, bootID string) Checkpoint {
	checkpoint := Checkpoint{BootID: bootID, Faults: map[string][]fault{}}
	for _, c := range conditions {
		subject, detail, _ := strings.Cut(c.Message, ": ")
		if c.Type == topics.ReadOnlyFilesystem {
			checkpoint.Writable = quotedAfter(c.Message, "watching")
			detail, _, _ = strings.Cut(detail, "; watching")
		}
		switch {
		case c.Type == topics.Ready && !c.Status:
			checkpoint.NotReadyCheck = subject
		case c.Status && !c.Check && slices.Contains(Builtin(), c.Type):
			f := fault{Subject: subject, Reason: c.Reason, Detail: detail, BootID: bootID}
			if c.Type == topics.ThermalPressure || c.Type == topics.DiskPressure {
				// The first release trusted sensors and listed mounts that this one leaves out. As after a boot,
				// such a fault is dropped unless its reading appears within a minute.
				f.BootID = "first release"
			}
			checkpoint.Faults[c.Type] = []fault{f}
		}
	}
	checkpoint.Conditions = conditions
	return checkpoint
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
