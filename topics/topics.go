// Package topics is Outvane's wire contract: the MQTT topic names, the JSON
// payloads that travel on them, and their limits.
//
// A reading that a device lacks is absent, never zero, and readers ignore
// fields that they do not know.
package topics

import (
	"errors"
	"fmt"
	"strings"

	"github.com/outvane/outvane/internal/input"
)

const root = "outvane/v1/"

// Kind says what a topic carries.
type Kind string

// The kinds of topic. Each is named after its payload type.
const (
	KindPresence   Kind = "presence"
	KindState      Kind = "state"
	KindSample     Kind = "sample"
	KindEvent      Kind = "event"
	KindReport     Kind = "report"
	KindAssigned   Kind = "assigned"
	KindBacklog    Kind = "backlog" // JSON Lines of samples and events, gzipped or in columns
	KindAck        Kind = "ack"
	KindResync     Kind = "resync"
	KindAssignment Kind = "assignment"
)

// Retained reports whether the broker keeps the last message of this kind.
func (k Kind) Retained() bool { return k == KindPresence || k == KindState }

// branch is the topic level that follows the fleet. ACLs are written against it.
func (k Kind) branch() string {
	switch k {
	case KindPresence, KindState, KindSample, KindEvent, KindReport, KindAssigned:
		return "devices"
	case KindAck, KindResync, KindAssignment:
		return "control"
	case KindBacklog:
		return "backlog"
	}
	return ""
}

// Topic is one topic of one device. With the Device "+" it is a filter for the fleet.
type Topic struct {
	Fleet  string
	Device string
	Kind   Kind
}

// String returns the MQTT topic name.
func (t Topic) String() string {
	if t.Kind == KindBacklog {
		return root + t.Fleet + "/backlog/" + t.Device
	}
	return root + t.Fleet + "/" + t.Kind.branch() + "/" + t.Device + "/" + string(t.Kind)
}

// Parse is the inverse of [Topic.String]. It refuses invalid names.
func Parse(topic string) (Topic, error) {
	rest, ours := strings.CutPrefix(topic, root)
	fleet, rest, _ := strings.Cut(rest, "/")
	branch, rest, hasDevice := strings.Cut(rest, "/")
	device, kind, hasKind := strings.Cut(rest, "/")
	t := Topic{Fleet: fleet, Device: device, Kind: KindBacklog}
	if hasKind {
		t.Kind = Kind(kind)
	}
	if !ours || !hasDevice || branch == "" || t.Kind.branch() != branch || hasKind && t.Kind == KindBacklog {
		return Topic{}, errUnknownTopic
	}
	if err := input.CheckName(t.Fleet); err != nil {
		return Topic{}, fmt.Errorf("fleet %w", err)
	}
	if err := input.CheckName(t.Device); err != nil {
		return Topic{}, fmt.Errorf("device %w", err)
	}
	return t, nil
}

var errUnknownTopic = errors.New("not an Outvane topic")

// FromDevices returns the filters that match all that a fleet's devices publish.
func FromDevices(fleet string) []string {
	return []string{root + fleet + "/devices/#", root + fleet + "/backlog/#"}
}

// ToDevice returns the filter that matches all that the bridge sends to one device.
func ToDevice(fleet, device string) string {
	return root + fleet + "/control/" + device + "/+"
}

// Probe returns the topic on which a fleet's bridge tests its own path through the broker.
func Probe(fleet string) string { return root + fleet + "/bridge/probe" }
