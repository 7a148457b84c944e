package kinds

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/outvane/outvane/topics"
)

// The values of [topics.RuleInput.Type].
const (
	TypeNumber  = "number"
	TypeInteger = "integer"
	TypeInt32   = "int32"
	TypeBoolean = "boolean"
	TypeString  = "string"
)

// Scalar is one value of a custom rule's input, whose type says which field holds it.
type Scalar struct {
	Number float64
	Truth  bool
	Text   string
}

// ParseInputs returns the report's values for each input. An input of a form
// that a later bridge has added gets none.
func ParseInputs(inputs []topics.RuleInput, r topics.ReportBody) ([][]Scalar, error) {
	values := make([][]Scalar, len(inputs))
	var status map[string]json.RawMessage
	err := decode("status", r.Status, &status)
	for i := 0; i < len(inputs) && err == nil; i++ {
		switch section, name, _ := strings.Cut(inputs[i].From, "."); section {
		case "status":
			values[i], err = parseStatusInput(inputs[i], strings.Split(name, "."), status)
		case "counters":
			values[i] = lookUp(r.Counters, name)
		case "metrics":
			values[i] = lookUp(r.Metrics, name)
		}
	}
	return values, err
}

func lookUp(numbers map[string]float64, name string) []Scalar {
	if n, ok := numbers[name]; ok {
		return []Scalar{{Number: n}}
	}
	return nil
}

func parseStatusInput(in topics.RuleInput, path []string, status map[string]json.RawMessage) ([]Scalar, error) {
	raw := status[path[0]]
	for depth := 1; depth < len(path); depth++ {
		var inner map[string]json.RawMessage
		if err := decode("status."+strings.Join(path[:depth], "."), raw, &inner); err != nil {
			return nil, err
		}
		raw = inner[path[depth]]
	}
	var items []json.RawMessage
	if !in.List || json.Unmarshal(raw, &items) != nil {
		items = []json.RawMessage{raw}
	}
	var values []Scalar
	for _, item := range items {
		if len(item) == 0 || string(item) == "null" {
			continue
		}
		value, err := parseScalar(in, item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, checkLength(in.From, len(values))
}

func parseScalar(in topics.RuleInput, raw json.RawMessage) (s Scalar, err error) {
	switch in.Type {
	case TypeBoolean:
		err = decode(in.From, raw, &s.Truth)
	case TypeString:
		if err = decode(in.From, raw, &s.Text); len(s.Text) > topics.MaxTextBytes {
			err = fmt.Errorf("%s: found %d bytes: use at most %d", in.From, len(s.Text), topics.MaxTextBytes)
		}
	case TypeNumber, TypeInteger, TypeInt32:
		err = decode(in.From, raw, &s.Number)
	}
	return s, err
}
