package conditions

import (
	"fmt"
	"strconv"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

const maxSubjectBytes = 256

// A finding is what a rule found of one thing, such as a mount or a sensor.
type finding struct {
	subject string
	reason  string
	level   level
	// detail says what is wrong if the level is bad. The first wording stays
	// while the fault lasts, because a changed state is sent again.
	detail string
	// updatesDetail is for a detail that changes seldom, and so may be kept current.
	updatesDetail bool
	// debounce is for an on-off reading, which must stay off for a while to clear.
	debounce bool
}

type level int

const (
	fine level = iota
	near       // neither raises a condition nor clears it
	bad
	unanswered // the source does not answer, and this is its only finding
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

// usageFinding evaluates how much of something is in use. Without a total there is no finding.
func (in Input) usageFinding(subject, reason, what string, used, total, limit float64) []finding {
	if total <= 0 {
		return nil
	}
	f := finding{subject: subject, reason: reason, updatesDetail: true, level: above(100*used/total, limit, in.Thresholds.HysteresisPercent)}
	if f.level == bad {
		f.detail = fmt.Sprintf("%s reached %g%%", what, limit)
	}
	return []finding{f}
}

func (f finding) key() faultKey { return faultKey{subjectLine(f.subject), f.reason} }

// subjectLine quotes a name that is not fit for a message, so that it stays distinct from other names.
func subjectLine(name string) string {
	if input.Line(name, maxSubjectBytes) != name {
		return input.Line(strconv.Quote(name), maxSubjectBytes)
	}
	return name
}

func message(text string) string { return input.Line(text, topics.MaxTextBytes) }
