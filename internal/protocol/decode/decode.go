// Package decode reads devices' JSON for the bridge, in about half the time that encoding/json takes.
// It is apart from package topics, so that the agent does not link a second decoder.
package decode

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/outvane/outvane/topics"
)

// options accept what encoding/json accepts. Names on a device need not be UTF-8, and two can become equal when they are made valid.
var options = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Unmarshal reads a payload, and keeps no reference to it. A field whose name differs in case is an unknown one.
func Unmarshal[P any](payload []byte, into *P) error { return json.Unmarshal(payload, into, options) }

// Valid reads a payload and validates it.
func Valid[P interface{ Validate() error }](payload []byte) (*P, error) {
	p := new(P)
	if err := Unmarshal(payload, p); err != nil {
		return nil, err
	}
	return p, (*p).Validate()
}

// Record is [topics.ParseRecord] with this package's decoder.
func Record(line []byte) (*topics.Sample, *topics.Event, error) {
	var record struct {
		topics.Sample
		Type topics.EventType `json:"event"`
	}
	if err := Unmarshal(line, &record); err != nil {
		return nil, nil, err
	}
	if record.Type == "" {
		return &record.Sample, nil, record.Validate()
	}
	event, err := Valid[topics.Event](line)
	return nil, event, err
}
