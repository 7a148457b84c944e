package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The types of a [CustomField].
const (
	typeNumber  = "number"
	typeInteger = "integer"
	typeInt32   = "int32"
	typeBoolean = "boolean"
	typeString  = "string"
)

// mapping is a checked [CustomField].
type mapping struct {
	from          string
	section, name string // from, cut at its first dot
	to            []string
	combine       string
	valueType     string
}

type mappings []mapping

// scalar is one value. The mapping's type says which field holds it.
type scalar struct {
	number float64
	truth  bool
	text   string
}

// gathered is what all devices say for one mapping.
type gathered struct {
	values  []scalar
	devices int // that gave a value
	latest  scalar
	changed time.Time // of latest
}

func (m mapping) overlaps(other mapping) bool {
	n := min(len(m.to), len(other.to))
	return slices.Equal(m.to[:n], other.to[:n])
}

func (ms mappings) apply(object *unstructured.Unstructured, in Input) (out Outcome) {
	fresh := readFresh(in, &out, func(r Report) ([][]scalar, error) { return ms.parse(r, false) })
	lasting := readAll(in, &out, func(r Report) ([][]scalar, error) { return ms.parse(r, true) })
	for i, m := range ms {
		devices := fresh
		if m.lasts() {
			devices = lasting
		}
		if g := gather(devices, i); len(g.values) > 0 {
			set(object, m.result(g, len(devices), &out), m.to...)
		} else {
			m.clear(object)
		}
	}
	return out
}

func gather(devices []heard[[][]scalar], field int) (g gathered) {
	for _, device := range devices {
		before := len(g.values)
		for _, r := range device.reports {
			values := r.value[field]
			if len(values) > 0 && (len(g.values) == 0 || r.Changed.After(g.changed)) {
				g.latest, g.changed = values[0], r.Changed
			}
			g.values = append(g.values, values...)
		}
		if len(g.values) > before {
			g.devices++
		}
	}
	return g
}

func (m mapping) lasts() bool { return m.section == "counters" }

// parse returns the report's values for each mapping that lasts, or for each that does not.
func (ms mappings) parse(r Report, lasting bool) (values [][]scalar, err error) {
	values = make([][]scalar, len(ms))
	var status map[string]json.RawMessage
	if !lasting {
		err = decode("status", r.Status, &status)
	}
	for i := 0; i < len(ms) && err == nil; i++ {
		switch m := ms[i]; {
		case m.lasts() != lasting:
		case m.section == "status":
			values[i], err = m.parseStatus(status)
		case lasting:
			values[i] = lookUp(r.Counters, m.name)
		default:
			values[i] = lookUp(r.Metrics, m.name)
		}
	}
	return values, err
}

func lookUp(numbers map[string]float64, name string) []scalar {
	if n, ok := numbers[name]; ok {
		return []scalar{{number: n}}
	}
	return nil
}

func (m mapping) parseStatus(fields map[string]json.RawMessage) ([]scalar, error) {
	path := strings.Split(m.from, ".")
	raw := fields[path[1]]
	for depth := 2; depth < len(path); depth++ {
		var inner map[string]json.RawMessage
		if err := decode(strings.Join(path[:depth], "."), raw, &inner); err != nil {
			return nil, err
		}
		raw = inner[path[depth]]
	}
	var items []json.RawMessage
	if m.combine != "join" || json.Unmarshal(raw, &items) != nil {
		items = []json.RawMessage{raw}
	}
	var values []scalar
	for _, item := range items {
		if len(item) == 0 || string(item) == "null" {
			continue
		}
		value, err := m.parseScalar(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, checkLength(m.from, len(values))
}

func (m mapping) parseScalar(raw json.RawMessage) (s scalar, err error) {
	switch m.valueType {
	case typeBoolean:
		err = decode(m.from, raw, &s.truth)
	case typeString:
		if err = decode(m.from, raw, &s.text); len(s.text) > maxMessageBytes {
			err = fmt.Errorf("%s: found %d bytes: use at most %d", m.from, len(s.text), maxMessageBytes)
		}
	default:
		err = decode(m.from, raw, &s.number)
	}
	return s, err
}

func (m mapping) result(g gathered, assigned int, out *Outcome) any {
	switch m.combine {
	case "all":
		return g.devices == assigned && !slices.Contains(g.values, scalar{truth: false})
	case "any":
		return slices.Contains(g.values, scalar{truth: true})
	case "latest":
		return m.typed(g.latest)
	case "join":
		slices.SortFunc(g.values, func(a, b scalar) int {
			return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.text, b.text), cmp.Compare(strconv.FormatBool(a.truth), strconv.FormatBool(b.truth)))
		})
		list := make([]any, len(g.values))
		for i, value := range g.values {
			list[i] = m.typed(value)
		}
		return fit(out, strings.Join(m.to, "."), slices.Compact(list), maxListBytes/4)
	}
	numbers := make([]float64, len(g.values))
	for i, value := range g.values {
		numbers[i] = value.number
	}
	return m.typed(scalar{number: arithmetic[m.combine](numbers)})
}

// typed returns s as a value that a field of the mapping's type takes.
func (m mapping) typed(s scalar) any {
	switch m.valueType {
	case typeBoolean:
		return s.truth
	case typeString:
		return s.text
	case typeInt32:
		return int64(math.Round(within(s.number, math.MaxInt32)))
	case typeInteger:
		return int64(math.Round(within(s.number, 1<<53-1))) // past this, JSON readers lose digits
	}
	return s.number
}

func (ms mappings) clear(object *unstructured.Unstructured, _ []string) {
	for _, m := range ms {
		m.clear(object)
	}
}

// clear removes the field, and the objects round it that this leaves empty.
func (m mapping) clear(object *unstructured.Unstructured) {
	if get[any](object, m.to...) == nil {
		return
	}
	remove(object, m.to...)
	for depth := len(m.to) - 1; depth > 1 && len(get[map[string]any](object, m.to[:depth]...)) == 0; depth-- {
		remove(object, m.to[:depth]...)
	}
}
