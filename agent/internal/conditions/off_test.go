package conditions

import (
	"slices"
	"testing"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/topics"
)

func TestWhatTheSettingsDropIsNotUnknown(t *testing.T) {
	watched := workloads.Health{Watched: true, Answered: true}
	on := Input{
		Checks: []checks.Result{{Name: "Camera"}}, Workloads: workloads.Result{Units: watched, Containers: watched},
		Mounts: []string{"/data"}, Readings: topics.Readings{ListedMounts: []topics.ListedMount{{Mount: "/data", Mounted: true}}},
	}
	e, never := fresh(), fresh()
	if all, _ := e.Evaluate(on); len(all) < 5 {
		t.Fatalf("evaluated only %v", all)
	}
	e.Evaluate(Input{})
	if never.Evaluate(Input{}); !slices.Equal(e.Unknown(), never.Unknown()) {
		t.Errorf("got %v, want %v", e.Unknown(), never.Unknown())
	}
}
