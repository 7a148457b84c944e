package show

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Sheet is a list of labelled facts. All that is added passes through [Text].
type Sheet struct {
	facts []fact
}

type fact struct{ label, text string }

// Add adds one line under a label. Lines that follow with the same label share it.
func (s *Sheet) Add(label, format string, args ...any) {
	s.facts = append(s.facts, fact{label, Text(fmt.Sprintf(format, args...))})
}

// AddList adds the parts that are not empty as one line, if there are any.
func (s *Sheet) AddList(label string, parts ...string) {
	if line := Join(", ", parts...); line != "" {
		s.Add(label, "%s", line)
	}
}

// LabelWidth is where the text of a [Sheet] starts.
const LabelWidth = 14

// Lines returns the sheet, wrapped at width unless that is zero.
func (s *Sheet) Lines(width int) (lines []string) {
	for i, f := range s.facts {
		label := f.label + ":"
		if i > 0 && s.facts[i-1].label == f.label {
			label = ""
		}
		indent := ""
		if width > 0 && ansi.StringWidth(f.text) > width-LabelWidth {
			f.text = ansi.Wrap(f.text, max(10, width-LabelWidth-2), "")
		}
		for part := range strings.SplitSeq(f.text, "\n") {
			lines = append(lines, fmt.Sprintf("%-*s%s%s", LabelWidth, label, indent, part))
			label, indent = "", "  "
		}
	}
	return lines
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) (joined string) {
	for _, part := range parts {
		if joined != "" && part != "" {
			joined += separator
		}
		joined += part
	}
	return joined
}
