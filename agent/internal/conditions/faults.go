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
func (e *Evaluator) weigh(r rule, in Input) (c topics.Condition, judged bool) {
	findings := r.find(e, in)
	var faults []fault
	for _, f := range e.faults[r.conditionType] {
		if e.review(&f, findings, in) {
			faults = append(faults, f)
		} else {
			delete(e.waits, f.key())
		}
	}
	for _, f := range findings {
		known := slices.ContainsFunc(faults, func(old fault) bool { return old.key() == f.key() })
		if f.level == bad && !known && len(faults) < 2*topics.MaxItems {
			faults = append(faults, fault{Subject: f.key().subject, Reason: f.reason, Detail: message(f.detail), BootID: in.BootID})
		}
	}
	e.faults[r.conditionType] = faults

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
func (e *Evaluator) review(f *fault, findings []finding, in Input) bool {
	i := slices.IndexFunc(findings, func(found finding) bool { return found.key() == f.key() })
	if i < 0 {
		// After a boot, the wait is for drivers and mounts that come up later than the agent.
		long, booted := e.waited(f.key(), missing, in.Now) >= in.Limits.ClearAfter, f.BootID != in.BootID
		f.Missing = f.Missing || long || booted
		return !e.ignores(*f, in) && (!booted || !long)
	}
	f.BootID, f.Missing = in.BootID, false
	found := findings[i]
	if found.level == fine {
		return found.flickers && e.waited(f.key(), quiet, in.Now) < in.Limits.ClearAfter
	}
	delete(e.waits, f.key())
	if found.steady && found.level == bad {
		f.Detail = message(found.detail)
	}
	return true
}

// ignores reports whether the config is why a fault's subject has no reading, or says not to judge it.
func (e *Evaluator) ignores(f fault, in Input) bool {
	listed := func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return subjectLine(name) == f.Subject })
	}
	switch f.Reason {
	case "LowDiskSpace", "LowInodes", "TurnedReadOnly":
		return listed(in.Limits.ReadOnlyMounts) || len(in.Mounts) > 0 && !listed(in.Mounts)
	case "DriverFault", "GPULost", "MemoryErrors":
		return listed(in.Limits.IgnoreSensors) || in.NVMLOff
	case "RenewalDue": // the agent does not start with a certificate that it cannot read
		return true
	}
	return listed(in.Limits.IgnoreSensors)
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

func (e *Evaluator) waited(key faultKey, cause waitCause, now time.Time) time.Duration {
	if w := e.waits[key]; w.cause != cause || now.Before(w.since) {
		e.waits[key] = wait{cause, now}
	}
	return now.Sub(e.waits[key].since)
}

func (e *Evaluator) atFault(conditionType string, f finding) bool {
	return slices.ContainsFunc(e.faults[conditionType], func(old fault) bool { return old.key() == f.key() })
}
