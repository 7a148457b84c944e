// Package homeassistant describes a device to Home Assistant's MQTT discovery.
// Its entities read Outvane's own topics, so they cost no further messages.
package homeassistant

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
	UniqueID      string `json:"unique_id,omitempty"`
	Name          string `json:"name,omitempty"`
	ValueTemplate string `json:"value_template,omitempty"`
	DeviceClass   string `json:"device_class,omitempty"`
	StateClass    string `json:"state_class,omitempty"`
	Unit          string `json:"unit_of_measurement,omitempty"`
	// ExpireAfter covers a retained "online" that has outlived the device.
	ExpireAfter int `json:"expire_after,omitempty"`
}

// sensor is one reading, as a Jinja expression over s, the sample.
type sensor struct {
	key, name, class, unit string
	// field is the part of the sample that the expression needs.
	field, expression string
	present           bool
}

func sensors(r topics.Readings, storageMount string) []sensor {
	storage := slices.ContainsFunc(r.Filesystems, func(f topics.Filesystem) bool { return f.Mount == storageMount })
	// Jinja reads Go's quoted strings.
	free := "s.filesystems | selectattr('mount', 'eq', " + strconv.Quote(storageMount) + ") | map(attribute='availableBytes') | first | default(None)"
	gpuUsage := slices.ContainsFunc(r.GPUs, func(g topics.GPU) bool { return g.UsagePercent != nil })
	return []sensor{
		{"cpu", "CPU", "", "%", "cpu", "s.cpu.usagePercent", r.CPU != nil},
		{"load", "Load", "", "", "load", "s.load.avg1", r.Load != nil},
		{"memory", "Memory", "", "%", "memory", "(100 - 100 * s.memory.availableBytes / s.memory.totalBytes) | round(1)", r.Memory != nil},
		{"disk", "Disk free", "data_size", "B", "filesystems", free, storage},
		{"temperature", "Temperature", "temperature", "°C", "temperatures", "s.temperatures | map(attribute='celsius') | max", len(r.Temperatures) > 0},
		{"gpu", "GPU", "", "%", "gpus", "s.gpus | selectattr('usagePercent', 'defined') | map(attribute='usagePercent') | max | default(None)", gpuUsage},
		{"uptime", "Uptime", "duration", "s", "uptimeSeconds", "s.uptimeSeconds | int", r.UptimeSeconds != nil},
		{"backlog", "Backlog", "", "", "buffer", "s.buffer.pending", true},
	}
}

const conditionPrefix = "condition_"

func platformOf(key string) string {
	if strings.HasPrefix(key, conditionPrefix) {
		return "binary_sensor"
	}
	return "sensor"
}

// objectID has no dot, which Home Assistant does not allow. No device's name has an underscore, so none collides.
func objectID(name string) string { return strings.ReplaceAll(name, ".", "_") }

func discoveryTopic(name string) string { return "homeassistant/device/" + objectID(name) + "/config" }

func (d Device) id() string { return "outvane_" + d.Fleet + "_" + objectID(d.Name) }

// components returns an entity for each reading and condition that the device has now.
func components(d Device) map[string]component {
	all := map[string]component{}
	add := func(key string, c component) {
		c.Platform, c.UniqueID, c.ExpireAfter = platformOf(key), d.id()+"_"+key, max(int(3*d.State.HeartbeatSeconds), 5)
		all[key] = c
	}
	for _, s := range sensors(d.Readings, cmp.Or(d.State.StorageMount, "/")) {
		if s.present {
			add(s.key, component{
				Name: s.name, DeviceClass: s.class, StateClass: "measurement", Unit: s.unit,
				ValueTemplate: fmt.Sprintf("{%% set s = value_json %%}{{ (%s) if s.%s is defined else None }}", s.expression, s.field),
			})
		}
	}
	for _, c := range d.State.Conditions {
		class := "problem"
		if c.Check || c.Type == topics.Ready {
			class = "" // on is good
		}
		add(conditionPrefix+c.Type, component{
			Name: c.Type, DeviceClass: class,
			// A condition's type is only letters and digits, so it is safe in a template.
			ValueTemplate: fmt.Sprintf("{{ None if '%[1]s' in value_json.unknownConditions | default([]) else 'ON' if '%[1]s' in value_json.conditions | default([]) else 'OFF' }}", c.Type),
		})
	}
	return all
}

func describe(d Device, components map[string]component) discovery {
	topic := func(kind topics.Kind) string {
		return topics.Topic{Fleet: d.Fleet, Device: d.Name, Kind: kind}.String()
	}
	return discovery{
		Device:       device{[]string{d.id()}, d.Name, d.State.Inventory.Board, d.State.Inventory.OSImage},
		Origin:       origin{"Outvane", d.State.AgentVersion},
		StateTopic:   topic(topics.KindSample),
		Availability: []availability{{topic(topics.KindPresence), "{{ 'online' if value_json.online else 'offline' }}"}},
		Components:   components,
	}
}
