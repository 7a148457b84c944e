package main

import (
	"fmt"
	"go/ast"
	"go/types"
	"log"
	"strings"
)

func readingsTable(readings []field) string {
	return "| Field | Series | Meaning |\n|---|---|---|\n" + readingRows("", readings)
}

func readingRows(path string, fields []field) (rows string) {
	for _, f := range fields {
		_, name := f.series()
		switch {
		case f.fields != nil && f.list:
			rows += readingRows(path+f.json+"[].", f.fields)
		case f.fields != nil:
			rows += readingRows(path+f.json+".", f.fields)
		case name != "":
			rows += fmt.Sprintf("| `%s` | `outvane_device_%s` | %s |\n", path+f.json, name, f.help)
		case f.tag.Get("label") != "":
			rows += fmt.Sprintf("| `%s` | The label `%s` | %s |\n", path+f.json, f.tag.Get("label"), f.help)
		default:
			rows += fmt.Sprintf("| `%s` | | %s |\n", path+f.json, f.help)
		}
	}
	return rows
}

// sourcesTable has a row for each init function, from its comment and its call of register.
func sourcesTable(dir string) string {
	table := "| Source | Read | Gives |\n|---|---|---|\n"
	for _, decl := range declarations(dir) {
		init, ok := decl.(*ast.FuncDecl)
		if !ok || init.Name.Name != "init" {
			continue
		}
		for node := range ast.Preorder(init.Body) {
			if call, ok := node.(*ast.CallExpr); ok && strings.HasPrefix(types.ExprString(call.Fun), "register[") {
				name, when := stringOf(call.Args[0]), period(types.ExprString(call.Args[1]))
				if init.Doc == nil {
					log.Fatalf("the source %q: say what it gives, and from where, in a comment above its init", name)
				}
				if strings.HasSuffix(types.ExprString(call.Fun), "Finder]") {
					when = "Each sample; looked for " + strings.ToLower(when)
				}
				table += fmt.Sprintf("| %s | %s | %s |\n", name, when, oneLine(init.Doc))
			}
		}
	}
	return table
}

func period(expr string) string {
	if expr == "eachSample" {
		return "Each sample"
	}
	return "Every " + strings.NewReplacer(" * time.Second", " s", " * time.Minute", " min", "time.Minute", "minute", "time.Hour", "hour").Replace(expr)
}

func conditionsTable(rules []rule) string {
	table := "| Condition | Reason | Turns true, by default, when | Clears when |\n|---|---|---|---|\n"
	for _, r := range rules {
		first := "`" + r.conditionType + "` "
		for _, reason := range r.reasons {
			table += fmt.Sprintf("| %s| `%s` | %s | %s |\n", first, reason.name, reason.trueWhen, reason.clearsWhen)
			first = ""
		}
	}
	return table
}
