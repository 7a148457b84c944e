package main

import (
	"fmt"
	"strings"

	"github.com/outvane/outvane/agent/internal/settings"
)

// tableHeads find the manual's tables of keys.
var tableHeads = map[settings.RemotePolicy]string{
	settings.Open:      "| Open keys | A value needs allowing if it | Restart |",
	settings.IfAllowed: "| Keys that always need allowing | Because the value | Restart |",
	settings.Never:     "| Keys that no EdgeConfig can set | Because the value | Restart |",
}

func withTables(page string) (string, error) {
	for cloud, head := range tableHeads {
		before, rest, found := strings.Cut(page, head)
		if !found {
			return "", fmt.Errorf("it has no table %q", head)
		}
		_, rest, _ = strings.Cut(rest, "\n\n")
		page = before + head + "\n|---|---|---|\n" + rows(cloud) + "\n" + rest
	}
	return page, nil
}

// rows gives keys that are alike one row.
func rows(cloud settings.RemotePolicy) string {
	var order []string
	names := map[string][]string{}
	for _, key := range settings.Keys() {
		if key.Remote != cloud {
			continue
		}
		why, restart := "(No value does)", "No"
		if key.Why != "" {
			why = strings.ToUpper(key.Why[:1]) + key.Why[1:]
		}
		if key.Apply == settings.Restart {
			restart = "Yes"
		}
		cells := why + " | " + restart
		if names[cells] == nil {
			order = append(order, cells)
		}
		names[cells] = append(names[cells], "`"+key.Name()+"`")
	}
	var text strings.Builder
	for _, cells := range order {
		fmt.Fprintf(&text, "| %s | %s |\n", strings.Join(names[cells], ", "), cells)
	}
	return text.String()
}
