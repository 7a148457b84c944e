// Package rules turns the reports of an object's devices into its status. Each rule is a pure
// function in a file of its own, which registers it under a name from the table in package kinds.
package rules

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/outvane/outvane/bridge/internal/rollout"
	"github.com/outvane/outvane/topics"
)

// Rule says how one kind of object is aggregated.
type Rule struct {
	// Kind is filled in from the table for a built-in rule.
	Kind schema.GroupVersionKind
	// Apply edits object, the caller's copy, to show what the devices say.
	// It is idempotent. Apply and Clear are nil for a kind with no status.
	Apply func(object *unstructured.Unstructured, in Input) Outcome
	// Clear takes out of object what Apply put there, as far as the API server allows.
	Clear func(object *unstructured.Unstructured, ownedEntries []string)
	// ApplyWithoutReports says to apply the rule even while no device has a report. Otherwise the object is cleared then.
	ApplyWithoutReports bool
	// Result, if set, returns the part of a report's status that must survive a restart of the bridge
	// and a loss of the device's link. Apply then sees only that part, once it is saved.
	Result func(status []byte) ([]byte, error)
	// Health, if set, says how a device is doing on a generation, and lets the kind have a rollout.
	Health func(device Device, generation int64) rollout.Health
	// AssumedEntries are the [State.OwnedEntries] of an object that the first release wrote to without saving any.
	AssumedEntries []string
	// Inputs are the fields of a report that the rule reads. They are sent to the
	// devices, which check reports against them unless package kinds has a parser for the kind.
	Inputs []topics.RuleInput
}

// Input is all that a rule may know besides the object.
type Input struct {
	// Devices are all that the object is assigned to, silent ones too, sorted by name.
	Devices []Device
	// Skipped are the devices that the operator has told a Job to go on without, sorted. They are not among Devices.
	Skipped []string
	// PastDeadline says that a Job's deadline has passed, and that Devices hold every result that could have come by then.
	PastDeadline bool
	// Previous is the state that was last saved for this object.
	Previous State
	Now      time.Time
	// Verified is the lastVerifiedTime that the status is to show, or zero if there is none.
	// It moves in steps, so that showing it costs few writes.
	Verified time.Time
	// CutOff is true while the bridge has long been unable to reach the broker, and CutOffCause says why.
	CutOff      bool
	CutOffCause string
	// NotSent, if set, says why the object as it stands is not sent. Its devices keep what they had.
	NotSent *Warning
	// Rollout is nil for an object that has no rollout. It may also be nil while NotSent is set.
	Rollout *rollout.Summary
}

// Device is one assigned device, with its reports sorted by source.
type Device struct {
	Name    string
	Reports []Report
	// Stale is true for a device with which the bridge has lost contact. It may
	// hold reports that the bridge, having restarted since, does not know.
	Stale bool
}

// Report is what one source on a device reports. One that is not Fresh, because its device is
// stale or its ttl has passed, holds only its counters and its [Rule.Result].
type Report struct {
	topics.ReportBody
	Source string
	Fresh  bool
	// Expired is true if the source gave a status that is not Fresh, and has not withdrawn it.
	Expired bool
	// Changed is when the bridge first received the report's present content.
	Changed time.Time
}

// Outcome is what a rule returns besides its edits.
type Outcome struct {
	State
	// FaultsAreFinal says that the status is made from Faults, which must then be saved first and kept.
	FaultsAreFinal bool
	// Warnings become Events on the object.
	Warnings []Warning
}

// Warning explains something that the rule left out or could not do.
type Warning struct {
	Reason  string // CamelCase
	Message string
}
