package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

func counting(n float64) topics.ReportBody {
	return topics.ReportBody{Counters: map[string]float64{"n": n}}
}

func TestTheBridgeCountsForAnAgentThatDoesNot(t *testing.T) {
	r := newRig(t).join()
	r.assign("a")
	for _, n := range []float64{1000, 3, 2000} {
		r.digests.Reports = r.say(topics.KindReport, report("a", counting(n)))
	}
	equal(t, "total", r.holding("a").Counts[0].Tallies[0].Totals["n"], 3000)

	gone := topics.Report{Object: job("a"), Source: topics.DefaultSource, Withdrawn: true, Evicted: true}
	r.say(topics.KindReport, encode(gone))
	equal(t, "tallies after an eviction", len(r.holding("a").Counts[0].Tallies), 1)
	gone.Evicted = false
	r.say(topics.KindReport, encode(gone))
	r.say(topics.KindReport, report("a", counting(2001)))
	count := r.holding("a").Counts[0]
	equal(t, "the withdrawal is known", count.Withdrawal != "", true)
	equal(t, "total since", count.Tallies[0].Totals["n"], 2001)
}

func TestCountsAreBounded(t *testing.T) {
	r := newRig(t, func(l *Limits) { l.Reports = 2 }).join()
	r.say(topics.KindReport, report("kept", counting(1)))
	for i := range 20 {
		r.say(topics.KindReport, encode(topics.Report{Object: job("a"), Source: fmt.Sprint("s", i), Withdrawn: true}))
	}
	equal(t, "withdrawals", len(r.holding("a").Counts), 3)
	equal(t, "counts of a report that is held", len(r.holding("kept").Counts), 1)
}

func TestReportsThatStayOutOfDateAreNotFresh(t *testing.T) {
	r := newRig(t)
	r.digests.Reports = r.say(topics.KindReport, report("a", topics.ReportBody{}))
	r.join().digests.Reports++
	r.beat(40 * time.Second)
	equal(t, "at first", r.holding("a").Reports[0].Fresh, true)
	r.beat(10 * time.Second)
	equal(t, "later", r.holding("a").Reports[0].Fresh, false)
	r.digests.Reports--
	r.sample()
	equal(t, "once they agree", r.holding("a").Reports[0].Fresh, true)
}
