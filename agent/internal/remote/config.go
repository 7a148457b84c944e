package remote

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// Config is one generation of an EdgeConfig. It is also the stored form.
type Config struct {
	settings.EdgeConfig
	UID        string `json:"uid"`
	Generation int64  `json:"generation"`
	// Digest is of the uid, the priority and the settings. A new selector makes a new generation, and the same digest.
	Digest topics.Digest `json:"digest"`
}

// Assigned returns the EdgeConfigs among a device's assignments.
func Assigned(assignments []topics.Assignment) (configs []Config) {
	for _, a := range assignments {
		if a.Object.Kind != kinds.EdgeConfigName {
			continue
		}
		var object struct {
			Metadata struct {
				UID        string `json:"uid"`
				Generation int64  `json:"generation"`
			} `json:"metadata"`
			Spec settings.EdgeConfig `json:"spec"`
		}
		if json.Unmarshal(a.Manifest, &object) != nil {
			object.Spec.Settings = json.RawMessage("false") // invalid, so that it is refused. Leaving it out would remove the generation that runs.
		}
		c := Config{EdgeConfig: object.Spec, UID: object.Metadata.UID, Generation: object.Metadata.Generation}
		c.Name, c.Digest = a.Object.Name, topics.DigestOf(fmt.Appendf(nil, "%s %d %s", c.UID, c.Priority, c.Settings))
		configs = append(configs, c)
	}
	return configs
}

// configs is a set of EdgeConfigs, which is replaced and never changed.
type configs []Config

// named returns a zero Config if there is none.
func (all configs) named(name string) (c Config, found bool) {
	if i := slices.IndexFunc(all, func(c Config) bool { return c.Name == name }); i >= 0 {
		return all[i], true
	}
	return c, false
}

func (all configs) without(name string) configs {
	return slices.DeleteFunc(slices.Clone(all), func(c Config) bool { return c.Name == name })
}

func (all configs) with(c Config) configs { return append(all.without(c.Name), c) }

func (all configs) byPrecedence() configs {
	return slices.SortedFunc(slices.Values(all), func(a, b Config) int { return settings.ByPrecedence(a.EdgeConfig, b.EdgeConfig) })
}

// merged is some EdgeConfigs, and the settings that they make.
type merged struct {
	configs
	settings *settings.Settings
}

func merge(local *settings.Local, all configs) (merged, error) {
	var edges []settings.EdgeConfig
	for _, c := range all {
		edges = append(edges, c.EdgeConfig)
	}
	c, err := local.With(edges)
	return merged{all, c}, err
}

// mergeValid leaves out the EdgeConfigs that have become invalid, as when the file stops allowing a key.
func mergeValid(local *settings.Local, all configs) merged {
	if whole, err := merge(local, all); err == nil {
		return whole
	}
	valid := merged{settings: local.Own()}
	for grew := true; grew; { // an EdgeConfig may be valid only together with one of lower precedence
		grew = false
		for _, c := range all.byPrecedence() {
			if _, taken := valid.named(c.Name); taken {
				continue
			}
			if more, err := merge(local, valid.with(c)); err == nil {
				valid, grew = more, true
			}
		}
	}
	return valid
}
