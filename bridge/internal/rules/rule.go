// Package rules turns the reports of an object's devices into its status. Each
// rule is a pure function in a file of its own, which registers it for its line in package kinds.
package rules

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/outvane/outvane/topics"
)

// Rule says how one kind of object is aggregated.
type Rule struct {
	Kind schema.GroupVersionKind
	// Apply edits object, the caller's copy, to show what the devices say.
	// Applied to its own result, it changes nothing.
	Apply func(object *unstructured.Unstructured, in Input) Outcome
	// Clear takes out of object what Apply put there, as far as the API server allows.
	Clear func(object *unstructured.Unstructured, written []string)
	// Eager rules are applied even while no device has a report. Others are cleared then.
	Eager bool
	// Result, if set, returns the part of a report's status that must outlive the
	// bridge and the device's link. Apply then sees only that part, once it is safe.
	Result func(status []byte) ([]byte, error)
	// Unrecorded stands in for [Input.Written] where a bridge that kept no such record wrote to the object.
	Unrecorded []string
	// Inputs are what a custom rule reads, for its devices to check reports against.
	Inputs []topics.RuleInput
}

// Input is all that a rule may know besides the object.
type Input struct {
	// Devices are all that the object is assigned to, silent ones too, sorted by name.
	Devices []Device
	// Skipped are the devices of a Job that the operator has let go, sorted. They are not among Devices.
	Skipped []string
	// Written is the last [Outcome.Written] for this object.
	Written []string
	Now     time.Time
	// Verified is the time up to which the status is to say that its evidence holds. It moves in
	// steps, so that showing it costs few writes, and is zero while there is no such time.
	Verified time.Time
	// CutOff is true while the bridge has long been unable to judge its devices, and CutOffCause says why.
	CutOff      bool
	CutOffCause string
	// Held, if set, says why the object as it stands is not sent. Its devices keep what they had.
	Held *Warning
}

// Device is one assigned device, with its reports sorted by source.
type Device struct {
	Name    string
	Reports []Report
	// Stale is true for a device that was there once and is not heard now. It may
	// hold reports that the bridge, having restarted since, does not know.
	Stale bool
}

// Report is one source's word. One that is not Fresh, because its device is
// stale or its ttl has passed, holds only its counters and its [Rule.Result].
type Report struct {
	topics.ReportBody
	Source string
	Fresh  bool
	// Lapsed is true if the source gave a status that is not Fresh, and has not withdrawn it.
	Lapsed bool
	// Changed is when the bridge first heard the report's present content.
	Changed time.Time
}

// Outcome is what a rule has to say besides its edits.
type Outcome struct {
	// Written names, sorted, the entries that the rule put in lists that it
	// shares with other writers, and the faults that it waits to see mended.
	Written []string
	// Warnings become Events on the object.
	Warnings []Warning
}

// Warning explains something that the rule left out or could not do.
type Warning struct {
	Reason  string // CamelCase
	Message string
}
