package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/scrape"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/version"
	"github.com/outvane/outvane/topics"
)

// EdgeConfig is the settings that one object in the cluster gives.
type EdgeConfig struct {
	Name     string          `json:"name"`
	Priority int32           `json:"priority,omitempty"`
	Settings json.RawMessage `json:"settings,omitempty"`
}

// ByPrecedence sorts the strongest first: the highest priority, and then the name that sorts last.
func ByPrecedence(a, b EdgeConfig) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(b.Name, a.Name))
}

// Pinned returns the keys of an EdgeConfig that a flag or a variable overrides.
func (l *Local) Pinned(edge EdgeConfig) (keys []string) {
	values, _ := object(edge.Settings) // [Local.With] says what is wrong
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if from := l.own.values[name].from; from == topics.FromFlag || from == topics.FromVariable {
			keys = append(keys, name)
		}
	}
	return keys
}

// A layer is an EdgeConfig whose keys are known and allowed.
type layer struct {
	name   string
	values map[string]json.RawMessage
}

func (l *Local) parse(edge EdgeConfig) (layer, error) {
	values, err := object(edge.Settings)
	if err != nil {
		return layer{}, fmt.Errorf("settings: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key, known := findKey(name)
		if !known {
			return layer{}, unknownKey(name)
		}
		if err := l.own.checkKey(key); err != nil {
			return layer{}, err
		}
	}
	return layer{edge.Name, values}, nil
}

func unknownKey(name string) error {
	return fmt.Errorf("%.80q is not a key that this agent, version %s, knows: upgrade the agent, or leave the key out", name, version.String())
}

// object parses a JSON object. As in the config file, a key whose value is null counts as absent.
func object(text json.RawMessage) (values map[string]json.RawMessage, err error) {
	if len(text) > 0 && json.Unmarshal(text, &values) != nil {
		return nil, errors.New("is not a map: write key: value")
	}
	maps.DeleteFunc(values, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return values, nil
}

func (y layer) setFlags(c *Settings, s *config.Set) error {
	for _, key := range Keys() {
		if text, given := y.values[key.Name()]; given && s.Lookup(key.Flag) != nil && !s.Given(key.Flag) {
			if err := s.SetYAML(key.Flag, text, topics.FromEdgeConfig); err != nil {
				return fmt.Errorf("%s: %w", key.Name(), err)
			}
			y.markOrigin(c, key.Name())
		}
	}
	return nil
}

func (y layer) markOrigin(c *Settings, key string) {
	c.values[key] = value{from: topics.FromEdgeConfig, config: y.name}
}

// setSections merges thresholds by key, and checks and targets by name, so that each EdgeConfig can add its own.
func (y layer) setSections(c *Settings) error {
	set, err := decodeFields("thresholds", y.values["thresholds"], &c.Thresholds)
	for _, name := range set {
		y.markOrigin(c, "thresholds."+name)
	}
	return cmp.Or(err,
		mergeByName(y, c, "checks", &c.Checks, func(check checks.Config) string { return check.Name }),
		mergeByName(y, c, "scrape", &c.Scrape, func(target scrape.Config) string { return target.Name }))
}

// A section is a part of the file that has keys of its own.
type section interface {
	conditions.Thresholds | checks.Config | scrape.Config
}

func mergeByName[T section](y layer, c *Settings, key string, all *[]T, nameOf func(T) string) error {
	var items []json.RawMessage
	if text := y.values[key]; text != nil && json.Unmarshal(text, &items) != nil {
		return fmt.Errorf("%s: is not a list", key)
	}
	for i, text := range items {
		var item T
		if _, err := decodeFields(fmt.Sprintf("%s[%d]", key, i), text, &item); err != nil {
			return err
		}
		name := nameOf(item)
		if c.values[key+"."+name].config == y.name {
			return fmt.Errorf("%s[%d].name: %.80q is used twice: give each its own name", key, i, name)
		}
		*all = append(slices.DeleteFunc(*all, func(old T) bool { return nameOf(old) == name }), item)
		y.markOrigin(c, key+"."+name)
	}
	return nil
}

// decodeFields sets the fields that a JSON object has, and returns their keys.
func decodeFields[T section](path string, text json.RawMessage, into *T) (keys []string, err error) {
	values, err := object(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	keys = slices.Sorted(maps.Keys(values))
	for _, key := range keys {
		if _, known := fields(*into)[key]; !known {
			return nil, unknownKey(path + "." + key)
		}
		if err := config.DecodeYAML(fmt.Appendf(nil, "%s: %s", key, values[key]), into); err != nil {
			return nil, fmt.Errorf("%s.%s: %w", path, key, err)
		}
	}
	return keys, nil
}

// fields returns a section's values by their keys.
func fields[T section](of T) map[string]reflect.Value {
	all := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(of).Fields() {
		all[field.Tag.Get("yaml")] = value
	}
	return all
}
