package conditions

import (
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

// A fault is a bad finding that nothing has disproved since.
type fault struct {
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
	Detail  string `json:"detail"`
	// BootID is the last boot in which the subject was read.
	BootID string `json:"bootId,omitempty"`
	// Missing is true once its reading has been gone for longer than a hiccup.
	Missing bool `json:"missing,omitempty"`
}

func (f fault) key() faultKey { return faultKey{f.Subject, f.Reason} }

type faultKey struct{ subject, reason string }

// weigh turns findings into a condition. A true one names its oldest fault.
func (j *Judge) weigh(r rule, in Input) (c topics.Condition, judged bool) {
	findings := r.find(j, in)
	var faults []fault
	for _, f := range j.faults[r.conditionType] {
		if j.review(&f, findings, in) {
			faults = append(faults, f)
		} else {
			delete(j.waits, f.key())
		}
	}
	for _, f := range findings {
		known := slices.ContainsFunc(faults, func(old fault) bool { return old.key() == f.key() })
		if f.level == bad && !known && len(faults) < 2*topics.MaxItems {
			faults = append(faults, fault{Subject: f.key().subject, Reason: f.reason, Detail: message(f.detail), BootID: in.BootID})
		}
	}
	j.faults[r.conditionType] = faults

	c = topics.Condition{Type: r.conditionType, Status: len(faults) > 0}
	switch i := slices.IndexFunc(faults, func(f fault) bool { return !f.Missing }); {
	case i >= 0:
		c.Reason, c.Message = faults[i].Reason, message(faults[i].Subject+": "+faults[i].Detail)
	case len(faults) > 0:
		c.Unknown, c.Reason, c.Message = true, topics.ReadingMissing, message(faults[0].Subject+": no reading; before that, "+faults[0].Detail)
	case len(findings) > 0:
		c.Reason, c.Message = r.healthyReason, message(findings[0].note)
	default:
		return topics.Condition{}, false
	}
	return c, true
}

// review brings a fault up to date, and reports whether it still stands.
func (j *Judge) review(f *fault, findings []finding, in Input) bool {
	i := slices.IndexFunc(findings, func(found finding) bool { return found.key() == f.key() })
	if i < 0 {
		// After a boot, the wait is for drivers and mounts that come up later than the agent.
		long, booted := j.waited(f.key(), missing, in.Now) >= j.limits.ClearAfter, f.BootID != in.BootID
		f.Missing = f.Missing || long || booted
		return !j.ignores(*f, in) && (!booted || !long)
	}
	f.BootID, f.Missing = in.BootID, false
	found := findings[i]
	if found.level == fine {
		return found.flickers && j.waited(f.key(), quiet, in.Now) < j.limits.ClearAfter
	}
	delete(j.waits, f.key())
	if found.steady && found.level == bad {
		f.Detail = message(found.detail)
	}
	return true
}

// ignores reports whether the config is why a fault's subject has no reading, or says not to judge it.
func (j *Judge) ignores(f fault, in Input) bool {
	listed := func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return subjectLine(name) == f.Subject })
	}
	switch f.Reason {
	case "LowDiskSpace", "LowInodes", "TurnedReadOnly":
		return listed(j.limits.ReadOnlyMounts) || len(in.Mounts) > 0 && !listed(in.Mounts)
	case "DriverFault", "GPULost", "MemoryErrors":
		return listed(j.limits.IgnoreSensors) || in.NVMLOff
	case "RenewalDue": // the agent does not start with a certificate that it cannot read
		return true
	}
	return listed(j.limits.IgnoreSensors)
}

// A wait is the time for which a fault's subject has been missing, or quiet.
type wait struct {
	cause waitCause
	since time.Time
}

type waitCause int

const (
	missing waitCause = iota + 1
	quiet
)

func (j *Judge) waited(key faultKey, cause waitCause, now time.Time) time.Duration {
	if w := j.waits[key]; w.cause != cause || now.Before(w.since) {
		j.waits[key] = wait{cause, now}
	}
	return now.Sub(j.waits[key].since)
}

func (j *Judge) atFault(conditionType string, f finding) bool {
	return slices.ContainsFunc(j.faults[conditionType], func(old fault) bool { return old.key() == f.key() })
}
