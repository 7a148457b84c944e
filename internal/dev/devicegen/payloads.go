package main

import (
	"fmt"
	"go/ast"
	"go/types"
	"log"
	"reflect"
	"slices"
	"strings"
)

// payloads writes, for the work that is done at each sample, what encoding/json and reflect.DeepEqual
// would do. It handles the plain cases, and leaves each field of any other sort to those two.
type payloads struct {
	declared map[string]ast.Expr // the types of topics, by name
	// custom are those with a method that encoding/json would call.
	custom map[string]bool
	done   map[string]bool
	code   strings.Builder
}

func payloadFuncs() string {
	p := payloads{declared: map[string]ast.Expr{}, custom: map[string]bool{}, done: map[string]bool{}}
	for _, spec := range specs[*ast.TypeSpec]("topics") {
		p.declared[spec.Name.Name] = spec.Type
	}
	for _, decl := range declarations("topics") {
		if f, ok := decl.(*ast.FuncDecl); ok && f.Recv != nil && slices.Contains([]string{"MarshalJSON", "MarshalText", "IsZero"}, f.Name.Name) {
			p.custom[strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")] = true
		}
	}
	p.encodeFunc("Sample")
	p.encodeFunc("Ack")
	p.equalFunc("State")
	return "import (\n\"maps\"\n\"reflect\"\n\"slices\"\n)\n\n" + p.code.String()
}

// basic returns the predeclared type that underlies t, or nothing.
func (p *payloads) basic(t ast.Expr) string {
	name, ok := t.(*ast.Ident)
	switch {
	case !ok || name.Name == "any":
		return ""
	case p.declared[name.Name] == nil:
		return name.Name
	}
	return p.basic(p.declared[name.Name])
}

// fields returns nil unless t names a struct.
func (p *payloads) fields(t ast.Expr) []*ast.Field {
	if s, ok := p.declared[types.ExprString(t)].(*ast.StructType); ok {
		return s.Fields.List
	}
	return nil
}

// comparesByValue reports whether == does for t what reflect.DeepEqual does.
func (p *payloads) comparesByValue(t ast.Expr) bool {
	fields := p.fields(t)
	return p.basic(t) != "" || fields != nil && !slices.ContainsFunc(fields, func(f *ast.Field) bool { return !p.comparesByValue(f.Type) })
}

func nameOf(f *ast.Field) string {
	if len(f.Names) > 1 {
		log.Fatalf("topics: the field %s needs a line of its own", f.Names[0])
	} else if len(f.Names) == 0 {
		return types.ExprString(f.Type)
	}
	return f.Names[0].Name
}

func (p *payloads) declare(name string, code func() string) {
	if !p.done[name] {
		p.done[name] = true
		text := code() // it may declare others
		p.code.WriteString(text + "\n\n")
	}
}

func (p *payloads) encodeFunc(name string) {
	p.declare("encode"+name, func() string {
		return fmt.Sprintf("func (v *%s) encode(e *encoder) {\ne.open('{')\n%se.close('}')\n}", name, p.encodeFields(ast.NewIdent(name)))
	})
}

func (p *payloads) encodeFields(t ast.Expr) (code string) {
	for _, f := range p.fields(t) {
		if len(f.Names) == 0 {
			code += p.encodeFields(f.Type)
			continue
		}
		if f.Tag == nil {
			log.Fatalf("topics.%s.%s: each field needs a json tag", t, nameOf(f))
		}
		key, option, _ := strings.Cut(reflect.StructTag(stringOf(f.Tag)).Get("json"), ",")
		value := "v." + nameOf(f)
		condition := p.sentIf(value, f.Type, option)
		write := fmt.Sprintf("e.key(%q)\n%s", key, p.encodeValue(value, f.Type, condition != ""))
		if condition != "" {
			write = fmt.Sprintf("if %s {\n%s}\n", condition, write)
		}
		code += write
	}
	return code
}

// sentIf returns the expression for whether a field is written, or nothing if it always is.
func (p *payloads) sentIf(value string, t ast.Expr, option string) string {
	_, pointer := t.(*ast.StarExpr)
	switch basic := p.basic(t); {
	case option == "":
		return ""
	case pointer:
		return value + " != nil"
	case basic == "bool":
		return value
	case basic == "string":
		return value + ` != ""`
	case basic != "":
		return value + " != 0"
	case option == "omitempty":
		return "len(" + value + ") > 0"
	case p.comparesByValue(t) && !p.custom[types.ExprString(t)]:
		return fmt.Sprintf("%s != (%s{})", value, t)
	}
	return "!" + value + ".IsZero()"
}

var basicWriters = map[string]string{"bool": "bool", "string": "string", "int64": "int", "uint64": "uint", "float64": "float"}

func (p *payloads) encodeValue(value string, t ast.Expr, notNil bool) string {
	name, basic := types.ExprString(t), p.basic(t)
	pointer, _ := t.(*ast.StarExpr)
	list, _ := t.(*ast.ArrayType)
	switch {
	case name == "time.Time":
		return "e.time(" + value + ")\n"
	case name == "Digest":
		return "e.digest(" + value + ")\n"
	case p.custom[name] || name == "[]byte":
	case basicWriters[basic] != "":
		if name != basic {
			value = basic + "(" + value + ")"
		}
		return fmt.Sprintf("e.%s(%s)\n", basicWriters[basic], value)
	case p.fields(t) != nil:
		p.encodeFunc(name)
		return strings.TrimPrefix(value, "*") + ".encode(e)\n"
	case pointer != nil && notNil:
		return p.encodeValue("*"+value, pointer.X, false)
	case list != nil && notNil:
		return fmt.Sprintf("e.open('[')\nfor _, item := range %s {\ne.separate()\n%s}\ne.close(']')\n", value, p.encodeValue("item", list.Elt, false))
	}
	return "e.other(" + value + ")\n"
}

func (p *payloads) equalFunc(name string) {
	p.declare("equal"+name, func() string {
		var tests []string
		for _, f := range p.fields(ast.NewIdent(name)) {
			tests = append(tests, p.equalValue("a."+nameOf(f), "b."+nameOf(f), f.Type))
		}
		return fmt.Sprintf("func (a *%s) equal(b *%[1]s) bool {\nreturn %s\n}", name, strings.Join(tests, " &&\n"))
	})
}

func (p *payloads) equalValue(a, b string, t ast.Expr) string {
	format := "reflect.DeepEqual(%s, %s)"
	switch t := t.(type) {
	case *ast.StarExpr:
		format = "(%s == %s || reflect.DeepEqual(%[1]s, %[2]s))"
	case *ast.ArrayType:
		if format = "(len(%s)+len(%s) == 0 || reflect.DeepEqual(%[1]s, %[2]s))"; p.comparesByValue(t.Elt) {
			format = "slices.Equal(%s, %s)"
		}
	case *ast.MapType:
		if format = "(len(%s)+len(%s) == 0 || reflect.DeepEqual(%[1]s, %[2]s))"; p.comparesByValue(t.Value) {
			format = "maps.Equal(%s, %s)"
		}
	default:
		switch name := types.ExprString(t); {
		case name == "time.Time":
			format = "%s.Equal(%s)"
		case p.comparesByValue(t):
			format = "%s == %s"
		case p.fields(t) != nil:
			p.equalFunc(name)
			format = "%s.equal(&%s)"
		}
	}
	return fmt.Sprintf(format, a, b)
}
