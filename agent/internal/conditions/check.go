package conditions

import (
	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/topics"
)

const failedEarlier = "a check failed before the agent restarted"

// check is the condition of an operator's check. It keeps the last run's result
// until this run has one, and the first error for as long as the check fails.
func (e *Evaluator) check(result checks.Result) (c topics.Condition, evaluated bool) {
	before, known := e.last[result.Name]
	switch {
	case result.Pending:
		return before, known
	case result.Err == nil:
		return topics.Condition{Type: result.Name, Check: true, Status: true, Reason: "CheckPassed"}, true
	case known && !before.Status && e.failedInThisRun[result.Name]:
		return before, true
	}
	return topics.Condition{Type: result.Name, Check: true, Reason: "CheckFailed", Message: message(result.Err.Error())}, true
}
