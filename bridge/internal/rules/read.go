package rules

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
	maxEntries   = 256 // of one list or map in one report, so that no device crowds out the others
	maxNameBytes = 253
	maxWarnings  = 10 // about unreadable reports, in one pass
)

// heard is an assigned device and those of its reports that could be read.
type heard[T any] struct {
	name    string
	reports []parsed[T]
}

// parsed is a report and what a rule made of it.
type parsed[T any] struct {
	Report
	value T
}

// readFresh parses the fresh reports. The result has every assigned device, in order.
func readFresh[T any](in Input, out *Outcome, parse func(Report) (T, error)) []heard[T] {
	return read(in, out, func(r Report) bool { return r.Fresh }, parse)
}

// readAll is readFresh for what outlasts a report's freshness.
func readAll[T any](in Input, out *Outcome, parse func(Report) (T, error)) []heard[T] {
	return read(in, out, func(Report) bool { return true }, parse)
}

func read[T any](in Input, out *Outcome, wanted func(Report) bool, parse func(Report) (T, error)) []heard[T] {
	devices := make([]heard[T], len(in.Devices))
	unreadable := 0
	for i, device := range in.Devices {
		devices[i].name = device.Name
		for _, report := range device.Reports {
			if !wanted(report) {
				continue
			}
			value, err := parse(report)
			if err == nil {
				devices[i].reports = append(devices[i].reports, parsed[T]{report, value})
			} else if unreadable++; unreadable <= maxWarnings {
				out.warn("UnreadableReport", "Left out the report of device %s, source %s: %v", device.Name, report.Source, err)
			}
		}
	}
	if unreadable > maxWarnings {
		out.warn("UnreadableReport", "Left out %d more unreadable reports", unreadable-maxWarnings)
	}
	return devices
}

// upToDate reports whether the device speaks, and only of this generation.
func (d heard[T]) upToDate(generation int64) bool {
	return len(d.reports) > 0 &&
		!slices.ContainsFunc(d.reports, func(r parsed[T]) bool { return r.ObservedGeneration != generation })
}

// anyStale reports whether some report has more to say than the bridge can now hear.
func anyStale(in Input) bool {
	return slices.ContainsFunc(in.Devices, func(d Device) bool {
		return slices.ContainsFunc(d.Reports, func(r Report) bool { return !r.Fresh })
	})
}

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
	if n > maxEntries {
		return fmt.Errorf("%s: found %d entries: use at most %d", field, n, maxEntries)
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

// parseCounters stands apart from the rest of a report: a total must not dip
// because the status beside it is unreadable.
func parseCounters(r Report) (map[string]float64, error) {
	return r.Counters, checkNames("counters", r.Counters)
}
