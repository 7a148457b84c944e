package homeassistant

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// removeAfter is how long a reading must be gone before its entity is removed, which also loses the user's customisations.
const removeAfter = time.Hour

// Device is what there is to announce, at one moment.
type Device struct {
	Fleet, Name string
	State       topics.State
	Readings    topics.Readings
	// ConditionTypes are all that the device could have: the built-in ones, and its checks.
	ConditionTypes []string
}

// An Announcer keeps the discovery message up to date with the device. It is not safe for concurrent use.
type Announcer struct {
	out  mqtt.Publisher
	sent []byte // on this connection

	lastSeen   map[string]time.Time // by key, of each entity that Home Assistant may have
	components map[string]component // as each was last seen in this run
	removed    map[string]bool      // in this run; every later message repeats the removal, since Home Assistant may be offline
}

// NewAnnouncer carries on from the [Announcer.Keys] of the agent's last run.
func NewAnnouncer(keys []string, now time.Time) *Announcer {
	a := &Announcer{lastSeen: map[string]time.Time{}, components: map[string]component{}, removed: map[string]bool{}}
	for _, key := range keys {
		a.lastSeen[key] = now
	}
	return a
}

// Keys returns the entities that Home Assistant may have.
func (a *Announcer) Keys() []string { return slices.Sorted(maps.Keys(a.lastSeen)) }

// Connected makes the next Announce publish on a new connection.
func (a *Announcer) Connected(out mqtt.Publisher) { a.out, a.sent = out, nil }

// Announce publishes the discovery message, unless this connection has carried the same.
func (a *Announcer) Announce(d Device, now time.Time) {
	if a.out == nil {
		return
	}
	for key, c := range components(d) {
		a.components[key], a.lastSeen[key] = c, now
		delete(a.removed, key)
	}
	for key, seen := range a.lastSeen {
		conditionType, isCondition := strings.CutPrefix(key, conditionPrefix)
		if now.Sub(seen) >= removeAfter || isCondition && !seen.Equal(now) && !slices.Contains(d.ConditionTypes, conditionType) {
			a.removed[key] = true
		}
	}
	for key := range a.removed {
		// Home Assistant keeps an entity that is merely left out. It removes an entity that has only its platform.
		a.components[key] = component{Platform: platformOf(key)}
	}
	payload, _ := json.Marshal(describe(d, a.components)) // it holds only text and whole numbers
	if bytes.Equal(payload, a.sent) || !a.out.Publish(mqtt.Message{Topic: discoveryTopic(d.Name), Payload: payload, Retained: true}) {
		return
	}
	a.sent = payload
	maps.DeleteFunc(a.lastSeen, func(key string, _ time.Time) bool { return a.removed[key] })
}
