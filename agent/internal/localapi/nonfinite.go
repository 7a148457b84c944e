package localapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

// nonFinite yields the start and the end of each NaN, Infinity and -Infinity outside the strings of a body.
// Python's json module writes them, though JSON has none. So do printf and awk, as nan and inf.
func nonFinite(data []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		quoted := false
		for i := 0; i < len(data); i++ {
			switch c := data[i]; {
			case c == '"':
				quoted = !quoted
			case quoted && c == '\\':
				i++
			case !quoted && strings.IndexByte(afterValue, c) < 0:
				word := data[i:]
				if n := bytes.IndexAny(word, afterValue+`"`); n >= 0 {
					word = word[:n]
				}
				name := bytes.TrimLeft(word, "+-")
				named := bytes.EqualFold(name, []byte("nan")) || bytes.EqualFold(name, []byte("inf")) || bytes.EqualFold(name, []byte("infinity"))
				if named && !yield(i, i+len(word)) {
					return
				}
				i += len(word) - 1
			}
		}
	}
}

const afterValue = "{}[],: \t\r\n"

// nullForNonFinite replaces each such number with null, which counts as absent. It is for senders that would ignore an error.
func nullForNonFinite(data []byte) (clean []byte) {
	copied := 0
	for start, end := range nonFinite(data) {
		clean, copied = append(append(clean, data[copied:start]...), "null"...), end
	}
	if copied == 0 {
		return data
	}
	return append(clean, data[copied:]...)
}

// explainNonFinite returns an error that names the field, if such a number is what broke the syntax at offset.
func explainNonFinite(data []byte, offset int) error {
	for start, end := range nonFinite(data) {
		if start < offset && offset <= end {
			return invalid("%s: is %.12s, and JSON has only finite numbers: leave the value out while there is none (in Python, test it with math.isfinite)",
				cmp.Or(pathAtEnd(data[:start]), "body"), data[start:end])
		}
	}
	return nil
}

// pathAtEnd returns the path of the value that would follow the start of a JSON text.
func pathAtEnd(start []byte) (path string) {
	type level struct {
		isObject bool
		key      string
		tokens   int // keys and whole values
	}
	levels := []level{{}}
	decoder := json.NewDecoder(bytes.NewReader(start))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		switch token {
		case json.Delim('{'), json.Delim('['):
			levels = append(levels, level{isObject: token == json.Delim('{')})
			continue
		case json.Delim('}'), json.Delim(']'):
			levels = levels[:len(levels)-1]
		}
		last := &levels[len(levels)-1]
		if last.tokens++; last.tokens%2 == 1 {
			last.key, _ = token.(string)
		}
	}
	for _, l := range levels[1:min(len(levels), 9)] {
		if l.isObject {
			path += "." + object{}.name(l.key)
		} else {
			path += fmt.Sprintf("[%d]", l.tokens)
		}
	}
	return strings.TrimPrefix(path, ".")
}
