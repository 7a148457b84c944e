package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// normalizer rewrites the values in a YAML document that the decoder would not understand:
// 30d for a [time.Duration], and ~/ in a field with the tag `config:"path"`.
type normalizer struct {
	seen    map[visit]bool // an alias can lead back to its own anchor
	changed bool
	err     error
}

type visit struct {
	node *yaml.Node
	into reflect.Type
}

func (r *normalizer) walk(node *yaml.Node, into reflect.Type) {
	if r.seen[visit{node, into}] {
		return
	}
	r.seen[visit{node, into}] = true
	switch kind := into.Kind(); {
	case node.Kind == yaml.AliasNode:
		r.walk(node.Alias, into)
	case kind == reflect.Pointer:
		r.walk(node, into.Elem())
	case node.Kind == yaml.ScalarNode && into == reflect.TypeFor[time.Duration]():
		if d, err := ParseDuration(node.Value); err == nil && strings.ContainsAny(node.Value, "ywd") {
			node.Value, r.changed = d.String(), true
		}
	case node.Kind == yaml.MappingNode && (kind == reflect.Struct || kind == reflect.Map):
		for pair := range slices.Chunk(node.Content, 2) {
			r.entry(pair[0], pair[1], into)
		}
	case node.Kind == yaml.SequenceNode && kind == reflect.Slice:
		for _, item := range node.Content {
			r.walk(item, into.Elem())
		}
	case node.Kind != yaml.MappingNode: // the document, or a list of maps to merge
		for _, item := range node.Content {
			r.walk(item, into)
		}
	}
}

func (r *normalizer) entry(key, value *yaml.Node, into reflect.Type) {
	switch {
	case key.ShortTag() == "!!merge":
		r.walk(value, into)
	case into.Kind() == reflect.Map:
		r.walk(value, into.Elem())
	default:
		for field := range into.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			switch {
			case options == "inline" && field.Type.Kind() == reflect.Struct:
				r.entry(key, value, field.Type)
			case name != key.Value:
			case field.Tag.Get("config") == "path":
				r.path(value)
			default:
				r.walk(value, field.Type)
			}
		}
	}
}

// path expands a leading ~/. A list is a command line, so only its first item is expanded.
func (r *normalizer) path(node *yaml.Node) {
	if node = cmp.Or(node.Alias, node); node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		node = cmp.Or(node.Content[0].Alias, node.Content[0])
	}
	if !strings.HasPrefix(node.Value, "~/") {
		return
	}
	path, err := ExpandHome(node.Value)
	if err != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("line %d: %w", node.Line, err))
	}
	node.Value, r.changed = path, true
}
