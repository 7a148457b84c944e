package sampler

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/homeassistant"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/topics"
)

// entitiesKey is where the store keeps what Home Assistant has been told of, so that a later run can remove it.
const entitiesKey = "homeAssistantEntities"

// updateHomeAssistant brings Home Assistant's discovery up to date.
func (s *Sampler) updateHomeAssistant(c *settings.Settings, readings topics.Readings) {
	if !c.HomeAssistant {
		return
	}
	if s.announcer == nil {
		var keys []string
		_ = json.Unmarshal(s.Uplink.LoadValue(entitiesKey), &keys) // nothing is stored at first
		s.announcer = homeassistant.NewAnnouncer(keys, time.Now())
	}
	if out := s.newConnection.Swap(nil); out != nil {
		s.announcer.Connected(*out)
	}
	types := append(conditions.Builtin(), topics.Ready)
	for _, result := range s.Checks.Results() {
		types = append(types, result.Name)
	}
	before := s.announcer.Keys()
	s.announcer.Announce(homeassistant.Device{Fleet: c.Fleet, Name: c.Name, State: s.state, Readings: readings, ConditionTypes: types}, time.Now())
	if keys := s.announcer.Keys(); !slices.Equal(keys, before) {
		stored, _ := json.Marshal(keys)
		_ = s.Uplink.SaveValueSoon(entitiesKey, stored) // only an unread disk is refused
	}
}
