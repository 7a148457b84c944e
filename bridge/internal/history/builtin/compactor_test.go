package builtin

import (
	"testing"
	"time"
)

// The block of 10:00 to 10:30 has only a late point, and would complete the range from 9:00, while the head has the others of its time.
func TestMergingLatePointsLosesNoneOfTheHead(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	for _, minutesAgo := range []int{120, 97, 77, 67, 53, 73, 57} {
		r.store(sample("a", minutesAgo))
	}
	r.maintain()
	r.killed(nil).expect("a", 120, 97, 77, 73, 67, 57, 53)

	// Once the head has moved on, they are merged.
	r.store(sample("a", 27))
	r.maintain()
	if meta := r.db.Blocks()[0].Meta(); meta.MaxTime-meta.MinTime <= 2*BlockRange.Milliseconds() {
		t.Errorf("the oldest block has only %s to %s", formatMillis(meta.MinTime), formatMillis(meta.MaxTime))
	}
	r.killed(nil).expect("a", 120, 97, 77, 73, 67, 57, 53, 27)
}

// A block of late points ends with its range, which may be in the future.
func TestLiveRecordsNeedNoLookupAfterAnOpening(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	r.store(sample("a", 14))
	r.store(sample("a", 17))
	r.maintain()
	r.o.Now = func() time.Time { return noon.Add(-13 * time.Minute) }
	r = r.reopen(nil)
	entries := []entry{{device: "a", points: []point{{millis: noon.Add(-12 * time.Minute).UnixMilli()}}}}
	if r.db.newest.markLate(entries, 0); entries[0].late {
		t.Error("a record that is newer than all others counts as late")
	}
}
