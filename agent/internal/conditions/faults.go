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
	// Missing is true once its reading has been gone for ClearAfter, or since a boot.
	Missing bool `json:"missing,omitempty"`
}

func (f fault) key() faultKey { return faultKey{f.Subject, f.Reason} }

type faultKey struct{ subject, reason string }

// evaluate turns findings into a condition. A true condition names its oldest fault.
func (e *Evaluator) evaluate(r rule, in Input) (c topics.Condition, evaluated bool) {
	findings := r.find(e, in)
	var faults []fault
	for _, f := range e.faults[r.conditionType] {
		if e.updateFault(r, &f, findings, in) {
			faults = append(faults, f)
		} else {
			delete(e.timers, f.key())
		}
	}
	for _, f := range findings {
		known := slices.ContainsFunc(faults, func(old fault) bool { return old.key() == f.key() })
		if f.level == bad && !known && len(faults) < 2*topics.MaxItems {
			faults = append(faults, fault{Subject: f.key().subject, Reason: f.reason, Detail: message(f.detail), BootID: in.BootID})
		}
	}
	if len(faults) > 0 {
		e.faults[r.conditionType] = faults
	} else {
		delete(e.faults, r.conditionType)
	}

	c = topics.Condition{Type: r.conditionType, Status: len(faults) > 0}
	switch i := slices.IndexFunc(faults, func(f fault) bool { return !f.Missing }); {
	case i >= 0:
		c.Reason, c.Message = faults[i].Reason, message(faults[i].Subject+": "+faults[i].Detail)
	case len(faults) > 0:
		c.Unknown, c.Reason, c.Message = true, topics.ReadingMissing, message(faults[0].Subject+": no reading; before that, "+faults[0].Detail)
	case len(findings) > 0 && findings[0].level == unanswered:
		c.Status, c.Unknown, c.Reason, c.Message = true, true, topics.NoAnswer, message(findings[0].subject+" cannot be asked: "+findings[0].detail)
	case len(findings) > 0:
		c.Reason = r.healthyReason
	default:
		return topics.Condition{}, false
	}
	return c, true
}

// updateFault brings a fault up to date, and reports whether it still stands.
func (e *Evaluator) updateFault(r rule, f *fault, findings []finding, in Input) bool {
	i := slices.IndexFunc(findings, func(found finding) bool { return found.key() == f.key() })
	if i < 0 {
		// After a boot, the wait is for drivers and mounts that come up later than the agent.
		expired, rebooted := e.elapsed(f.key(), missing, in.Now) >= in.Thresholds.ClearAfter, f.BootID != in.BootID
		f.Missing = f.Missing || expired || rebooted
		return !r.excludes(f.Subject, in) && (!rebooted || !expired)
	}
	f.BootID, f.Missing = in.BootID, false
	found := findings[i]
	if found.level == fine {
		return found.debounce && e.elapsed(f.key(), healthy, in.Now) < in.Thresholds.ClearAfter
	}
	delete(e.timers, f.key())
	if found.updatesDetail && found.level == bad {
		f.Detail = message(found.detail)
	}
	return true
}

// excludes reports whether the settings are why a subject has no reading, or say not to evaluate it.
func (r rule) excludes(subject string, in Input) bool {
	return listed(in.Thresholds.IgnoreSensors, subject) || r.excluded != nil && r.excluded(subject, in)
}

func listed(names []string, subject string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return subjectLine(name) == subject })
}

// A timer says since when a fault's subject has been missing, or healthy.
type timer struct {
	cause timerCause
	since time.Time
}

type timerCause int

const (
	missing timerCause = iota + 1
	healthy
)

func (e *Evaluator) elapsed(key faultKey, cause timerCause, now time.Time) time.Duration {
	if t := e.timers[key]; t.cause != cause || now.Before(t.since) {
		e.timers[key] = timer{cause, now}
	}
	return now.Sub(e.timers[key].since)
}

func (e *Evaluator) atFault(conditionType string, f finding) bool {
	return slices.ContainsFunc(e.faults[conditionType], func(old fault) bool { return old.key() == f.key() })
}
