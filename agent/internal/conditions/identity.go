package conditions

import (
	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/topics"
)

var identityProblem = rule{
	conditionType: "IdentityProblem",
	healthyReason: "IdentitySound",
	reasons: []reason{
		{"BundleUnusable", "the bundle file is damaged, is another's or does not connect, and the last good one is in use", "it works"},
		{"RenewalFailing", "the bridge refuses a renewal or does not answer, or the new certificate does not connect", "it is renewed"},
		{"MoveFailed", "the device has been ordered to another broker, and has gone back", "it has moved"},
		{"NotSaved", "the identity cannot be written to the data directory, so a restart would lose a renewal or a move", "it is saved"},
	},
	find: findIdentityProblems,
}

// findIdentityProblems finds nothing on a device that has never had such a problem,
// so that nearly all devices save the bytes of this condition.
func findIdentityProblems(e *Evaluator, in Input) (all []finding) {
	p := in.IdentityProblems
	if _, before := e.last[topics.IdentityProblem]; !before && p == (identity.Problems{}) {
		return nil
	}
	for _, f := range []finding{
		{subject: "bundle", reason: "BundleUnusable", detail: p.Bundle},
		{subject: "client certificate", reason: "RenewalFailing", detail: p.Renewal},
		{subject: "move", reason: "MoveFailed", detail: p.Move},
		{subject: "data directory", reason: "NotSaved", detail: p.Disk},
	} {
		f.level = badIf(f.detail != "")
		all = append(all, f)
	}
	return all
}
