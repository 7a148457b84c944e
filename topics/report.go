package topics

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/outvane/outvane/internal/input"
)

// DefaultSource is the source of a report whose program names none.
const DefaultSource = "default"

// Report is the latest report of one source on a device about one object. The same
// payload also carries a report's withdrawal, or the start of a resend.
type Report struct {
	Object ObjectRef `json:"object,omitzero"`
	Source string    `json:"source,omitempty"`
	// UID binds the report to one object, so that it never counts for another object of the same name.
	// It is absent until the device has been assigned the object.
	UID string `json:"uid,omitempty"`
	// Withdrawn takes the key out of the device's set.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Evicted, with Withdrawn, says that no program asked for the withdrawal, so totals and results stay.
	Evicted bool `json:"evicted,omitempty"`
	// Withdrawal is the id of the source's last withdrawal: nothing from before it counts. A report with this id, no uid
	// and no body is a tombstone. It stays in the set, so that the digests differ if the bridge misses it.
	Withdrawal string `json:"withdrawal,omitempty"`
	ReportBody
	// Tally is there if the agent has turned the program's counters into totals that never fall.
	Tally *Tally `json:"tally,omitempty"`
	// Index is sent with no other field. Its keys are those of [Report.Key].
	Index *Index `json:"index,omitempty"`
	// Part and Receipt are also each sent with no other field.
	Part    *Part    `json:"part,omitempty"`
	Receipt *Receipt `json:"receipt,omitempty"`
}

// Tally is one unbroken period in which the agent totals a source's counters. Where one tally follows another, as on
// a wiped device, the old one's Last and the new one's First show whether the program kept counting or was reset.
type Tally struct {
	ID string `json:"id"`
	// First holds the program's first value of each counter, unless that was zero.
	First map[string]float64 `json:"first,omitempty"`
	// Last holds the program's latest value of each counter, where that differs from the total.
	Last map[string]float64 `json:"last,omitempty"`
}

// Key identifies a report among those of its device: kind/namespace/name/source.
func (r Report) Key() string { return r.Object.String() + "/" + r.Source }

// ReportBody is the part of a report that a local program supplies.
type ReportBody struct {
	// Status is the kind's own status, a JSON object.
	Status json.RawMessage `json:"status,omitempty"`
	// Metrics are gauges. They stop counting when the report goes stale.
	Metrics map[string]float64 `json:"metrics,omitempty"`
	// Counters are totals so far. They still count when the report goes stale, and a decrease is a reset.
	Counters map[string]float64 `json:"counters,omitempty"`
	// Indicators holds Katalyst's businessIndicator, systemIndicator and extendedIndicator.
	Indicators json.RawMessage `json:"indicators,omitempty"`
	// ObservedGeneration is the generation of the object that the report is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// TTLSeconds is how much longer the report stays fresh. Zero has expired. Without it the
	// agent gives a report ten minutes from its last renewal, and then sends it again with zero.
	TTLSeconds *float64 `json:"ttlSeconds,omitempty"`
}

// WorkerStatus is the Status of a report that a Sedna worker made.
type WorkerStatus struct {
	Phase     string                     `json:"phase,omitempty"`  // the worker's "kind", such as inference
	Status    string                     `json:"status,omitempty"` // running, completed or failed
	OwnerInfo map[string]json.RawMessage `json:"ownerInfo,omitempty"`
}

const maxTTLSeconds = 365 * 24 * 60 * 60

// Validate says why the report cannot be used. Do not call it on a payload that carries an Index.
func (r Report) Validate() error {
	if r.Object == (ObjectRef{}) {
		return errors.New("object: is missing")
	}
	return cmp.Or(in("source", input.CheckSource(r.Source)), checkText("uid", r.UID), checkText("withdrawal", r.Withdrawal),
		r.ReportBody.Validate(), r.Tally.validate(r.Counters))
}

func (t *Tally) validate(counters map[string]float64) error {
	switch {
	case t == nil:
		return nil
	case t.ID == "":
		return errors.New("tally.id: is missing")
	case len(t.First) > len(counters) || len(t.Last) > len(counters):
		return errors.New("tally: has more names than counters has")
	}
	return cmp.Or(checkText("tally.id", t.ID), checkValues("tally.first", t.First), checkValues("tally.last", t.Last))
}

// Validate says which field of the body is wrong. Size and depth have settings,
// and are the caller's to check.
func (b ReportBody) Validate() error {
	switch {
	case b.ObservedGeneration < 0:
		return errors.New("observedGeneration: must not be negative")
	case b.TTLSeconds != nil && (*b.TTLSeconds < 0 || *b.TTLSeconds > maxTTLSeconds):
		return fmt.Errorf("ttlSeconds: must be from 0 to %d", maxTTLSeconds)
	}
	return cmp.Or(checkObject("status", b.Status), checkObject("indicators", b.Indicators),
		checkValues("metrics", b.Metrics), checkValues("counters", b.Counters))
}

func checkObject(field string, raw json.RawMessage) error {
	if raw = bytes.TrimSpace(raw); len(raw) > 0 && raw[0] != '{' && string(raw) != "null" {
		return fmt.Errorf("%s: must be a JSON object", field)
	}
	return nil
}

func checkValues(field string, values map[string]float64) error {
	for name, value := range values {
		if err := checkValue(field, name, value); err != nil {
			return err
		}
	}
	return nil
}

func checkValue(field, name string, value float64) error {
	if name == "" || len(name) > 253 {
		return fmt.Errorf("%s: the name %.80q must have 1 to 253 bytes", field, name)
	}
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return fmt.Errorf("%s: %.80q must be a finite number", field, name)
	}
	return nil
}
