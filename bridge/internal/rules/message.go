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
	o.Warnings = append(o.Warnings, Warning{Reason: reason, Message: kinds.Clip(fmt.Sprintf(format, args...), maxMessageBytes)})
}

// Enumerate lists the first few names and counts the rest.
func Enumerate(names []string) string { return enumerateOf(names, len(names)) }

// enumerateOf is Enumerate for a list of total names, of which only the first are given.
func enumerateOf(names []string, total int) string {
	shown, size := 0, 0
	for shown < len(names) && (shown == 0 || size+len(names[shown]) <= maxNamesBytes) {
		size += len(names[shown]) + len(", ")
		shown++
	}
	list := strings.Join(names[:shown], ", ")
	if shown < total {
		list += fmt.Sprintf(" and %d more", total-shown)
	}
	return list
}

// withDetail returns "name (detail)", or the name if there is no detail.
func withDetail(name, detail string) string {
	if detail = oneLine(detail); detail == "" {
		return name
	}
	return name + " (" + detail + ")"
}

// oneLine makes a device's text short and printable.
func oneLine(s string) string { return strings.TrimSpace(kinds.Clip(s, maxQuoteBytes)) }

// clause returns "; label: names", or nothing if there are no names.
func clause(label string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; " + label + ": " + Enumerate(names)
}
