package show

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Cell is one value of a [Listing]. The zero Cell is a value that is not known:
// a dash in a table, null in JSON, and empty in CSV.
type Cell struct {
	shown string // in a table
	field string // in CSV
	value any    // in JSON
}

// Shown sets the text that a table shows. JSON and CSV keep the value.
func (c Cell) Shown(text string) Cell {
	c.shown = text
	return c
}

// String is a cell of text, which may be untrusted. The empty string gives the zero Cell.
func String(text string) Cell {
	if text == "" {
		return Cell{}
	}
	return Cell{text, escapeFormula(text), text}
}

// Strings is a cell that JSON has as an array.
func Strings(texts []string) Cell {
	c := String(strings.Join(texts, ","))
	c.value = append([]string{}, texts...)
	return c
}

// Labels is a cell that JSON has as an object, and the other formats as a=b,c=d.
func Labels(labels map[string]string) Cell {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	c := Strings(pairs)
	if c.value = labels; labels == nil {
		c.value = struct{}{}
	}
	return c
}

// Bool is a cell of true or false.
func Bool(set bool) Cell { return Cell{strconv.FormatBool(set), strconv.FormatBool(set), set} }

// Int is a cell of a whole number.
func Int[N ~int | ~int32 | ~int64](n N) Cell {
	text := strconv.FormatInt(int64(n), 10)
	return Cell{text, text, int64(n)}
}

// Float is a cell of a number. NaN and the infinities are text, since JSON has no such numbers.
func Float(f float64) Cell {
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return String(text)
	}
	return Cell{text, text, f}
}

// Time is a cell of a time: RFC 3339 in UTC for JSON and CSV, and in t's own zone for a table. The zero time gives the zero Cell.
func Time(t time.Time) Cell {
	if t.IsZero() {
		return Cell{}
	}
	return String(t.UTC().Format(time.RFC3339Nano)).Shown(t.Format(time.DateTime))
}

// Seconds is a cell of a length of time, to the millisecond.
func Seconds(seconds float64) Cell {
	return Float(math.Round(seconds*1000) / 1000).Shown(Duration(seconds))
}
