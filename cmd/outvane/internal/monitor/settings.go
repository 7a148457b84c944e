package monitor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

func describeSettings(sheet *show.Sheet, s *topics.Settings) {
	if s == nil {
		return
	}
	for _, c := range s.Configs {
		sheet.Add("EdgeConfigs", "%s", show.Join(": ", c.Name, configProgress(c), c.Message))
	}
	if s.ReloadFailed {
		sheet.Add("Settings", "the config file could not be reloaded, and the device's log says why")
	}
	if len(s.NeedRestart) > 0 {
		sheet.Add("Settings", "changed in the file, and waiting for a restart: %s", strings.Join(s.NeedRestart, ", "))
	}
	for _, source := range s.WithDefaults() {
		var values []string
		for _, key := range slices.Sorted(maps.Keys(source.Values)) {
			values = append(values, key+"="+source.Values[key])
		}
		sheet.Add("Settings", "%s: %s", show.Join(" ", string(source.From), source.Name), strings.Join(values, ", "))
	}
	if s.Defaults != topics.DefaultSettingsDigest {
		sheet.Add("Settings", "default: all others. This agent's defaults differ from this tool's: see its --help.")
	}
}

func configProgress(c topics.ConfigState) string {
	parts := []string{c.Phase, fmt.Sprint("wants generation ", c.Wanted)}
	if c.Wanted == 0 {
		parts[1] = "to be removed"
	}
	if c.Running != 0 {
		parts = append(parts, fmt.Sprint("runs ", c.Running))
	}
	if c.Failed != 0 {
		parts = append(parts, fmt.Sprint("last failed ", c.Failed))
	}
	if len(c.Pinned) > 0 {
		parts = append(parts, "a flag or a variable pins "+strings.Join(c.Pinned, " and "))
	}
	return strings.Join(parts, ", ")
}
