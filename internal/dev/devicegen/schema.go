package main

import (
	"fmt"
	"log"
	"strconv"
	"strings"
)

// maxItems is topics.MaxItems. This program must run while topics does not compile.
const maxItems = 128

var jsonTypes = map[string]string{"string": "string", "bool": "boolean", "int64": "integer", "uint64": "integer", "float64": "number"}

func schemaProperties(fields []field, indent string) string {
	var properties []string
	for _, f := range fields {
		properties = append(properties, fmt.Sprintf("%s%q: %s", indent, f.json, schemaOf(f, indent)))
	}
	return strings.Join(properties, ",\n")
}

func schemaOf(f field, indent string) string {
	var members []string
	if f.help != "" {
		members = append(members, fmt.Sprintf(`"description": %q`, f.help))
	}
	inner := indent + "  "
	switch {
	case f.list:
		members = append(members, `"type": "array"`)
		if f.fields != nil {
			members = append(members, fmt.Sprintf(`"maxItems": %d`, maxItems))
		}
		members = append(members, `"items": `+schemaOf(field{name: f.name, goType: f.goType, fields: f.fields}, inner))
	case f.fields != nil:
		var required []string
		for _, member := range f.fields {
			if member.required {
				required = append(required, strconv.Quote(member.json))
			}
		}
		members = append(members, `"type": "object"`, `"required": [`+strings.Join(required, ", ")+"]",
			"\"properties\": {\n"+schemaProperties(f.fields, inner+"  ")+"\n"+inner+"}")
	default:
		members = append(members, scalarSchema(f))
	}
	if f.fields == nil {
		return "{" + strings.Join(members, ", ") + "}"
	}
	return "{\n" + inner + strings.Join(members, ",\n"+inner) + "\n" + indent + "}"
}

func scalarSchema(f field) string {
	jsonType, known := jsonTypes[f.goType]
	if !known {
		log.Fatalf("%s: a reading cannot have the type %s: use int64, uint64, float64, bool, string or a struct of them", f.name, f.goType)
	}
	schema := fmt.Sprintf(`"type": %q`, jsonType)
	switch {
	case jsonType == "string", jsonType == "boolean", strings.HasSuffix(f.name, "Celsius"), strings.HasSuffix(f.name, "DBm"), strings.HasSuffix(f.name, "DB"):
		return schema
	case strings.HasSuffix(f.name, "Percent"):
		return schema + `, "minimum": 0, "maximum": 100`
	}
	return schema + `, "minimum": 0`
}
