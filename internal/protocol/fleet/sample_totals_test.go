package fleet

import (
	"fmt"
	"testing"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

func TestASamplesCountersWaitForTheirEarlierTotals(t *testing.T) {
	r := newRig(t).join()
	values := topics.ReportValues{Object: job("a"), Source: topics.DefaultSource, Counters: map[string]float64{"n": 7}, Tally: &topics.Tally{ID: "t"}}
	sample := &topics.Sample{Programs: topics.Programs{Reports: []topics.ReportValues{values}}}
	shown := func() string {
		s := r.WithTotals(history.Record{Device: r.device, Sample: sample}).Sample
		return fmt.Sprint(s.Reports[0].Counters, " partial=", s.Partial)
	}
	equal(t, "with no cluster", shown(), "map[n:7] partial=false")

	r.SetTotals(func(_ string, _ topics.ObjectRef, _ string, count Count, _ *topics.ReportValues) map[string]float64 {
		return map[string]float64{"n": 1000 + count.Tallies[0].Totals["n"]}
	})
	equal(t, "before the cluster is read", shown(), "map[] partial=true")
	r.beat(checkpointWait)
	equal(t, "while the cluster stays down", shown(), "map[] partial=false")
	r.StartAssigning()
	equal(t, "on an object that is not assigned", shown(), "map[n:7] partial=false")

	r.assign("a")
	r.pass(checkpointWait)
	payload := encode(topics.Report{Object: job("a"), Source: values.Source, UID: "uid", Tally: values.Tally, ReportBody: topics.ReportBody{Counters: map[string]float64{"n": 5}}})
	r.digests.Reports = topics.DigestOf(payload)
	r.join()
	equal(t, "before its report has come", shown(), "map[] partial=true")
	r.say(topics.KindReport, payload)
	equal(t, "ahead of its report", shown(), "map[n:1007] partial=false")
	equal(t, "the total that statuses get", r.holding("a").Counts[0].Tallies[0].Totals["n"], 7)
	equal(t, "the sample itself", sample.Reports[0].Counters["n"], 7)
}
