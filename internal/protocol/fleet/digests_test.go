package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

func TestADifferenceIsMendedWithBackoff(t *testing.T) {
	r := newRig(t).join()
	r.digests.Reports = 1
	var asked []int
	for second := range 1200 {
		if r.sample(); r.take(topics.KindResync) > 0 {
			asked = append(asked, second)
		}
		r.pass(time.Second)
	}
	equal(t, "asked at", fmt.Sprint(asked), "[0 1 3 7 15 31 63 127 255 511 811 1111]")

	r.digests.Reports = 0
	r.sample()
	r.digests.State = 1
	r.sample()
	equal(t, "resyncs for a new difference", r.take(topics.KindResync), 1)
}

func TestReportsAreFreshOnlyWhileAllIsWell(t *testing.T) {
	r := newRig(t)
	r.digests.Reports = 1
	r.join()
	r.digests.Reports = r.say(topics.KindReport, report("a", topics.ReportBody{TTLSeconds: new(15.0)})) ^ r.say(topics.KindReport, report("b", topics.ReportBody{}))
	fresh := func() string { return fmt.Sprint(r.holding("a").Reports[0].Fresh, r.holding("b").Reports[0].Fresh) }
	equal(t, "before the digests agree", fresh(), "false false")
	r.sample()
	r.pass(15 * time.Second)
	equal(t, "within the ttl", fresh(), "true true")
	r.pass(TickPeriod)
	equal(t, "after the ttl", fresh(), "false true")
	r.pass(time.Minute)
	equal(t, "once stale", fresh(), "false false")
	equal(t, "reports for a namesake", len(r.DeviceReports(r.device, job("a"), "other").Reports), 0)
}

func TestALateSampleDoesNotEndAResend(t *testing.T) {
	r := newRig(t).join()
	digest := r.say(topics.KindReport, report("a", topics.ReportBody{}))
	r.say(topics.KindReport, encode(topics.Report{Index: &topics.Index{Keys: []string{"job.batch/a/a/default"}, Digest: digest}}))
	r.sample() // made before the report
	equal(t, "reports", len(r.holding("a").Reports), 1)
}

func TestReportsThatNeverComeHoldUpNoTotalForLong(t *testing.T) {
	r := newRig(t)
	r.digests.Reports = 1
	r.join().beat(30 * time.Second)
	equal(t, "settled at first", r.holding("a").Settled, false)
	r.beat(10 * time.Second)
	equal(t, "settled", r.holding("a").Settled, true)
	equal(t, "complete", r.holding("a").Complete, false)
}
