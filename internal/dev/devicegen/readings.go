package main

import (
	"fmt"
	"strings"
)

func longestList(readings []field) string {
	var lengths []string
	for _, f := range readings {
		if f.list {
			lengths = append(lengths, "len(r."+f.name+")")
		}
	}
	return fmt.Sprintf("func (r *Readings) longestList() int {\nreturn max(%s)\n}\n", strings.Join(lengths, ", "))
}

func mergeFunc(goType string, fields []field) string {
	code := fmt.Sprintf("func merge%s(into, from *topics.%[1]s) {\n", goType)
	for _, f := range fields {
		value := "from." + f.name
		if f.list {
			value = fmt.Sprintf("join(into.%s, from.%[1]s)", f.name)
		}
		code += fmt.Sprintf("if %s {\ninto.%s = %s\n}\n", present("from", f), f.name, value)
	}
	return code + "}\n\n"
}

// present returns the Go expression for whether a field has a value.
func present(owner string, f field) string {
	switch value := owner + "." + f.name; {
	case f.pointer:
		return value + " != nil"
	case f.list:
		return "len(" + value + ") > 0"
	case f.goType == "string":
		return value + ` != ""`
	case f.goType == "bool":
		return value
	default:
		return value + " != 0"
	}
}

func sortLists(readings []field) string {
	code := "func sortLists(r *topics.Readings) {\n"
	for _, f := range readings {
		if f.list {
			code += fmt.Sprintf("r.%s = sorted(r.%[1]s, func(v topics.%s) string { return v.%s })\n", f.name, f.goType, f.key().name)
		}
	}
	return code + "}\n"
}

func seriesSections(readings []field) string {
	var code, single string
	for _, f := range readings {
		switch item := "topics." + f.goType; {
		case f.list:
			code += fmt.Sprintf("each(list(func(s *topics.Sample) []%s { return s.%s }, func(v %[1]s) string { return v.%[3]s }), []string{%[4]q},\n%[5]s),\n",
				item, f.name, f.key().name, f.key().tag.Get("label"), columns(item, "v", "", f.fields))
		case f.fields != nil:
			code += fmt.Sprintf("each(part(func(s *topics.Sample) *%s { return s.%s }), nil,\n%s),\n", item, f.name, columns("*"+item, "v", "", f.fields))
		default:
			single += columns("*topics.Sample", "v", "", []field{f})
		}
	}
	return fmt.Sprintf("var hardware = []section{\neach(wholeSample, nil,\n%s),\n%s}\n\n", single, code)
}

// columns declares the series of fields, which lie at path in an item once guard has passed.
func columns(item, path, guard string, fields []field) (code string) {
	for _, f := range fields {
		at, guard := path+"."+f.name, guard
		if f.pointer {
			guard += fmt.Sprintf("if %s == nil {\nreturn reading{}\n}\n", at)
		}
		kind, name := f.series()
		if kind == "" {
			code += columns(item, at, guard, f.fields)
			continue
		}
		convert, help := "is", f.help
		if f.goType == "bool" {
			convert, help = "flag", strings.Replace(help, "True ", "1 ", 1)
		} else if strings.HasSuffix(f.name, "Percent") {
			convert = "ratio"
		}
		if f.pointer {
			at = "*" + at
		}
		code += fmt.Sprintf("%s(%q, %q, func(v %s) reading {\n%sreturn %s(%s)\n}),\n", kind, name, help, item, guard, convert, at)
	}
	return code
}
