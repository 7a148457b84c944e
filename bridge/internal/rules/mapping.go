package rules

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// mapping is a checked [CustomField].
type mapping struct {
	input   topics.RuleInput
	to      []string
	combine string
}

type mappings []mapping

type scalar = kinds.Scalar

// gathered is what all devices say for one mapping.
type gathered struct {
	values   []scalar
	devices  int  // how many gave a value
	complete bool // every device gave a value, lacks no report, and is sent the current object
	latest   scalar
	changed  time.Time // of latest
}

func (ms mappings) inputs() []topics.RuleInput {
	inputs := make([]topics.RuleInput, len(ms))
	for i, m := range ms {
		inputs[i] = m.input
	}
	return inputs
}

func (m mapping) overlaps(other mapping) bool {
	n := min(len(m.to), len(other.to))
	return slices.Equal(m.to[:n], other.to[:n])
}

func (ms mappings) apply(object *unstructured.Unstructured, in Input) (out Outcome) {
	inputs := ms.inputs()
	fresh := readFresh(in, &out, func(r topics.ReportBody) ([][]scalar, error) { return kinds.ParseInputs(inputs, r) })
	counters := readAll(in, &out, func(r Report) ([][]scalar, error) {
		return kinds.ParseInputs(inputs, topics.ReportBody{Counters: r.Counters})
	})
	out.Faults = listFaults(missingReports(fresh), in)
	allReported := out.Faults.Count() == 0
	for i, m := range ms {
		devices := fresh
		if strings.HasPrefix(m.input.From, "counters.") {
			devices = counters
		}
		g := gather(devices, i)
		g.complete = allReported && in.NotSent == nil && g.devices == len(devices)
		// The device whose report is missing may be the one that would say true.
		undecided := m.combine == "any" && !allReported && !slices.Contains(g.values, scalar{Truth: true})
		if len(g.values) == 0 || undecided {
			m.clear(object)
		} else {
			set(object, m.result(g, &out), m.to...)
		}
	}
	return out
}

func gather(devices []parsedDevice[[][]scalar], field int) (g gathered) {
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

func (m mapping) result(g gathered, out *Outcome) any {
	switch m.combine {
	case "all":
		return g.complete && !slices.Contains(g.values, scalar{Truth: false})
	case "any":
		return slices.Contains(g.values, scalar{Truth: true})
	case "latest":
		return m.typed(g.latest)
	case "join":
		slices.SortFunc(g.values, func(a, b scalar) int {
			return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Text, b.Text), cmp.Compare(strconv.FormatBool(a.Truth), strconv.FormatBool(b.Truth)))
		})
		list := make([]any, len(g.values))
		for i, value := range g.values {
			list[i] = m.typed(value)
		}
		return fit(out, strings.Join(m.to, "."), slices.Compact(list), maxListBytes/4)
	}
	numbers := make([]float64, len(g.values))
	for i, value := range g.values {
		numbers[i] = value.Number
	}
	return m.typed(scalar{Number: arithmetic[m.combine](numbers)})
}

// typed returns s as a value that a field of the mapping's type takes.
func (m mapping) typed(s scalar) any {
	switch m.input.Type {
	case kinds.TypeBoolean:
		return s.Truth
	case kinds.TypeString:
		return s.Text
	case kinds.TypeInt32:
		return int64(math.Round(clamp(s.Number, math.MaxInt32)))
	case kinds.TypeInteger:
		return int64(math.Round(clamp(s.Number, 1<<53-1))) // past this, JSON readers lose digits
	}
	return s.Number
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
