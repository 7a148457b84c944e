package promises

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/outvane/outvane/topics"
)

func goNames(t *testing.T) (s surface) {
	for _, dir := range []string{"agent", "api/v1alpha1", "bridge", "hw", "store", "topics"} {
		scope := declarations(t, dir)
		for _, name := range scope.Names() {
			if object := scope.Lookup(name); object.Exported() {
				s.addObject(object.Pkg().Name()+"."+name, object)
			}
		}
	}
	return s
}

func (s *surface) addObject(name string, object types.Object) {
	switch object.(type) {
	case *types.Const: // a limit may be raised, but a word must stay
		if value, ok := text(object); ok {
			s.add(name, "const", spell(object.Type()), strconv.Quote(value))
		} else {
			s.add(name, "const", spell(object.Type()))
		}
	case *types.Var:
		s.add(name, "var", spell(object.Type()))
	case *types.Func:
		s.add(name, spell(object.Type()))
	case *types.TypeName:
		s.addType(name, object.Type())
	}
}

func (s *surface) addType(name string, typ types.Type) {
	switch under := typ.Underlying().(type) {
	case *types.Struct:
		s.add(name, "struct")
		for field := range under.Fields() {
			if field.Exported() {
				s.add(name+"."+field.Name(), "field", spell(field.Type()))
			}
		}
	case *types.Interface:
		// All on one line, since one more method would break those who implement it.
		line := []string{name, "interface"}
		for method := range under.Methods() {
			line = append(line, method.Name())
		}
		s.add(line...)
		for _, term := range terms(typ) {
			s.add(name, "admits", spell(term))
		}
	default:
		s.add(name, "type", spell(under))
	}
	for receiver, of := range map[string]types.Type{"method": typ, "pointer method": types.NewPointer(typ)} {
		for method := range types.NewMethodSet(of).Methods() {
			m := method.Obj()
			// Those of an embedded type from another module are that module's promise.
			if m.Exported() && strings.HasPrefix(m.Pkg().Path(), module) && (of == typ || types.NewMethodSet(typ).Lookup(m.Pkg(), m.Name()) == nil) {
				s.add(name+"."+m.Name(), receiver, spell(m.Type()))
			}
		}
	}
}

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

// spell writes a type without the names of parameters, on which no caller relies.
func spell(typ types.Type) string {
	f, ok := typ.(*types.Signature)
	if !ok {
		return types.TypeString(typ, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var each []string
		for v := range tuple.Variables() {
			each = append(each, spell(v.Type()))
		}
		return strings.Join(each, ", ")
	}
	head, dots := "func", ""
	for p := range f.TypeParams().TypeParams() {
		head += fmt.Sprintf("[%s %s]", p, spell(p.Constraint()))
	}
	if f.Variadic() {
		dots = "..."
	}
	return fmt.Sprintf("%s(%s%s) (%s)", head, list(f.Params()), dots, list(f.Results()))
}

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
	wire := declarations(t, "topics")
	for _, payload := range append(terms(wire.Lookup("Payload").Type()), wire.Lookup("WorkerStatus").Type()) {
		s.addFields(strings.TrimPrefix(spell(payload), "topics."), payload, "json")
	}
	s.addFields("GET /v1/status ", declarations(t, "internal/protocol/uplink").Lookup("Status").Type(), "json")
	api := declarations(t, "agent/internal/localapi")
	for route, reply := range replies {
		s.addFields(route+" ", api.Lookup(reply).Type(), "json")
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
