package pages

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/show"
)

// absent stands for a value that is not known.
const absent = "–"

// text escapes the characters that could hide or reorder a device's text. Templ does the escaping for HTML.
func text(s string) string { return show.Line(s) }

// count formats an integer with thousands separators.
func count[N int | int64 | uint64](n N) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural[N int | int64 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

// number keeps about three digits, and stays short at any size.
func number(v float64) string {
	switch size := math.Abs(v); {
	case v == 0:
		return "0"
	case size >= 1e15 || size < 1e-4 || math.IsNaN(v):
		return strconv.FormatFloat(v, 'g', 3, 64)
	case size >= 1e5:
		power := int(math.Log10(size)) / 3
		return number(v/math.Pow10(3*power)) + string("kMGTP"[power-1])
	case size >= 100:
		return count(int64(math.Round(v)))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

var unitSuffixes = map[view.Unit]string{
	view.Percent: "%", view.PerSecond: "/s", view.BytesPerSecond: "/s", view.Seconds: " s",
	view.Celsius: " °C", view.Watts: " W", view.DBm: " dBm", view.Cores: " cores",
}

func isBytes(unit view.Unit) bool { return unit == view.Bytes || unit == view.BytesPerSecond }

func measure(v float64, unit view.Unit) string {
	if !isBytes(unit) {
		return number(v) + unitSuffixes[unit]
	}
	prefixes := []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	for ; math.Abs(v) >= 1024 && len(prefixes) > 1; v /= 1024 {
		prefixes = prefixes[1:]
	}
	return number(v) + " " + prefixes[0] + "B" + unitSuffixes[unit]
}

func optional[N int64 | float64](v *N, unit view.Unit) string {
	if v == nil {
		return absent
	}
	return measure(float64(*v), unit)
}

func backlog(records *uint64) string {
	if records == nil {
		return absent
	}
	return count(*records)
}

// wholeMeasure is [optional] rounded to a whole number, for a column that is read at a glance.
func wholeMeasure(v *float64, unit view.Unit) string {
	if v == nil {
		return absent
	}
	return measure(math.Round(*v), unit)
}

// size formats bytes. It returns "" for 0, which means unknown.
func size(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return measure(float64(bytes), view.Bytes)
}

// availability rounds down, so that only a period with no outage is 100%.
func availability(ratio *float64) string {
	switch {
	case ratio == nil:
		return "Unknown"
	case *ratio == 1:
		return "100%"
	}
	return fmt.Sprintf("%.2f%%", min(math.Floor(*ratio*1e4+1e-9), 9999)/100)
}

// share formats part/total as a percentage, for a length in an SVG.
func share(part, total float64) string {
	if !(total > 0) {
		return "0%"
	}
	return strconv.FormatFloat(math.Round(min(max(part/total, 0), 1)*1e4)/100, 'f', -1, 64) + "%"
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// relative is as in "3m ago" or "in 20 days".
func relative(t, now time.Time) string {
	switch ahead := t.Sub(now); {
	case ahead > 48*time.Hour:
		return "in " + plural(int(ahead.Hours()/24), "day")
	case ahead > time.Minute: // a device's clock may be a little ahead
		return "in " + show.Age(ahead)
	}
	return show.Age(now.Sub(t)) + " ago"
}

// joined joins the parts that are not empty.
func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), " · ")
}

func prefixed(prefix, value string) string {
	if value == "" {
		return ""
	}
	return prefix + value
}

func sortedKeys[K ~string, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func pairs(labels map[string]string) (list []string) {
	for _, key := range sortedKeys(labels) {
		list = append(list, key+"="+labels[key])
	}
	return list
}

// mostVariedFirst puts first the labels that tell devices apart best.
func mostVariedFirst(labels map[string]string, all []view.Label) []string {
	values := func(pair string) int {
		if i := slices.IndexFunc(all, func(l view.Label) bool { return strings.HasPrefix(pair, l.Key+"=") }); i >= 0 {
			return len(all[i].Values)
		}
		return 0
	}
	list := pairs(labels)
	slices.SortStableFunc(list, func(a, b string) int { return values(b) - values(a) })
	return list
}

// first returns at most n items, and how many it left out.
func first[T any](items []T, n int) ([]T, int) {
	n = min(n, len(items))
	return items[:n], len(items) - n
}

// clipped is [text] with a limit on its length, so that one device cannot fill a page's list.
func clipped(s string, maxRunes int) string {
	if runes := []rune(text(s)); len(runes) > maxRunes {
		return string(runes[:maxRunes-1]) + "…"
	}
	return text(s)
}
