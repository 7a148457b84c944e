package localapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/outvane/outvane/internal/input"
)

// envelopeBytes is the room for what surrounds a report and is discarded: a
// Kubernetes object's metadata and spec, or a Sedna worker's results.
const envelopeBytes = 1 << 20

// readBody reads at most limit bytes, whatever the content type says.
func readBody(w http.ResponseWriter, r *http.Request, limit int) ([]byte, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "body: is larger than %d bytes", limit)
	if r.ContentLength > int64(limit) {
		return nil, tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, invalid("body: %v", err)
	}
	return data, nil
}

// object is one level of a JSON object. Decoding into a struct would pass over
// duplicate keys and wrong letter case in silence.
type object struct {
	path   string // empty at the top, and otherwise ends with a dot
	fields map[string]json.RawMessage
}

func parseBody(data []byte) (object, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return object{}, invalid("body: is not UTF-8 text: convert it if it is UTF-16, Latin-1 or compressed")
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return object{}, invalid("body: is empty: send a JSON object")
	}
	var raw json.RawMessage
	if err := json.Unmarshal(data, &raw); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			if err := explainNonFinite(data, int(syntax.Offset)); err != nil {
				return object{}, err
			}
			return object{}, invalid("body: is not JSON at byte %d: %v", syntax.Offset, err)
		}
		return object{}, invalid("body: is not JSON: %v", err)
	}
	return parseObject("", raw)
}

// parseObject splits valid JSON, found at path, into its fields.
func parseObject(path string, raw json.RawMessage) (object, error) {
	o := object{fields: map[string]json.RawMessage{}}
	if path == "" {
		path = "body"
	} else {
		o.path = path + "."
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return o, invalid("%s: must be a JSON object", path)
	}
	for decoder.More() {
		token, _ := decoder.Token()
		key, _ := token.(string)
		if _, seen := o.fields[key]; seen {
			return o, invalid("%s: comes twice: keep one", o.name(key))
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return o, invalid("%s: %v", o.name(key), err)
		}
		o.fields[key] = value
	}
	return o, nil
}

// name returns a field's path, quoting a key that is not plain.
func (o object) name(key string) string {
	if quoted := fmt.Sprintf("%.80q", key); key == "" || quoted != `"`+key+`"` {
		return o.path + quoted
	}
	return o.path + key
}

func (o object) keys() []string { return slices.Sorted(maps.Keys(o.fields)) }

// has takes null for absent, as most languages write it.
func (o object) has(key string) bool { return o.fields[key] != nil && string(o.fields[key]) != "null" }

// allowOnly refuses every field but the known ones.
func (o object) allowOnly(known ...string) error {
	if err := o.checkCase(known...); err != nil {
		return err
	}
	for _, key := range o.keys() {
		if !slices.Contains(known, key) {
			return invalid("%s: is unknown: the fields are %s", o.name(key), strings.Join(known, ", "))
		}
	}
	return nil
}

// checkCase refuses a known field in the wrong letter case.
func (o object) checkCase(known ...string) error {
	for _, key := range o.keys() {
		for _, want := range known {
			if key != want && strings.EqualFold(key, want) {
				return invalid("%s: has the wrong letter case: write %s", o.name(key), want)
			}
		}
	}
	return nil
}

// get decodes a field, if it is there, and otherwise leaves into alone.
func get[T any](o object, key, want string, into *T) error {
	if o.has(key) && json.Unmarshal(o.fields[key], into) != nil {
		return invalid("%s: must be %s", o.name(key), want)
	}
	return nil
}

// integer is a whole number that may be written as 2.0 or 2e3, as by a program that holds it in a float.
type integer int64

func (n *integer) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*int64)(n))
	var f float64
	if err != nil && json.Unmarshal(data, &f) == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		*n, err = integer(f), nil
	}
	return err
}

// numbers decodes a field that maps names to numbers.
func (o object) numbers(key string, into *map[string]float64) error {
	if !o.has(key) {
		return nil
	}
	values, err := parseObject(o.name(key), o.fields[key])
	if err != nil {
		return err
	}
	*into = make(map[string]float64, len(values.fields))
	for _, name := range values.keys() {
		if (*into)[name], err = strconv.ParseFloat(string(values.fields[name]), 64); err != nil {
			return invalid("%s: must be a finite number, without quotes", values.name(name))
		}
	}
	return nil
}

// tree takes a field that is a free-form object, without its white space.
func (o object) tree(key string, maxDepth int, into *json.RawMessage) (err error) {
	if !o.has(key) {
		return nil
	}
	raw := o.fields[key]
	if raw[0] != '{' {
		return invalid("%s: must be a JSON object", o.name(key))
	}
	if 1+input.JSONDepth(raw) > maxDepth {
		return invalid("%s: nests the report deeper than the limit of %d", o.name(key), maxDepth)
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := uniqueKeys(decoder, func() string { return o.name(key) }); err != nil {
		return err
	}
	*into, err = marshal(raw)
	return err
}

// uniqueKeys refuses a duplicate key in the next value of valid JSON.
// It reads the value once, however deep it is. It builds a path only for an error.
func uniqueKeys(decoder *json.Decoder, path func() string) error {
	opening, _ := decoder.Token()
	if _, nests := opening.(json.Delim); !nests {
		return nil
	}
	index, key, seen := 0, "", map[string]bool{}
	inner := func() string {
		if opening == json.Delim('[') {
			return fmt.Sprintf("%s[%d]", path(), index)
		}
		return object{path: path() + "."}.name(key)
	}
	for ; decoder.More(); index++ {
		if opening == json.Delim('{') {
			token, _ := decoder.Token()
			if key, _ = token.(string); seen[key] {
				return invalid("%s: comes twice: keep one", inner())
			}
			seen[key] = true
		}
		if err := uniqueKeys(decoder, inner); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

// checkSize refuses a value whose JSON could not fit in a report, before any work is spent on it.
func checkSize(field string, raw json.RawMessage, limit int) error {
	if len(raw) <= limit {
		return nil
	}
	var compact bytes.Buffer
	if json.Compact(&compact, raw) == nil && compact.Len() <= limit {
		return nil
	}
	return refuse(http.StatusRequestEntityTooLarge, "%s: is larger than a report's limit of %d bytes", field, limit)
}
