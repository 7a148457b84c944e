package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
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
