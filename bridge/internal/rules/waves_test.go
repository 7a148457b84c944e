package rules

import (
	"testing"

	"github.com/outvane/outvane/api/v1alpha1"
)

func TestARolloutThatFailuresBlockAtASiteIsStalled(t *testing.T) {
	status := v1alpha1.RolloutStatus{
		Phase: v1alpha1.RolloutComplete, MaxFailures: 1, RolloutCounts: v1alpha1.RolloutCounts{Devices: 3, Updated: 1, Failed: 1, Waiting: 1},
	}
	for blocked, want := range map[bool]string{false: v1alpha1.ReasonDevicesNotReady, true: v1alpha1.ReasonDevicesFailed} {
		if reason, _, isStalled := rolloutReadiness(status, blocked); reason != want || isStalled != blocked {
			t.Errorf("blocked %v: got %s, stalled %v", blocked, reason, isStalled)
		}
	}
}
