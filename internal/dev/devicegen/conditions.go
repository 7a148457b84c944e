package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"log"
	"slices"
	"strings"
)

// A rule is the part of a condition's declaration that is data.
type rule struct {
	conditionType string
	reasons       []reason
	needs         []string
}

type reason struct{ name, trueWhen, clearsWhen string }

func parseRules(dir string) (rules []rule) {
	values := map[string]ast.Expr{}
	for _, spec := range specs[*ast.ValueSpec](dir) {
		if len(spec.Values) == 1 {
			values[spec.Names[0].Name] = spec.Values[0]
		}
	}
	for _, name := range itemsOf(values["rules"]) {
		rules = append(rules, parseRule(cmp.Or(values[types.ExprString(name)], name)))
	}
	return rules
}

func parseRule(literal ast.Expr) (r rule) {
	for _, item := range itemsOf(literal) {
		pair, ok := item.(*ast.KeyValueExpr)
		if !ok {
			log.Fatalf("%s: name each field of a rule", types.ExprString(item))
		}
		switch types.ExprString(pair.Key) {
		case "conditionType":
			r.conditionType = stringOf(pair.Value)
		case "needs":
			for _, path := range itemsOf(pair.Value) {
				r.needs = append(r.needs, stringOf(path))
			}
		case "reasons":
			for _, row := range itemsOf(pair.Value) {
				cells := itemsOf(row)
				r.reasons = append(r.reasons, reason{stringOf(cells[0]), stringOf(cells[1]), stringOf(cells[2])})
			}
		}
	}
	if len(r.reasons) == 0 {
		log.Fatalf("the condition %s: declare its reasons", r.conditionType)
	}
	return r
}

func conditionConstants(rules []rule) string {
	code := "// The built-in condition types other than [Ready]. Each is healthy when false.\nconst (\n"
	for _, r := range rules {
		code += fmt.Sprintf("%s = %[1]q\n", r.conditionType)
	}
	return code + ")\n\n"
}

func conditionPattern(rules []rule) string {
	var names []string
	for _, r := range rules {
		names = append(names, r.conditionType)
	}
	return strings.Join(names, "|")
}

func conditionReadings(rules []rule, readings []field) string {
	code := "// builtin says, for each built-in condition, whether a sample has a reading to evaluate it by.\n" +
		"var builtin = map[string]func(*topics.Sample) bool{\ntopics.Ready: always,\n"
	for _, r := range rules {
		var tests []string
		for _, path := range r.needs {
			tests = append(tests, hasPath("s", path, readings))
		}
		test := "always"
		if len(tests) > 0 {
			test = "func(s *topics.Sample) bool {\nreturn " + strings.Join(tests, " ||\n") + "\n}"
		}
		code += fmt.Sprintf("topics.%s: %s,\n", r.conditionType, test)
	}
	return code + "}\n"
}

// hasPath returns the Go expression for whether there is a value at a path such as gpus.celsius.
func hasPath(owner, path string, fields []field) string {
	name, rest, nested := strings.Cut(path, ".")
	i := slices.IndexFunc(fields, func(f field) bool { return f.json == name })
	if i < 0 {
		log.Fatalf("a condition needs %q, which is no field of topics.Readings as JSON spells it", path)
	}
	switch f := fields[i]; {
	case !nested:
		return present(owner, f)
	case f.list:
		return fmt.Sprintf("slices.ContainsFunc(%s.%s, func(v topics.%s) bool { return %s })", owner, f.name, f.goType, hasPath("v", rest, f.fields))
	default:
		return present(owner, f) + " && " + hasPath(owner+"."+f.name, rest, f.fields)
	}
}
