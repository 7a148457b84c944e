// Package show turns values into short text that is safe to print on a terminal.
package show

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text escapes every character that could move the cursor, start a line or
// reorder text, as Go would: \n, \x1b, \u202e.
func Text(s string) string {
	return escape(s, func(character string) string {
		quoted := strconv.QuoteToASCII(character)
		return quoted[1 : len(quoted)-1]
	})
}

// Line is [Text] for prose, in which any run of white space means one space.
func Line(s string) string { return Text(strings.Join(strings.Fields(s), " ")) }

// JSON escapes the same characters as [Text] in compact JSON, without changing its meaning.
func JSON(compact string) string {
	return escape(compact, func(character string) (escaped string) {
		for _, unit := range utf16.Encode([]rune(character)) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func escape(s string, quote func(character string) string) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if !unicode.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(s[copied:i])
			out.WriteString(quote(s[i : i+size]))
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	return out.String() + s[copied:]
}

// Age gives a duration in its largest sensible unit, in at most four columns.
func Age(d time.Duration) string {
	const day, year = 24 * time.Hour, 365 * 24 * time.Hour
	switch {
	case d < 100*time.Second:
		return fmt.Sprintf("%ds", max(0, d/time.Second))
	case d < 100*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d < 2*year:
		return fmt.Sprintf("%dd", d/day)
	}
	return fmt.Sprintf("%dy", d/year)
}

// Duration gives seconds in their two largest units, as in 3h07m. They may be more than a [time.Duration] holds.
func Duration(seconds float64) string {
	switch s := int64(math.Round(seconds)); {
	case seconds == 0:
		return "0"
	case s == 0:
		return "<1s"
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

// Bytes gives a size in binary units, as in 3.7 GiB.
func Bytes(n int64) string {
	size, unit := float64(n), 0
	for ; math.Abs(size) >= 1024; size /= 1024 {
		unit++
	}
	if unit == 0 {
		return fmt.Sprintf("%d B", n)
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit-1])
}

// Count gives a number in at most five columns, as in 99999 or 123k.
func Count(n uint64) string {
	if n < 100_000 {
		return strconv.FormatUint(n, 10)
	}
	unit := 0
	for n /= 1000; n >= 10_000; n /= 1000 {
		unit++
	}
	return fmt.Sprintf("%d%c", n, "kMGTPE"[unit])
}

// Plural gives a count with its noun, which must form its plural with an s.
func Plural[N int | int32 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
