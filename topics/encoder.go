package topics

import (
	"cmp"
	"math"
	"strconv"
	"time"
)

// An encoder writes the same bytes as encoding/json, for the generated methods of the payloads that
// travel at each sample. A device runs this on cold caches, where reflection costs several times as much.
type encoder struct {
	line []byte
	err  error
}

func (e *encoder) open(bracket byte)  { e.line = append(e.line, bracket) }
func (e *encoder) close(bracket byte) { e.line = append(e.line, bracket) }

// separate goes before each member of an object or an array.
func (e *encoder) separate() {
	if last := e.line[len(e.line)-1]; last != '{' && last != '[' {
		e.line = append(e.line, ',')
	}
}

func (e *encoder) key(name string) {
	e.separate()
	e.quote(name)
	e.line = append(e.line, ':')
}

func (e *encoder) quote(text string) { e.line = append(append(append(e.line, '"'), text...), '"') }

func (e *encoder) string(text string) {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			e.other(text)
			return
		}
	}
	e.quote(text)
}

// Inlined at each field, the next three methods would make the generated methods three times as large, and so slower on cold caches.

//go:noinline
func (e *encoder) bool(b bool) { e.line = strconv.AppendBool(e.line, b) }

//go:noinline
func (e *encoder) int(n int64) { e.line = strconv.AppendInt(e.line, n, 10) }

//go:noinline
func (e *encoder) uint(n uint64) { e.line = strconv.AppendUint(e.line, n, 10) }

func (e *encoder) float(f float64) {
	switch size := math.Abs(f); {
	case size == 0 || size >= 1e-6 && size < 1e21:
		e.line = strconv.AppendFloat(e.line, f, 'f', -1, 64)
	default: // it has an exponent, or is not finite
		e.other(f)
	}
}

func (e *encoder) digest(d Digest) {
	e.line = append(strconv.AppendUint(append(e.line, '"'), uint64(d), 16), '"')
}

func (e *encoder) time(t time.Time) {
	if line, err := t.AppendText(append(e.line, '"')); err == nil {
		e.line = append(line, '"')
	} else {
		e.other(t)
	}
}

// other leaves a value, and the wording of any error, to encoding/json.
func (e *encoder) other(value any) {
	line, err := appendJSON(e.line, value)
	e.line, e.err = line, cmp.Or(e.err, err)
}
