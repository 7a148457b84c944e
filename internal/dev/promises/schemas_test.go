package promises

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"
)

// schema is the part of JSON Schema that says which fields there are.
type schema struct {
	Type       any // a word, or a list of them
	Enum       []any
	Properties map[string]schema
	Items      *schema
	// AdditionalProperties is a schema or a boolean.
	AdditionalProperties json.RawMessage
}

func (s *surface) addSchema(t *testing.T, path string, node schema) {
	kinds, several := node.Type.([]any)
	if !several {
		kinds = []any{cmp.Or[any](node.Type, "any")}
	}
	for _, kind := range kinds {
		s.add(path, fmt.Sprint(kind))
	}
	for _, value := range node.Enum {
		s.add(path, "may be", fmt.Sprint(value))
	}
	for name, property := range node.Properties {
		s.addSchema(t, path+"."+name, property)
	}
	if node.Items != nil {
		s.addSchema(t, path+"[]", *node.Items)
	}
	if more := node.AdditionalProperties; len(more) > 0 && more[0] == '{' {
		s.addSchema(t, path+".*", decode[schema](t, more))
	}
}

func crdFields(t *testing.T) (s surface) {
	files, err := filepath.Glob("../../../configs/crds/*.yaml")
	must(t, err)
	for _, file := range files {
		var crd struct {
			Spec struct {
				Group, Scope string
				Names        struct {
					Kind, Plural           string
					ShortNames, Categories []string
				}
				Versions []struct {
					Name         string
					Served       bool
					Subresources map[string]any
					Schema       struct{ OpenAPIV3Schema schema }
				}
			}
		}
		must(t, yaml.Unmarshal(read(t, file), &crd))
		names := crd.Spec.Names
		s.add(names.Kind, "is", names.Plural+"."+crd.Spec.Group, crd.Spec.Scope)
		for _, name := range append(names.ShortNames, names.Categories...) {
			s.add(names.Kind, "answers to", name)
		}
		for _, version := range crd.Spec.Versions {
			if !version.Served {
				continue
			}
			for subresource := range version.Subresources {
				s.add(names.Kind, version.Name, "subresource", subresource)
			}
			s.addSchema(t, names.Kind+" "+version.Name+" ", version.Schema.OpenAPIV3Schema)
		}
	}
	return s
}

func helmValues(t *testing.T) (s surface) {
	const chart = "../../../configs/helm/outvane/"
	s.addSchema(t, "values", decode[schema](t, read(t, chart+"values.schema.json")))
	// The schema leaves some maps open, whose keys only the defaults name.
	var walk func(path string, values any)
	walk = func(path string, values any) {
		children, _ := values.(map[string]any)
		for key, child := range children {
			s.add(path + "." + key)
			walk(path+"."+key, child)
		}
	}
	var defaults any
	must(t, yaml.Unmarshal(read(t, chart+"values.yaml"), &defaults))
	walk("values", defaults)
	return s
}
