package conditions

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

const (
	// forgetAfter is how long a fault is believed once its reading has gone missing.
	forgetAfter     = 5 * time.Minute
	maxSubjectBytes = 256
)

// A finding is a rule's verdict on one thing, such as a mount or a sensor.
type finding struct {
	subject string
	reason  string
	level   level
	// detail says what is wrong if the level is bad. The first wording stays
	// while the fault lasts, because a changed state is sent again.
	detail string
	// steady marks a detail that changes seldom, and so may be kept current.
	steady bool
	// flickers marks an on-off reading, which must stay off for a while to clear.
	flickers bool
	// note is the condition's message while it is healthy.
	note string
}

type level int

const (
	fine level = iota
	near       // neither raises a condition nor clears it
	bad
)

func above(value, limit, hysteresis float64) level {
	switch {
	case value >= limit:
		return bad
	case value >= limit-hysteresis:
		return near
	}
	return fine
}

func badIf(fault bool) level {
	if fault {
		return bad
	}
	return fine
}

// share judges how much of something is in use. Without a total there is nothing to judge.
func (j *Judge) share(subject, reason, what string, used, total, limit float64) []finding {
	if total <= 0 {
		return nil
	}
	return []finding{{
		subject: subject, reason: reason, steady: true,
		level:  above(100*used/total, limit, j.limits.HysteresisPercent),
		detail: fmt.Sprintf("%s reached %g%%", what, limit),
	}}
}

// prefix opens the message of a true condition. It is how the judge knows the
// culprit again, also after a restart.
func (f finding) prefix() string {
	if input.Line(f.subject, maxSubjectBytes) != f.subject {
		return input.Line(strconv.Quote(f.subject), maxSubjectBytes) + ": "
	}
	return f.subject + ": "
}

func (f finding) condition(conditionType string) topics.Condition {
	return topics.Condition{Type: conditionType, Status: true, Reason: f.reason, Message: message(f.prefix() + f.detail)}
}

// weigh turns findings into a condition. A true one names one culprit, and
// stays as it is until that culprit is well.
func (j *Judge) weigh(r rule, findings []finding, now time.Time) (c topics.Condition, judged bool) {
	if before := j.last[r.conditionType]; before.Status {
		if c, holds := j.hold(before, findings, now); holds {
			return c, true
		}
	}
	delete(j.waits, r.conditionType)
	if len(findings) == 0 {
		return topics.Condition{}, false
	}
	if i := slices.IndexFunc(findings, func(f finding) bool { return f.level == bad }); i >= 0 {
		return findings[i].condition(r.conditionType), true
	}
	return topics.Condition{Type: r.conditionType, Reason: r.healthyReason, Message: message(findings[0].note)}, true
}

// hold reports whether the culprit of a true condition still keeps it true.
func (j *Judge) hold(c topics.Condition, findings []finding, now time.Time) (topics.Condition, bool) {
	i := slices.IndexFunc(findings, func(f finding) bool {
		return f.reason == c.Reason && strings.HasPrefix(c.Message+" ", f.prefix())
	})
	if i < 0 {
		return c, j.waited(c.Type, missing, now) < forgetAfter
	}
	culprit := findings[i]
	if culprit.level == fine {
		return c, culprit.flickers && j.waited(c.Type, quiet, now) < j.limits.ClearAfter
	}
	delete(j.waits, c.Type)
	if culprit.steady && culprit.level == bad {
		return culprit.condition(c.Type), true
	}
	return c, true
}

// A wait is the time for which a culprit has been missing, or quiet.
type wait struct {
	cause waitCause
	since time.Time
}

type waitCause int

const (
	missing waitCause = iota + 1
	quiet
)

func (j *Judge) waited(conditionType string, cause waitCause, now time.Time) time.Duration {
	if w := j.waits[conditionType]; w.cause != cause || now.Before(w.since) {
		j.waits[conditionType] = wait{cause, now}
	}
	return now.Sub(j.waits[conditionType].since)
}

func message(text string) string { return input.Line(text, topics.MaxTextBytes) }
