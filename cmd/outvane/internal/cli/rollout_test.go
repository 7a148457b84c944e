package cli

import (
	"strings"
	"testing"
)

func TestAMistypedRolloutCommandFails(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"rollout stauts ecfg/a":                      "use status, history",
		"rollout status":                             "usage: outvane rollout status KIND/NAME",
		"rollout status shops":                       "write KIND/NAME",
		"rollout status ecfg/a --timeout -1s":        "cannot be negative",
		"rollout status ecfg a --timeout 2d":         "no cluster is configured",
		"rollout -n b pause esvc/a/c":                "give only one",
		"rollout undo ecfg/a --dry-run=perhaps":      "use one of none, client, server",
		"rollout history ecfg/a --revision 1 -o csv": "use -o json",
	} {
		var stdout, stderr strings.Builder
		if status := Run(t.Context(), strings.Fields(line), &stdout, &stderr); status != 1 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%q: status %d and %q, want %q", line, status, &stderr, want)
		}
	}
}
