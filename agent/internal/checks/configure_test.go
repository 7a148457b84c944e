package checks

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestConfigureTouchesOnlyTheChecksThatChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kept, removed atomic.Int32
		r := New(nil, "", func() {})
		r.add(Config{Name: "Kept"}, func(context.Context) error { kept.Add(1); return nil })
		r.add(Config{Name: "Removed"}, func(context.Context) error { removed.Add(1); return nil })
		start(t, r)
		synctest.Wait()

		r.Configure([]Config{{Name: "Invalid"}, {Name: "Kept"}}, "")
		if got := r.Results(); len(got) != 2 || got[1].Name != "Kept" || got[1].Pending {
			t.Errorf("at once: %+v", got)
		}
		time.Sleep(defaultPeriod + time.Second)
		if got := r.Results(); got[0].Err == nil || kept.Load() != 2 || removed.Load() != 1 {
			t.Errorf("a period later: %+v, after %d and %d tries", got, kept.Load(), removed.Load())
		}
	})
}
