package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/kinds"
)

// rights returns a kind's rules in a ClusterRole, with prefix before each.
func rights(k kinds.Kind, prefix string) string {
	rule := func(resource, verbs string) string {
		return fmt.Sprintf("%s- {apiGroups: [%q], resources: [%s], verbs: [%s]}\n", prefix, k.Group, resource, verbs)
	}
	text := rule(k.Resource, "get, list, watch") + rule(k.Resource+"/status", "update")
	if k.WritesSpec {
		text += rule(k.Resource, "update")
	}
	return text
}

func plainRBAC() (text string) {
	for _, k := range kinds.Builtin() {
		if k.ChartKey() == "" {
			text += rights(k, "")
		} else if !k.NoStatus { // those have Roles of their own
			text += "# " + k.Kind + "\n" + rights(k, "#")
		}
	}
	return text
}

func chartRBAC() (text string) {
	for _, k := range kinds.Builtin() {
		if k.ChartKey() == "" {
			text += rights(k, "  ")
		} else if !k.NoStatus {
			text += fmt.Sprintf("  {{- if get .Values.kinds %q }}\n%s  {{- end }}\n", k.ChartKey(), rights(k, "  "))
		}
	}
	return text
}

// eachChartKey formats each key once.
func eachChartKey(format string) (lines []string) {
	for _, k := range kinds.Builtin() {
		if line := fmt.Sprintf(format, k.ChartKey()); k.ChartKey() != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

func chartValues() string { return strings.Join(eachChartKey("  %s: false\n"), "") }

func allKindsOn() string { return strings.Join(eachChartKey("  %s: true\n"), "") }

func chartSchema() string {
	return `      "type": "object",
      "additionalProperties": false,
      "properties": {
` + strings.Join(eachChartKey(`        %q: {"type": "boolean"}`), ",\n") + `
      }
    },
`
}

func manualTable() string {
	text := "| Kind | `<kind>` in a report's URL | What the bridge writes | `outvane wait` waits for | Helm value |\n|---|---|---|---|---|\n"
	for _, k := range kinds.Builtin() {
		var goal string
		if k.Goal != "" {
			goal = "`" + k.Goal + "`"
		}
		value := "Always on"
		if k.ChartKey() != "" {
			value = "`kinds." + k.ChartKey() + "`"
		}
		if k.WritesSpec {
			value += ", which also lets the bridge update the spec"
		}
		text += fmt.Sprintf("| %s | `%s` | %s | %s | %s |\n", k.Kind, k.Name(), k.Writes, goal, value)
	}
	return text
}
