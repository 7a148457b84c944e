package input

import (
	"strings"
	"time"
	"unicode"
)

// MaxTextBytes bounds each piece of free text.
const MaxTextBytes = 1024

// Clip makes text valid UTF-8 of at most [MaxTextBytes].
func Clip(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) > MaxTextBytes {
		return strings.ToValidUTF8(text[:MaxTextBytes-len("…")], "") + "…"
	}
	return text
}

// Line makes text one line of valid UTF-8, of at most limit bytes, that is safe in a terminal.
func Line(text string, limit int) string {
	text = strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text))
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

// JSONDepth returns how deeply valid JSON nests: 0 for a scalar, 1 for a flat object.
func JSONDepth(valid []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(valid); i++ {
		switch c := valid[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}

// PlausibleTime reports whether t could be a true time. Clocks that were never set start years earlier.
func PlausibleTime(t time.Time) bool { return t.Year() >= 2020 }
