package series

import (
	"testing"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

func TestAWorkloadsStateAndImageAreSeries(t *testing.T) {
	sample := topics.Sample{Readings: topics.Readings{
		Units:      []topics.Unit{{Name: "a.service", State: topics.StateCrashLooping, Restarts: new(int64(7))}},
		Containers: []topics.Container{{Name: "web", State: topics.StateRunning, Image: "nginx:1"}},
	}}
	got := values(t, history.Record{Device: "box", Sample: &sample})
	for series, want := range map[string]float64{
		"unit_running unit=a.service": 0, "unit_failed unit=a.service": 1, "unit_restarts_total unit=a.service": 7,
		"container_running container=web": 1, "container_failed container=web": 0, "container_info container=web image=nginx:1": 1,
	} {
		if value, ok := got[series]; !ok || value != want {
			t.Errorf("%s is %v (%v), want %v", series, value, ok, want)
		}
	}
}
