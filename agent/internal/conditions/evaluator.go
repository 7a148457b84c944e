// Package conditions evaluates a device's health from its readings. It does no
// I/O and reads no clock. Each condition is one file, and one line in rules.go.
package conditions

import (
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/topics"
)

// Input is what is known of a device at one moment.
type Input struct {
	// Now should carry a monotonic reading, so that a step of the clock shortens no wait.
	Now        time.Time
	BootID     string
	Readings   topics.Readings
	Thresholds Thresholds
	// Mounts, if not empty, are the only file systems that the config asks for.
	Mounts []string
	// StorageMount is the file system that the config names as storage, if it does.
	StorageMount string
	// NVMLOff says that the config turns NVML off.
	NVMLOff bool
	// BufferFill is the share of the buffer in use, from 0 to 1.
	BufferFill float64
	// BufferError says why the buffer cannot write to its disk.
	BufferError error
	// HistoryRefusal is why the remote-write receiver refuses records, which wait on the device.
	HistoryRefusal string
	// ReportSetAside names the reports that are too large to send.
	ReportSetAside string
	// ClockOffset is the distance from the bridge's clock. Nil means unknown.
	ClockOffset *time.Duration
	// CertificateExpiry is zero where there is no client certificate.
	CertificateExpiry time.Time
	IdentityProblems  identity.Problems
	Checks            []checks.Result
	Workloads         workloads.Result
}

// Evaluator remembers enough of earlier inputs to keep conditions from flapping. It is
// not safe for concurrent use.
type Evaluator struct {
	started  time.Time
	bootID   string
	last     map[string]topics.Condition // by type
	faults   map[string][]fault          // by type
	timers   map[faultKey]timer
	writable writableMounts
	// notReadyCheck is the check that Ready names while it is false.
	notReadyCheck string
	// failedInThisRun holds the checks whose last condition has an error of this run, and not [failedEarlier].
	failedInThisRun map[string]bool
	// expected are the types that a reader may look for: those evaluated in this run, and those that start unknown.
	expected []string
}

// New returns an evaluator that carries on from the agent's last run, so that a restart repeats no change.
func New(previous Checkpoint) *Evaluator {
	e := &Evaluator{
		bootID: previous.BootID, last: byType(previous.Conditions), faults: map[string][]fault{}, timers: map[faultKey]timer{},
		writable: writableMounts{}, notReadyCheck: previous.NotReadyCheck, failedInThisRun: map[string]bool{},
	}
	maps.Copy(e.faults, previous.Faults)
	for _, mount := range previous.Writable {
		e.writable[mount] = time.Time{}
	}
	for _, r := range rules {
		if r.startsUnknown {
			e.expected = append(e.expected, r.conditionType)
		}
	}
	// A stored message may hold a check's output, which this run may not be allowed to publish.
	for name, c := range e.last {
		if !c.Status && (c.Check || name == topics.Ready) {
			c.Message = failedEarlier
			e.last[name] = c
		}
	}
	return e
}

// Evaluate returns all conditions that can be evaluated, Ready first, and those among
// them whose status changed or that first appear unhealthy.
func (e *Evaluator) Evaluate(in Input) (all, changed []topics.Condition) {
	if e.started.IsZero() {
		e.started = in.Now
	}
	if e.bootID != in.BootID {
		// A check that passed before the boot says nothing of now.
		e.bootID = in.BootID
		maps.DeleteFunc(e.last, func(_ string, c topics.Condition) bool { return c.Status && c.Healthy() })
	}
	all = make([]topics.Condition, 0, len(e.last))
	ready, decided := e.ready(in.Checks)
	if decided {
		all = append(all, ready)
	}
	for _, r := range rules {
		if c, ok := e.evaluate(r, in); ok {
			all = append(all, c)
		}
	}
	for _, result := range in.Checks {
		if c, ok := e.check(result); ok && !slices.ContainsFunc(rules, func(r rule) bool { return r.conditionType == c.Type }) {
			all = append(all, c)
		}
	}
	e.expected = slices.DeleteFunc(e.expected, in.switchesOff)
	for _, c := range all {
		if before, known := e.last[c.Type]; known && before.Value() != c.Value() || !known && !c.Healthy() {
			changed = append(changed, c)
		}
		if !slices.Contains(e.expected, c.Type) {
			e.expected = append(e.expected, c.Type)
		}
	}
	if !e.lastEquals(all) {
		e.last = byType(all)
	}
	for _, result := range in.Checks {
		if !result.Pending {
			e.failedInThisRun[result.Name] = result.Err != nil
		}
	}
	if !decided {
		// Waiting for a first result is neither a change nor stored.
		all = slices.Insert(all, 0, ready)
	}
	return all, changed
}

// switchesOff reports whether the settings no longer ask for a condition.
func (in Input) switchesOff(conditionType string) bool {
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.conditionType == conditionType }); i >= 0 {
		return rules[i].off != nil && rules[i].off(in)
	}
	return conditionType != topics.Ready && !slices.ContainsFunc(in.Checks, func(r checks.Result) bool { return r.Name == conditionType })
}

// Unknown returns the types of the conditions that are unknown, or that are absent although a reader may look for them.
func (e *Evaluator) Unknown() (types []string) {
	for _, name := range e.expected {
		if c, evaluated := e.last[name]; c.Unknown || !evaluated {
			types = append(types, name)
		}
	}
	return types
}

func (e *Evaluator) lastEquals(conditions []topics.Condition) bool {
	return len(conditions) == len(e.last) && !slices.ContainsFunc(conditions, func(c topics.Condition) bool { return e.last[c.Type] != c })
}

func byType(conditions []topics.Condition) map[string]topics.Condition {
	m := make(map[string]topics.Condition, len(conditions))
	for _, c := range conditions {
		m[c.Type] = c
	}
	return m
}
