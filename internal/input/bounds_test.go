package input

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestDepthIgnoresBracketsInText(t *testing.T) {
	for text, want := range map[string]int{`1`: 0, `{}`: 1, `{"a": [[1], {}]}`: 3, `{"[[\"[[": "\\", "b": []}`: 2} {
		if got := JSONDepth([]byte(text)); got != want {
			t.Errorf("Depth(%s) = %d, want %d", text, got, want)
		}
	}
}

func TestLine(t *testing.T) {
	for text, want := range map[string]string{"\n a\x1bb\x00": "a b", "abcdé": "abcd", "abcd efg": "abcd", "\xff": "\uFFFD"} {
		if got := Line(text, 5); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzClip(f *testing.F) {
	f.Add("\xff")
	f.Add(strings.Repeat("a", 601))
	f.Fuzz(func(t *testing.T, text string) {
		if clipped := Clip(text + strings.Repeat("é", len(text))); len(clipped) > MaxTextBytes || !utf8.ValidString(clipped) {
			t.Errorf("Clip gave %q", clipped)
		}
	})
}
