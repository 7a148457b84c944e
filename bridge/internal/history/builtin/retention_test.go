package builtin

import (
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

func TestHistoryGoesWhenItIsPastTheRetention(t *testing.T) {
	now := noon
	r := open(t, Options{Retention: 24 * time.Hour, Now: func() time.Time { return now }})
	r.store(sample("a", 1), sample("a", 23*60), event("a", 23*60, "old"), sample("a", 10*60))
	r.maintain()

	now = noon.AddDate(1, 0, 0) // a wrong clock
	r = r.reopen(nil)
	r.expect("a", 23*60, 10*60, 1)

	now = noon.Add(5 * time.Hour)
	r.store(sample("b", -3*60), sample("b", -5*60))
	r.maintain()
	r.expect("a", 10*60, 1)
	r.expectEvents(EventQuery{}, "")
}

func TestTheOldestHistoryGoesWhenTheStoreIsTooLarge(t *testing.T) {
	r := open(t, Options{})
	r.store(samples("a", 1, 3*day, 2*day)...)
	r.maintain()
	r.close()
	r.forgetHeadChunks()
	r.o.RetentionBytes = dirBytes(r.tsdbPath()) - 1
	r = r.reopen(nil)
	r.expect("a", 2*day, 1)
	r.expectLog("to keep to --retention-bytes", 1)
	if got := r.try(sample("a", 3*day+1)); got.Outcome != history.Retry || got.Refused != topics.RefusedOld || !strings.Contains(got.Reason, "--retention-bytes") {
		t.Errorf("a record that would go at once: %+v", got)
	}
}
