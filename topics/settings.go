package topics

import (
	"cmp"
	"slices"
)

// Settings says which settings an agent runs, and where each came from.
type Settings struct {
	// Defaults identifies the defaults, which are not sent. [DefaultSettingsDigest] stands for [DefaultSettings].
	Defaults Digest `json:"defaults"`
	// Sources have every setting that is not left to its default, each in the one source that decides it.
	Sources []SettingSource `json:"sources,omitempty"`
	// NeedRestart are the keys that have changed in the config file, and keep their old values until a restart.
	NeedRestart []string `json:"needRestart,omitempty"`
	// ReloadFailed is true if the config file was bad when it was last read. Only the device's log says why.
	ReloadFailed bool `json:"reloadFailed,omitempty"`
	// Configs are the EdgeConfigs that the device wants or runs, by name.
	Configs []ConfigState `json:"configs,omitempty"`
}

// SettingSource is one place that settings come from.
type SettingSource struct {
	From Origin `json:"from"`
	// Name is the EdgeConfig's.
	Name string `json:"name,omitempty"`
	// Values are text for people, by keys such as interval, thresholds.celsius and checks.NAME. They hold no secret, and a long one is cut short.
	Values map[string]string `json:"values"`
}

// Origin is a kind of [SettingSource].
type Origin string

// The origins of a setting. Each overrides those before it.
const (
	FromDefault    Origin = "default"
	FromFile       Origin = "file"
	FromEdgeConfig Origin = "EdgeConfig"
	FromVariable   Origin = "variable"
	FromFlag       Origin = "flag"
)

// ConfigState is how far a device has come with one EdgeConfig.
type ConfigState struct {
	Name string `json:"name"`
	// Phase is Pending, Ready or Failed. It describes the Wanted generation or, if there is none, the EdgeConfig's removal.
	Phase string `json:"phase"`
	// Message says why it is not Ready.
	Message string `json:"message,omitempty"`
	// These are generations: the one assigned, the one in force, and the last that was given up. Zero is none.
	Wanted  int64 `json:"wanted,omitempty"`
	Running int64 `json:"running,omitempty"`
	Failed  int64 `json:"failed,omitempty"`
	// Reverted, with the phase Failed, says that the agent ran the settings and went back, rather than refused them.
	Reverted bool `json:"reverted,omitempty"`
	// Pinned are the EdgeConfig's keys that a flag or a variable overrides.
	Pinned []string `json:"pinned,omitempty"`
}

// WithDefaults returns the sources. If the agent has this version's defaults, it adds those that no source overrides.
func (s *Settings) WithDefaults() []SettingSource {
	if s.Defaults != DefaultSettingsDigest {
		return s.Sources
	}
	defaults := DefaultSettings()
	for _, source := range s.Sources {
		for key := range source.Values {
			delete(defaults, key)
		}
	}
	return append(slices.Clip(s.Sources), SettingSource{From: FromDefault, Values: defaults})
}

func (s *Settings) validate() error {
	if s == nil {
		return nil
	}
	err := cmp.Or(checkItems("settings", len(s.Sources), len(s.NeedRestart), len(s.Configs)), checkText("needRestart", s.NeedRestart...))
	for _, source := range s.Sources {
		err = cmp.Or(err, checkItems("values", len(source.Values)), checkText("sources", string(source.From), source.Name))
		for key, value := range source.Values {
			err = cmp.Or(err, checkText("values", key, value))
		}
	}
	for _, c := range s.Configs {
		err = cmp.Or(err, checkText("configs", c.Name, c.Phase, c.Message), checkItems("pinned", len(c.Pinned)), checkText("pinned", c.Pinned...))
	}
	return in("settings", err)
}
