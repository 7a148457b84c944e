package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

const (
	// MaxEntries bounds one list or map in one report, so that no device crowds out the others.
	MaxEntries = 256
	// MaxQuoteBytes bounds text from a device that is quoted in a status.
	MaxQuoteBytes = 200

	maxNameBytes = 253
)

// decode reads one field of a report, if it is there. It ignores unknown
// fields, so that a status copied whole from another cluster can be read.
func decode(field string, raw []byte, into any) error {
	if len(raw) == 0 {
		return nil
	}
	err := json.Unmarshal(raw, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field != "" {
			field += "." + mismatch.Field
		}
		return fmt.Errorf("%s: found %.40s: use %s", field, mismatch.Value, describe(mismatch.Type))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Int32:
		return "a whole number of 32 bits"
	case reflect.Float32, reflect.Float64:
		return fmt.Sprintf("a number that fits %d bits", t.Bits())
	default:
		return t.String()
	}
}

// checkCount says why n cannot count replicas or pods. Counts are read as
// floats because many languages write 2 as 2.0.
func checkCount(field string, n float64) error {
	if n < 0 || n > math.MaxInt32 || n != math.Trunc(n) {
		return fmt.Errorf("%s: found %v: use a whole number from 0 to %d", field, n, math.MaxInt32)
	}
	return nil
}

func checkLength(field string, n int) error {
	if n > MaxEntries {
		return fmt.Errorf("%s: found %d entries: use at most %d", field, n, MaxEntries)
	}
	return nil
}

func checkName(field, name string) error {
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, unprintable) {
		return fmt.Errorf("%s: found the name %.80q: use printable text of 1 to %d bytes", field, name, maxNameBytes)
	}
	return nil
}

func unprintable(r rune) bool { return r == unicode.ReplacementChar || !unicode.IsPrint(r) }

// checkNames says why the keys of values cannot name entries of a status.
func checkNames[V any](field string, values map[string]V) error {
	if err := checkLength(field, len(values)); err != nil {
		return err
	}
	// Sorted, so that the same report always gets the same warning.
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := checkName(field, name); err != nil {
			return err
		}
	}
	return nil
}

// Clip makes s one printable line of at most limit bytes.
func Clip(s string, limit int) string {
	if len(s) > limit {
		s = strings.ToValidUTF8(s[:limit-len("...")], "") + "..."
	}
	return strings.Map(func(r rune) rune {
		if unprintable(r) {
			return ' '
		}
		return r
	}, s)
}
