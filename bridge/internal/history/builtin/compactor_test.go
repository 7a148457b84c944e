package builtin

import (
	"testing"
	"time"
)

// The block of 10:00 to 10:30 has only a late point, and would complete the range from 9:00, while the head has the others of its time.
func TestMergingLatePointsLosesNoneOfTheHead(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	for _, minutesAgo := range []int{180, 145, 115, 100, 80, 110, 85} {
		r.store(sample("a", minutesAgo))
	}
	r.maintain()
	r.killed(nil).expect("a", 180, 145, 115, 110, 100, 85, 80)

	// Once the head has moved on, they are merged.
	r.store(sample("a", 40))
	r.maintain()
	if meta := r.db.Blocks()[0].Meta(); meta.MaxTime-meta.MinTime <= 2*blockRange.Milliseconds() {
		t.Errorf("the oldest block has only %s to %s", formatMillis(meta.MinTime), formatMillis(meta.MaxTime))
	}
	r.killed(nil).expect("a", 180, 145, 115, 110, 100, 85, 80, 40)
}

// A block of late points ends with its half hour, which may be in the future.
func TestLiveRecordsNeedNoLookupAfterAnOpening(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	r.store(sample("a", 20))
	r.store(sample("a", 25))
	r.maintain()
	r.o.Now = func() time.Time { return noon.Add(-19 * time.Minute) }
	r = r.reopen(nil)
	entries := []entry{{device: "a", points: []point{{millis: noon.Add(-18 * time.Minute).UnixMilli()}}}}
	if r.db.newest.markLate(entries, 0); entries[0].late {
		t.Error("a record that is newer than all others counts as late")
	}
}
