package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
)

// A field is one field of a struct in topics.
type field struct {
	name, json    string
	goType        string // without * or []
	pointer, list bool
	required      bool
	tag           reflect.StructTag
	help          string
	fields        []field // if goType is a struct
}

// series returns the field's kind of metric and its name without the prefix, or nothing.
func (f field) series() (kind, name string) {
	for _, kind := range []string{"gauge", "counter"} {
		if name, ok := f.tag.Lookup(kind); ok {
			return kind, name
		}
	}
	return "", ""
}

// key returns the field that names each item of a list.
func (f field) key() field {
	for _, inner := range f.fields {
		if inner.tag.Get("label") != "" {
			return inner
		}
	}
	log.Fatalf("topics.Readings.%s: give its items a field that names each, with a tag such as label:\"disk\"", f.name)
	return field{}
}

// declarations returns those of a package, without its tests and generated files.
func declarations(dir string) (all []ast.Decl) {
	paths, err := filepath.Glob(dir + "/*.go")
	must(err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") || filepath.Base(path) == "zz_generated.go" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		must(err)
		all = append(all, file.Decls...)
	}
	return all
}

// specs returns the top-level declarations of one sort, such as types.
func specs[S ast.Spec](dir string) (all []S) {
	for _, decl := range declarations(dir) {
		if group, ok := decl.(*ast.GenDecl); ok {
			for _, spec := range group.Specs {
				if spec, ok := spec.(S); ok {
					all = append(all, spec)
				}
			}
		}
	}
	return all
}

func parseStructs(dir string) map[string]*ast.StructType {
	structs := map[string]*ast.StructType{}
	for _, spec := range specs[*ast.TypeSpec](dir) {
		if s, ok := spec.Type.(*ast.StructType); ok {
			structs[spec.Name.Name] = s
		}
	}
	return structs
}

func fieldsOf(structs map[string]*ast.StructType, name string) (fields []field) {
	if structs[name] == nil {
		return nil
	}
	for _, declared := range structs[name].Fields.List {
		if len(declared.Names) != 1 || declared.Tag == nil {
			log.Fatalf("topics.%s: each field needs a line of its own, with a json tag", name)
		}
		f := field{name: declared.Names[0].Name, tag: reflect.StructTag(stringOf(declared.Tag)), help: oneLine(declared.Comment)}
		f.goType, f.pointer = strings.CutPrefix(types.ExprString(declared.Type), "*")
		f.goType, f.list = strings.CutPrefix(f.goType, "[]")
		var options string
		f.json, options, _ = strings.Cut(f.tag.Get("json"), ",")
		f.required, f.fields = options == "", fieldsOf(structs, f.goType)
		if name == "Readings" && (f.required || !f.pointer && !f.list && f.goType != "string") {
			log.Fatalf("topics.Readings.%s: make it a pointer with omitempty, so that a missing reading is absent and not zero", f.name)
		}
		if kind, _ := f.series(); kind != "" && f.help == "" {
			log.Fatalf("topics.%s.%s: say what it measures in a comment at the end of its line", name, f.name)
		}
		fields = append(fields, f)
	}
	return fields
}

func stringOf(expr ast.Expr) string {
	text, err := strconv.Unquote(types.ExprString(expr))
	if err != nil {
		log.Fatalf("%s: write a plain string here", types.ExprString(expr))
	}
	return text
}

func itemsOf(expr ast.Expr) []ast.Expr {
	literal, ok := expr.(*ast.CompositeLit)
	if !ok {
		log.Fatalf("%s: write the value out here", types.ExprString(expr))
	}
	return literal.Elts
}

func oneLine(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}
