// Package homeassistant describes a device to Home Assistant's MQTT discovery.
// Its entities read Outvane's own topics, so they cost no further messages.
package homeassistant

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

type discovery struct {
	Device       device               `json:"device"`
	Origin       origin               `json:"origin"`
	StateTopic   string               `json:"state_topic"`
	Availability []availability       `json:"availability"`
	Components   map[string]component `json:"components"`
}

type device struct {
	Identifiers []string `json:"identifiers"`
	Name        string   `json:"name"`
	Model       string   `json:"model,omitempty"`
	SWVersion   string   `json:"sw_version,omitempty"`
}

type origin struct {
	Name      string `json:"name"`
	SWVersion string `json:"sw_version,omitempty"`
}

type availability struct {
	Topic         string `json:"topic"`
	ValueTemplate string `json:"value_template"`
}

type component struct {
	Platform      string `json:"platform"`
	UniqueID      string `json:"unique_id"`
	Name          string `json:"name"`
	ValueTemplate string `json:"value_template"`
	DeviceClass   string `json:"device_class,omitempty"`
	StateClass    string `json:"state_class,omitempty"`
	Unit          string `json:"unit_of_measurement,omitempty"`
	// ExpireAfter covers a retained "online" that has outlived the device.
	ExpireAfter int `json:"expire_after"`
}

// sensor is one reading, as a Jinja expression over s, the sample.
type sensor struct {
	key, name, class, unit string
	// field is the part of the sample that the expression needs.
	field, expression string
	present           bool
}

func sensors(r topics.Readings) []sensor {
	gpuUsage := slices.ContainsFunc(r.GPUs, func(g topics.GPU) bool { return g.UsagePercent != nil })
	return []sensor{
		{"cpu", "CPU", "", "%", "cpu", "s.cpu.usagePercent", r.CPU != nil},
		{"load", "Load", "", "", "load", "s.load.avg1", r.Load != nil},
		{"memory", "Memory", "", "%", "memory", "(100 - 100 * s.memory.availableBytes / s.memory.totalBytes) | round(1)", r.Memory != nil},
		{"disk", "Disk free", "data_size", "B", "filesystems", "s.filesystems[0].availableBytes", len(r.Filesystems) > 0},
		{"temperature", "Temperature", "temperature", "°C", "temperatures", "s.temperatures | map(attribute='celsius') | max", len(r.Temperatures) > 0},
		{"gpu", "GPU", "", "%", "gpus", "s.gpus | selectattr('usagePercent', 'defined') | map(attribute='usagePercent') | max | default(None)", gpuUsage},
		{"uptime", "Uptime", "duration", "s", "uptimeSeconds", "s.uptimeSeconds | int", r.UptimeSeconds != nil},
		{"backlog", "Backlog", "", "", "buffer", "s.buffer.pending", true},
	}
}

// Discovery returns the retained message that announces the readings and conditions that the device has.
func Discovery(fleet, name string, state topics.State, readings topics.Readings) mqtt.Message {
	topic := func(kind topics.Kind) string { return topics.Topic{Fleet: fleet, Device: name, Kind: kind}.String() }
	// Home Assistant allows no dot here, and no device's name has an underscore.
	objectID := strings.ReplaceAll(name, ".", "_")
	id, expireAfter := "outvane_"+fleet+"_"+objectID, max(int(3*state.HeartbeatSeconds), 5)
	d := discovery{
		Device:       device{[]string{id}, name, state.Inventory.Board, state.Inventory.OSImage},
		Origin:       origin{"Outvane", state.AgentVersion},
		StateTopic:   topic(topics.KindSample),
		Availability: []availability{{topic(topics.KindPresence), "{{ 'online' if value_json.online else 'offline' }}"}},
		Components:   map[string]component{},
	}
	for _, s := range sensors(readings) {
		if s.present {
			d.Components[s.key] = component{
				Platform: "sensor", UniqueID: id + "_" + s.key, Name: s.name, DeviceClass: s.class, StateClass: "measurement", Unit: s.unit, ExpireAfter: expireAfter,
				ValueTemplate: fmt.Sprintf("{%% set s = value_json %%}{{ (%s) if s.%s is defined else None }}", s.expression, s.field),
			}
		}
	}
	for _, c := range state.Conditions {
		key, class := "condition_"+c.Type, "problem"
		if c.Check || c.Type == topics.Ready {
			class = "" // on is good
		}
		d.Components[key] = component{
			Platform: "binary_sensor", UniqueID: id + "_" + key, Name: c.Type, DeviceClass: class, ExpireAfter: expireAfter,
			// A condition's type is only letters and digits, so it is safe in a template.
			ValueTemplate: fmt.Sprintf("{{ None if '%[1]s' in value_json.unknownConditions | default([]) else 'ON' if '%[1]s' in value_json.conditions | default([]) else 'OFF' }}", c.Type),
		}
	}
	payload, _ := json.Marshal(d) // it holds only text and whole numbers
	return mqtt.Message{Topic: "homeassistant/device/" + objectID + "/config", Payload: payload, Retained: true}
}
