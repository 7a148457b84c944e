package groups

import (
	"fmt"
	"testing"

	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

func TestATotalCountsOnlyWhatIsJudged(t *testing.T) {
	device := func(ready, hot bool) fleet.Device {
		return fleet.Device{
			Liveness: fleet.Online, Sample: &topics.Sample{Readings: topics.Readings{CPU: &topics.CPU{UsagePercent: 25}}},
			State: &topics.State{
				Capacity:   topics.Resources{CPUCores: 4},
				Conditions: []topics.Condition{{Type: topics.Ready, Status: ready}, {Type: topics.ThermalPressure, Status: hot}},
			},
		}
	}
	total := newTotal("shops")
	total.add(device(true, false), fleet.Online)
	total.add(device(false, true), fleet.Online)
	total.add(device(true, true), fleet.Pending)
	total.add(fleet.Device{Liveness: fleet.Lost}, fleet.Lost)
	want := "{shops map[lost:1 not_ready:1 ready:1 stopped:0 unknown:1] map[ThermalPressure:1] map[cpu:{2 8 0}]}"
	if got := fmt.Sprint(total); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
