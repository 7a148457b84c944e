// Package conditions judges a device's health from its readings. It does no
// I/O and reads no clock. Each condition is one file, and one line in rules.
package conditions

import (
	"slices"
	"time"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/topics"
)

// rules are the built-in conditions, in the order in which they follow Ready.
var rules = []rule{
	{topics.MemoryPressure, "SufficientMemory", memory},
	{topics.DiskPressure, "SufficientDisk", disk},
	{topics.PIDPressure, "SufficientPIDs", pids},
	{topics.ThermalPressure, "TemperatureNormal", thermal},
	{topics.UnderVoltage, "VoltageNormal", voltage},
	{topics.ReadOnlyFilesystem, "NoneTurnedReadOnly", readOnly},
	{topics.GPUFault, "GPUsAnswer", gpu},
	{topics.ClockUnsynchronized, "ClockSynchronized", clock},
	{topics.BufferPressure, "SufficientBuffer", buffer},
	{topics.CertificateExpiring, "CertificateValid", certificate},
	{topics.HistoryRefused, "NothingRefused", history},
}

// Builtin returns the types of the built-in conditions, Ready aside.
func Builtin() (types []string) {
	for _, r := range rules {
		types = append(types, r.conditionType)
	}
	return types
}

type rule struct {
	conditionType string
	healthyReason string
	// find returns a finding for each thing that it can judge, healthy or not.
	find func(*Judge, Input) []finding
}

// Input is what is known of a device at one moment.
type Input struct {
	// Now should carry a monotonic reading, so that a step of the clock shortens no wait.
	Now      time.Time
	Readings topics.Readings
	// BufferFill is the share of the buffer in use, from 0 to 1.
	BufferFill float64
	// BufferError says why the buffer cannot write to its disk.
	BufferError error
	// HistoryRefusal is what the receiver said of records that the device keeps for it.
	HistoryRefusal string
	// ClockOffset is the distance from the bridge's clock. Nil means unknown.
	ClockOffset *time.Duration
	// CertificateExpiry is zero where there is no client certificate.
	CertificateExpiry time.Time
	Checks            []checks.Result
}

// Judge remembers enough of earlier inputs to keep conditions steady. It is
// not safe for concurrent use.
type Judge struct {
	limits   Thresholds
	started  time.Time
	last     map[string]topics.Condition
	waits    map[string]wait // by type, for true conditions that are about to end
	writable writableMounts
}

// NewJudge returns a judge that carries on from previous, the conditions of the
// agent's last run, so that a restart repeats no change.
func NewJudge(t Thresholds, previous []topics.Condition) *Judge {
	j := &Judge{limits: t, last: byType(previous), waits: map[string]wait{}}
	j.writable = recallWritable(j.last[topics.ReadOnlyFilesystem].Message)
	// A stored message may hold a check's output, which this run may not be allowed to publish.
	for name, c := range j.last {
		if !c.Status && (c.Check || name == topics.Ready) {
			c.Message = failedEarlier
			j.last[name] = c
		}
	}
	return j
}

// Judge returns all conditions that can be judged, Ready first, and those among
// them whose status changed or that first appear unhealthy.
func (j *Judge) Judge(in Input) (all, changed []topics.Condition) {
	if j.started.IsZero() {
		j.started = in.Now
	}
	ready, decided := j.ready(in.Checks)
	if decided {
		all = append(all, ready)
	}
	for _, r := range rules {
		if c, ok := j.weigh(r, r.find(j, in), in.Now); ok {
			all = append(all, c)
		}
	}
	for _, result := range in.Checks {
		if c, ok := j.check(result); ok && !slices.ContainsFunc(rules, func(r rule) bool { return r.conditionType == c.Type }) {
			all = append(all, c)
		}
	}
	for _, c := range all {
		if before, known := j.last[c.Type]; known && before.Status != c.Status || !known && !c.Healthy() {
			changed = append(changed, c)
		}
	}
	j.last = byType(all)
	if !decided {
		// Waiting for a first result is no news, so it is neither a change nor remembered.
		all = slices.Insert(all, 0, ready)
	}
	return all, changed
}

func byType(conditions []topics.Condition) map[string]topics.Condition {
	m := make(map[string]topics.Condition, len(conditions))
	for _, c := range conditions {
		m[c.Type] = c
	}
	return m
}
