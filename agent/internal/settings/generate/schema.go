package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/topics"
)

// node is the part of OpenAPI that the settings need.
type node struct {
	Description   string           `yaml:"description,omitempty"`
	Type          string           `yaml:"type,omitempty"`
	IntOrString   bool             `yaml:"x-kubernetes-int-or-string,omitempty"`
	Enum          []string         `yaml:"enum,omitempty"`
	Pattern       string           `yaml:"pattern,omitempty"`
	MaxLength     int              `yaml:"maxLength,omitempty"`
	Minimum       *float64         `yaml:"minimum,omitempty"`
	Exclusive     bool             `yaml:"exclusiveMinimum,omitempty"`
	Maximum       *float64         `yaml:"maximum,omitempty"`
	MaxItems      int              `yaml:"maxItems,omitempty"`
	Items         *node            `yaml:"items,omitempty"`
	ListType      string           `yaml:"x-kubernetes-list-type,omitempty"`
	ListKeys      []string         `yaml:"x-kubernetes-list-map-keys,omitempty"`
	Required      []string         `yaml:"required,omitempty"`
	Properties    map[string]*node `yaml:"properties,omitempty"`
	MaxProperties int              `yaml:"maxProperties,omitempty"`
	Values        *node            `yaml:"additionalProperties,omitempty"`
	Rules         []rule           `yaml:"x-kubernetes-validations,omitempty"`
}

type rule struct {
	Rule    string `yaml:"rule"`
	Message string `yaml:"message"`
}

func settingsSchema() (*node, error) {
	all := &node{
		Type: "object", Properties: map[string]*node{},
		Description: "The agent's settings, by the keys of its config file. They override that file, and the device's flags and variables override them.",
	}
	flags := settings.Flags()
	for _, key := range settings.Keys() {
		if key.Remote == settings.Never {
			continue
		}
		n, err := sectionSchema(key.Flag)
		if f := flags.Lookup(key.Flag); f != nil {
			n, err = flagSchema(key.Flag, flags.Shape(key.Flag)), nil
			n.Description = sentence(f.Usage) + defaultOf(f.DefValue)
		}
		if err != nil {
			return nil, err
		}
		switch {
		case key.Remote == settings.IfAllowed:
			n.Description += fmt.Sprintf(" A device takes it only if its allowRemote has %s.", key.Name())
		case key.Why != "":
			n.Description += fmt.Sprintf(" If it %s, a device takes it only if its allowRemote has %s.", key.Why, key.Name())
		}
		if key.Apply == settings.Restart {
			n.Description += " A change restarts the agent."
		}
		all.Properties[key.Name()] = n
	}
	return all, nil
}

// sentence turns a flag's usage into a sentence, with keys in place of flags.
func sentence(usage string) string {
	usage = regexp.MustCompile(`--[a-z-]+`).ReplaceAllStringFunc(usage, func(flag string) string { return config.Key(flag[2:]) })
	usage = strings.ReplaceAll(usage, "`", "")
	return strings.ToUpper(usage[:1]) + usage[1:] + "."
}

func defaultOf(text string) string {
	if text == "" {
		return ""
	}
	return " The agent's default is " + text + "."
}

func flagSchema(flag string, shape config.Shape) *node {
	switch shape.Type {
	case config.Bool:
		return &node{Type: "boolean"}
	case config.Count:
		return number("integer", float64(shape.Least), float64(shape.Most))
	case config.Size:
		return size(shape.Least, shape.Most)
	case config.Period:
		return period(time.Duration(shape.Least), time.Duration(shape.Most))
	case config.List:
		return texts()
	case config.Pairs:
		if flag == "resources" {
			return &node{Type: "object", MaxProperties: settings.MaxResources, Values: number("integer", 0, 1<<53-1)}
		}
		return &node{Type: "object", MaxProperties: topics.MaxItems, Values: &node{Type: "string", MaxLength: 63}}
	default:
		n := text()
		n.Enum = shape.Choices
		return n
	}
}

func text() *node { return &node{Type: "string", MaxLength: topics.MaxTextBytes} }

func texts() *node {
	return &node{Type: "array", MaxItems: topics.MaxItems, Items: text(), ListType: "atomic"}
}

func number(typeName string, least, most float64) *node {
	return &node{Type: typeName, Minimum: &least, Maximum: &most}
}

// period takes Go's durations, which CEL can compare, and whole days.
func period(least, most time.Duration) *node {
	const day = 24 * time.Hour
	return &node{
		Type: "string", MaxLength: 32,
		Rules: []rule{{
			Rule: fmt.Sprintf("self.matches('^[0-9]{1,5}d$') ? int(self.replace('d', '')) >= %d && int(self.replace('d', '')) <= %d : "+
				"self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) >= duration('%v') && duration(self) <= duration('%v')",
				(least+day-1)/day, most/day, least, most),
			Message: fmt.Sprintf("use a duration from %s to %s with a unit, as in 10s or 5m", config.FormatDuration(least), config.FormatDuration(most)),
		}},
	}
}

func size(least, most int64) *node {
	const amount = "quantity(self.replace('B', '')).asApproximateFloat()"
	return &node{
		IntOrString: true, MaxLength: 32,
		Rules: []rule{{
			Rule: fmt.Sprintf("type(self) == int ? self >= %[1]d && self <= %[2]d : "+
				"self.matches('^[0-9]+([.][0-9]+)?(k|[MGT]|[KMGT]i)?B?$') && %[3]s >= %[1]d.0 && %[3]s <= %[2]d.0", least, most, amount),
			Message: fmt.Sprintf("use a size from %s to %s, as in 512Ki or 64Mi", config.FormatBytes(least), config.FormatBytes(most)),
		}},
	}
}
