package conditions

import (
	"strings"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/topics"
)

// ready is true unless a gating check fails. It is undecided, and false, while
// such a check has yet to answer on a device with no earlier verdict.
func (e *Evaluator) ready(results []checks.Result) (c topics.Condition, decided bool) {
	before, known := e.last[topics.Ready]
	var failure, awaited string
	for _, result := range results {
		if !result.GatesReady {
			continue
		}
		prefix := result.Name + ": "
		switch check, judged := e.check(result); {
		case !judged:
			awaited = prefix + "waiting for the first result"
		case check.Status:
		case failure == "" || strings.HasPrefix(before.Message, prefix):
			failure = prefix + check.Message
		}
	}
	notReady := topics.Condition{Type: topics.Ready, Reason: topics.EdgeNotReady}
	switch {
	case failure != "":
		notReady.Message = message(failure)
		return notReady, true
	case awaited == "":
		return topics.Condition{Type: topics.Ready, Status: true, Reason: topics.EdgeReady}, true
	case known:
		return before, true
	}
	notReady.Message = awaited
	return notReady, false
}
