package conditions

import (
	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/topics"
)

// ready is true unless a gating check fails. It is undecided, and false, while
// such a check has yet to answer on a device with no earlier result.
func (e *Evaluator) ready(results []checks.Result) (c topics.Condition, decided bool) {
	before, known := e.last[topics.Ready]
	var failing, failure, awaited string
	for _, result := range results {
		if !result.GatesReady {
			continue
		}
		switch check, evaluated := e.check(result); {
		case !evaluated:
			awaited = result.Name + ": waiting for the first result"
		case check.Status:
		case failing == "" || result.Name == e.notReadyCheck: // it names the same check for as long as that fails
			failing, failure = result.Name, check.Message
		}
	}
	e.notReadyCheck = failing
	notReady := topics.Condition{Type: topics.Ready, Reason: topics.EdgeNotReady}
	switch {
	case failing != "":
		notReady.Message = message(failing + ": " + failure)
		return notReady, true
	case awaited == "":
		return topics.Condition{Type: topics.Ready, Status: true, Reason: topics.EdgeReady}, true
	case known:
		return before, true
	}
	notReady.Message = awaited
	return notReady, false
}
