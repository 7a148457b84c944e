package main

import (
	"fmt"
	"reflect"
	"time"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/scrape"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/topics"
)

// The parts of the file that have no flag have no usage either. Their descriptions are here, where they add nothing to the agent's size.

const longest = 10 * 365 * 24 * time.Hour

func sectionSchema(key string) (*node, error) {
	switch key {
	case "thresholds":
		return thresholdsSchema()
	case "checks":
		return checksSchema()
	case "scrape":
		return scrapeSchema()
	}
	return nil, fmt.Errorf("%s is neither a flag nor a known section", key)
}

func thresholdsSchema() (*node, error) {
	above := func(most float64) *node {
		n := number("number", 0, most)
		n.Exclusive = true
		return n
	}
	n, err := object[conditions.Thresholds](map[string]*node{
		"memoryUsedPercent":     above(100).about("The share of memory in use at which MemoryPressure is true."),
		"diskUsedPercent":       above(100).about("The share of a file system in use at which DiskPressure is true."),
		"inodesUsedPercent":     above(100).about("The share of a file system's inodes in use at which DiskPressure is true."),
		"pidsUsedPercent":       above(100).about("The share of process ids in use at which PIDPressure is true."),
		"bufferUsedPercent":     above(100).about("The share of bufferBytes in use at which the buffer counts as nearly full."),
		"lifeUsedPercent":       above(100).about("The share of its rated life at which a flash disk counts as worn."),
		"hysteresisPercent":     number("number", 0, 99).about("How many points under its threshold a share must fall to clear."),
		"celsius":               above(200).about("The temperature at which a sensor is hot."),
		"criticalMarginCelsius": number("number", 0, 50).about("A sensor is also hot this far under its own critical point."),
		"hysteresisCelsius":     number("number", 0, 50).about("How far a hot sensor must cool to clear."),
		"ignoreSensors":         texts().about("The sensors that never count as hot."),
		"readOnlyMounts":        texts().about("The file systems that are meant to be read-only."),
		"clockOffset":           period(time.Second, longest).about("How far the clock may be from the bridge's."),
		"certificateLeft":       period(0, longest).about("The least time that the client certificate should have left."),
		"clearAfter":            period(0, longest).about("How long a reading that is only on or off must stay off to clear."),
	})
	for key, field := range n.Properties {
		field.Description += defaultOf(settings.Defaults()["thresholds."+key])
	}
	return n.about("When each condition turns true. They merge key by key with those of the file and of other EdgeConfigs."), err
}

func checksSchema() (*node, error) {
	n, err := object[checks.Config](map[string]*node{
		"name":             (&node{Type: "string", MaxLength: 48, Pattern: "^[A-Z][A-Za-z0-9]*$"}).about("The type of the check's condition, such as CameraOnline."),
		"command":          texts().about("A program and its arguments. Exit status 0 passes. A device takes it only if its allowRemote has checks.command."),
		"http":             webURL().about("A URL to GET. A status from 200 to 399 passes."),
		"socket":           text().about("A Unix socket's path, or host:port. A connection passes."),
		"timeout":          period(time.Millisecond, longest).about("The limit on one try. Without it, 5s."),
		"period":           period(100*time.Millisecond, longest).about("The pause between tries. Without it, 30s."),
		"failureThreshold": number("integer", 1, 1<<31-1).about("How many tries in a row must fail before a passing check counts as failed. Without it, 1."),
		"gatesReady":       (&node{Type: "boolean"}).about("The device is not Ready while the check fails."),
		"publishOutput":    (&node{Type: "boolean"}).about("Let a failure's own text, such as a command's output, leave the device."),
	})
	n.Rules = []rule{{"[has(self.command), has(self.http), has(self.socket)].exists_one(given, given)", "give exactly one of command, http and socket"}}
	return byName(n, checks.MaxChecks).about("Your own health checks. They merge by name with those of the file and of other EdgeConfigs."), err
}

func scrapeSchema() (*node, error) {
	n, err := object[scrape.Config](map[string]*node{
		"name":     (&node{Type: "string", MaxLength: 63, Pattern: "^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"}).about("The label job of the target's series."),
		"url":      webURL().about("Where the metrics are, such as http://127.0.0.1:9100/metrics."),
		"keep":     texts().about("The patterns of the only metric names to take, such as node_cpu_*."),
		"drop":     texts().about("The patterns of the metric names to leave out."),
		"interval": period(topics.MinHeartbeat, topics.MaxHeartbeat).about("The time between scrapes. Without it, one for each sample."),
		"timeout":  period(time.Millisecond, 5*time.Minute).about("The limit on one scrape. Without it, 5s."),
	})
	n.Required = []string{"url"}
	return byName(n, topics.MaxScrapes).about("Prometheus endpoints to read. They merge by name with those of the file and of other EdgeConfigs."), err
}

func (n *node) about(description string) *node {
	n.Description = description
	return n
}

func webURL() *node {
	n := text()
	n.Pattern = "^https?://[^/]"
	return n
}

func byName(item *node, most int) *node {
	item.Required = append(item.Required, "name")
	return &node{Type: "array", Items: item, MaxItems: most, ListType: "map", ListKeys: []string{"name"}}
}

// object fails unless the properties are just the keys of T.
func object[T conditions.Thresholds | checks.Config | scrape.Config](properties map[string]*node) (*node, error) {
	n, section := &node{Type: "object", Properties: properties}, reflect.TypeFor[T]()
	for field := range section.Fields() {
		if key := field.Tag.Get("yaml"); properties[key] == nil {
			return n, fmt.Errorf("describe the key %s of %v in sections.go", key, section)
		}
	}
	if len(properties) != section.NumField() {
		return n, fmt.Errorf("sections.go describes a key that %v lacks", section)
	}
	return n, nil
}
