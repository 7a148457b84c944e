package homeassistant

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// A link keeps the latest message.
type link struct {
	last *mqtt.Message
	full bool
}

func (l *link) Publish(m mqtt.Message) bool {
	if !l.full {
		l.last = &m
	}
	return !l.full
}

// take returns the entities of a new message, with "-" before one that is removed.
func (l *link) take(t *testing.T) string {
	t.Helper()
	m := l.last
	if l.last = nil; m == nil {
		return "nothing"
	}
	var d struct{ Components map[string]map[string]any }
	if err := json.Unmarshal(m.Payload, &d); err != nil || !m.Retained || m.Topic != "homeassistant/device/shed_pi/config" {
		t.Fatalf("%s, retained %t: %v", m.Topic, m.Retained, err)
	}
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(d.Components)) {
		if c := d.Components[key]; len(c) == 1 && c["platform"] != "" {
			key = "-" + key
		}
		keys = append(keys, key)
	}
	return strings.Join(keys, " ")
}

func TestDiscoveryFollowsTheDevice(t *testing.T) {
	now, out := time.Unix(1e9, 0), &link{}
	d := Device{Fleet: "f", Name: "shed.pi", ConditionTypes: []string{"Camera"}}
	a := NewAnnouncer(nil, now)
	check := func(what string, after time.Duration, want string) {
		t.Helper()
		now = now.Add(after)
		a.Announce(d, now)
		if got := out.take(t); got != want {
			t.Fatalf("%s: got %q, want %q", what, got, want)
		}
	}
	check("before a connection", time.Second, "nothing")
	a.Connected(out)
	check("at first", time.Second, "backlog")
	check("while steady", time.Second, "nothing")

	d.State.Conditions, d.Readings.Load = []topics.Condition{{Type: "Camera", Check: true}}, &topics.Load{}
	out.full = true
	check("on a full link", time.Second, "nothing")
	out.full = false
	check("after a check's first result", time.Second, "backlog condition_Camera load")

	d.Readings.Load = nil
	check("with a reading missing", time.Minute, "nothing")
	check("with a reading gone", time.Hour, "backlog condition_Camera -load")
	a.Connected(out)
	check("on a new connection", time.Second, "backlog condition_Camera -load")

	restart := func() {
		a = NewAnnouncer(a.Keys(), now)
		a.Connected(out)
	}
	restart()
	d.State.Conditions = nil
	check("while the check has yet to answer", time.Second, "backlog")
	restart()
	d.ConditionTypes = nil
	check("with the check taken out of the config", time.Second, "backlog -condition_Camera")
	restart()
	check("once that has been said", time.Second, "backlog")
}

func TestDiskIsTheStorage(t *testing.T) {
	d := Device{State: topics.State{StorageMount: `/it's "big"`}, Readings: topics.Readings{Filesystems: []topics.Filesystem{{Mount: "/"}, {Mount: `/it's "big"`}}}}
	if got := components(d)["disk"].ValueTemplate; !strings.Contains(got, `selectattr('mount', 'eq', "/it's \"big\"")`) {
		t.Errorf("the template is %s", got)
	}
}
