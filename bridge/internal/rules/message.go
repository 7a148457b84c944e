package rules

import (
	"fmt"
	"strings"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

const (
	maxMessageBytes = topics.MaxTextBytes
	maxQuoteBytes   = kinds.MaxQuoteBytes
	maxNamesBytes   = 400 // of a list of devices within a message
)

func (o *Outcome) warn(reason, format string, args ...any) {
	o.Warnings = append(o.Warnings, Warning{Reason: reason, Message: clip(fmt.Sprintf(format, args...), maxMessageBytes)})
}

// clip makes s one printable line of at most limit bytes.
func clip(s string, limit int) string { return kinds.Clip(s, limit) }

// enumerate lists the first few names and counts the rest.
func enumerate(names []string) string {
	shown, size := 0, 0
	for shown < len(names) && (shown == 0 || size+len(names[shown]) <= maxNamesBytes) {
		size += len(names[shown]) + len(", ")
		shown++
	}
	list := strings.Join(names[:shown], ", ")
	if shown < len(names) {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return list
}

// quoting returns the name of a device with what it said, if it said anything.
func quoting(device, words string) string {
	if words = strings.TrimSpace(clip(words, maxQuoteBytes)); words == "" {
		return device
	}
	return device + " (" + words + ")"
}

// clause returns "; label: names", or nothing if there are no names.
func clause(label string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; " + label + ": " + enumerate(names)
}
