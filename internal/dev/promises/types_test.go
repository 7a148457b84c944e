package promises

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"strings"
	"testing"

	"github.com/outvane/outvane/topics"
)

// terms returns the types that a constraint admits.
func terms(constraint types.Type) (all []types.Type) {
	for embedded := range constraint.Underlying().(*types.Interface).EmbeddedTypes() {
		if union, ok := embedded.(*types.Union); ok {
			for term := range union.Terms() {
				all = append(all, term.Type())
			}
		}
	}
	return all
}

// spell writes a type with the short names of packages.
func spell(typ types.Type) string { return types.TypeString(typ, (*types.Package).Name) }

// addFields adds the path and shape of everything that a value of typ holds, as the tag json or yaml names it.
func (s *surface) addFields(path string, typ types.Type, tag string) {
	if word, ok := map[string]string{"time.Duration": "duration", "json.RawMessage": "any"}[spell(typ)]; ok {
		s.add(path, word)
		return
	}
	if types.NewMethodSet(typ).Lookup(nil, "MarshalText") != nil {
		s.add(path, "string")
		return
	}
	switch under := typ.Underlying().(type) {
	case *types.Pointer:
		s.addFields(path, under.Elem(), tag)
	case *types.Slice:
		s.addFields(path+"[]", under.Elem(), tag)
	case *types.Map:
		s.addFields(path+".*", under.Elem(), tag)
	case *types.Struct:
		for i := range under.NumFields() {
			field := under.Field(i)
			switch name, _, _ := strings.Cut(reflect.StructTag(under.Tag(i)).Get(tag), ","); {
			case name == "" && field.Embedded():
				s.addFields(path, field.Type(), tag)
			case name != "-" && field.Exported():
				s.addFields(path+"."+cmp.Or(name, field.Name()), field.Type(), tag)
			}
		}
	default:
		s.add(path, spell(under))
	}
}

func payloads(t *testing.T) (s surface) {
	for _, payload := range append(terms(typeOf(t, "topics", "Payload")), typeOf(t, "topics", "WorkerStatus")) {
		s.addFields(strings.TrimPrefix(spell(payload), "topics."), payload, "json")
	}
	s.addFields("GET /v1/status ", typeOf(t, "internal/protocol/uplink", "Status"), "json")
	s.addList(t)
	for route, reply := range replies {
		s.addFields(route+" ", typeOf(t, "agent/internal/localapi", reply), "json")
	}
	return s
}

func topicNames(t *testing.T) (s surface) {
	scope := declarations(t, "topics")
	for _, name := range scope.Names() {
		object := scope.Lookup(name)
		if value, ok := text(object); ok && spell(object.Type()) == "topics.Kind" {
			kind := topics.Kind(value)
			s.add(topics.Topic{Fleet: "FLEET", Device: "DEVICE", Kind: kind}.String(), fmt.Sprint("retained=", kind.Retained()))
		}
	}
	s.add(topics.Probe("FLEET"))
	return s
}
