package v1alpha1_test

import (
	"testing"

	"github.com/outvane/outvane/api/v1alpha1"
)

func TestARolloutIsCheckedWhenItIsApplied(t *testing.T) {
	create(t, "EdgeConfig", `spec: {rollout: {waves: [1, 25%, 100%], soak: 1h30m, timeout: 1.5s, maxFailures: 0, first: {matchLabels: {a: b}}, perSite: {label: site, max: 1}}}`)
	for rollout, message := range map[string]string{
		`{waves: [0]}`:          "a wave is a count",
		`{waves: [150%]}`:       "spec.rollout.waves[0]",
		`{waves: ["5"]}`:        "spec.rollout.waves[0]",
		`{soak: 2d}`:            "write a duration",
		`{soak: -1s}`:           "write a duration",
		`{timeout: 0s}`:         "write a duration",
		`{maxFailures: -1}`:     "write a count",
		`{perSite: {label: a}}`: "perSite.max",
	} {
		wantRefusal(t, shared.TryApply(t, manifest("EdgeService", "bad", "spec: {rollout: "+rollout+"}")), message)
	}
}

func TestAnUndoIsTwoRevisions(t *testing.T) {
	want := v1alpha1.Undo{From: 7, To: 0}
	if got, err := v1alpha1.ParseUndo(want.String()); got != want || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"", "7", "7:", "7:-1", "true", "7:6:5"} {
		if got, err := v1alpha1.ParseUndo(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
