package sampler

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/topics"
)

func TestTopProcessesAreTakenWhenAPressureTurnsTrueAndNotTooOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e diagnostics
		turn := func(c topics.Condition) bool {
			e.update(t.Context(), []topics.Condition{c}, func(_ context.Context, by hw.Order, _ int) []hw.Process {
				if by != hw.ByThreads {
					t.Errorf("for %s they are ordered by %v", c.Type, by)
				}
				return []hw.Process{{Name: "fork\nbomb"}}
			})
			found := e.processes[c.Type]
			return len(found) == 1 && found[0].Name == "fork bomb"
		}
		taken := 0
		for range 120 {
			if turn(topics.Condition{Type: topics.PIDPressure, Status: true}) {
				taken++
			}
			if turn(topics.Condition{Type: topics.PIDPressure, Status: true, Unknown: true}) || turn(topics.Condition{Type: topics.PIDPressure}) ||
				turn(topics.Condition{Type: topics.DiskPressure, Status: true}) {
				t.Fatal("there are processes, and no pressure to blame them for")
			}
			time.Sleep(time.Minute)
		}
		if taken != 2*diagnosticsPerHour {
			t.Errorf("they were taken %d times in two hours", taken)
		}
	})
}
