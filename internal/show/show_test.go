package show

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Text("Küche 温度 \"a\\b\""), "Küche 温度 \"a\\b\""},
		{Text("a\x1b[2Jb\r\nc\u009b\u202e\u2028\xff"), `a\x1b[2Jb\r\nc\u009b\u202e\u2028\xff`},
		{Line("two\n  lines\a"), `two lines\a`},
		{Age(-time.Hour), "0s"}, {Age(99 * time.Second), "99s"}, {Age(100 * time.Second), "1m"},
		{Age(47 * time.Hour), "47h"}, {Age(48 * time.Hour), "2d"}, {Age(math.MaxInt64), "292y"},
		{Bytes(1023), "1023 B"}, {Bytes(3 << 29), "1.5 GiB"}, {Bytes(math.MinInt64), "-8.0 EiB"},
		{Count(99_999), "99999"}, {Count(123_456), "123k"}, {Count(12_345_678), "12M"}, {Count(math.MaxUint64), "18E"},
		{Plural(1, "core"), "1 core"}, {Plural(0, "core"), "0 cores"},
		{Join(", ", "", "a", "", "b"), "a, b"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestSheetWrapsAndForgesNoLine(t *testing.T) {
	var sheet Sheet
	sheet.Add("Problems", "%s", "hot\nState: Ready")
	sheet.Add("Problems", "one two three four five six")
	sheet.AddList("Labels", "", "")
	want := []string{`Problems:     hot\nState: Ready`, "              one two three four", "                five six"}
	if got := sheet.Lines(36); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzEscapes(f *testing.F) {
	for _, seed := range []string{"plain", "\x1b]0;title\a", "\u009b2J\x7f", "\xc2", "\U000e0041\u202e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, safe := range []string{Text(text), Line(text), JSON(string(encoded))} {
			if !utf8.ValidString(safe) || strings.ContainsFunc(safe, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Errorf("%q is not safe to print", safe)
			}
		}
		var decoded string
		if err := json.Unmarshal([]byte(JSON(string(encoded))), &decoded); err != nil || utf8.ValidString(text) && decoded != text {
			t.Errorf("%q came back as %q: %v", text, decoded, err)
		}
	})
}
