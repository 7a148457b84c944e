package uplink

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

var (
	service = topics.ObjectRef{Kind: kinds.EdgeService.Name(), Namespace: "a", Name: "s"}
	ready   = topics.ReportBody{Status: json.RawMessage(`{"phase":"Ready"}`)}
	failed  = topics.ReportBody{Status: json.RawMessage(`{"phase":"Failed"}`), Metrics: map[string]float64{"fps": 1}}
	ended   = topics.ReportBody{Status: json.RawMessage(`{"conditions":[{"type":"Failed","status":"True"}]}`)}
)

func (r *rig) give(object topics.ObjectRef, uid string, generation int) topics.Assignment {
	a := topics.Assignment{Object: object, Manifest: fmt.Appendf(nil, `{"metadata":{"uid":%q,"generation":%d}}`, uid, generation)}
	tell(r, topics.KindAssignment, a)
	return a
}

func (r *rig) put(object topics.ObjectRef, source string, body topics.ReportBody) {
	r.t.Helper()
	r.must(r.Report(object, source, func(topics.ReportBody) topics.ReportBody { return body }))
}

// heard returns what a bridge that asks now would hold of a source.
func (r *rig) heard(object topics.ObjectRef, source string) topics.Report {
	if r.conn.out == nil {
		r.connect()
	}
	r.reportsSent()
	tell(r, topics.KindResync, topics.Resync{Reports: true})
	for _, report := range r.reportsSent() {
		if report.Key() == reportKey(object, source) {
			return report
		}
	}
	return topics.Report{}
}

func (r *rig) fresh(source string) bool { return r.heard(service, source).TTLSeconds == nil }

func TestAResultIsForTheJobThatWasHeld(t *testing.T) {
	r, j := newRig(t), job("j")
	r.put(j, "early", ended)
	r.restart()
	first := r.give(j, "first", 1)
	equal(t, "a result from before the Job", r.heard(j, "early").Source, "")

	r.Fetched("slow", first)
	r.put(j, "away", counting(1))
	tell(r, topics.KindAssignment, topics.Assignment{Object: j, Removed: true})
	r.put(j, "away", ended)
	r.give(j, "first", 1)
	equal(t, "a result made during a spell of being unassigned", r.heard(j, "away").UID, "first")

	second := r.give(j, "second", 1)
	r.restart()
	equal(t, "the predecessor's result", r.heard(j, "away").Source, "")
	r.put(j, "slow", ended)
	equal(t, "a program that lingers", r.heard(j, "slow").UID, "first")
	equal(t, "it is told", r.FetchedPredecessor(j, "slow"), true)
	r.Fetched("slow", second)
	r.put(j, "slow", ended)
	equal(t, "once it has read the namesake", r.heard(j, "slow").UID, "second")
	r.put(j, "away", ended)
	equal(t, "a program that reads nothing", r.heard(j, "away").UID, "second")
}

func TestAnEarlyReportCountsUnlessItIsAnOldFailure(t *testing.T) {
	r := newRig(t)
	r.put(service, "old", failed)
	r.pass(ReportLifetime)
	r.put(service, "new", ready)
	r.give(service, "uid", 1)
	equal(t, "the old failure", r.heard(service, "old").Source, "")
	equal(t, "the new report", r.heard(service, "new").UID, "uid")
}

func TestTheDefaultGeneration(t *testing.T) {
	r := newRig(t)
	speaksOf := func(what, source string, given, want int64) {
		t.Helper()
		r.put(service, source, topics.ReportBody{Status: ready.Status, ObservedGeneration: given})
		equal(t, what, r.heard(service, source).ObservedGeneration, want)
	}
	r.give(service, "first", 1)
	speaksOf("an object that never changed", "blind", 0, 1)
	second := r.give(service, "first", 2)
	r.give(service, "first", 3)
	r.Fetched("reader", second)
	r.restart()
	speaksOf("a source that never fetched", "blind", 0, 1)
	speaksOf("a new source that never fetched", "new", 0, 1)
	speaksOf("a source that fetched", "reader", 0, 2)
	speaksOf("a source that says", "reader", 3, 3)
	speaksOf("a source that says none", "reader", NoGeneration, 0)

	namesake := r.give(service, "second", 1)
	speaksOf("a blind source on a namesake", "blind", 0, 0)
	speaksOf("one that learns the generation elsewhere", "new", 1, 1)
	speaksOf("a reader of the predecessor", "reader", 1, 0)
	r.Fetched("reader", namesake)
	speaksOf("a reader of the namesake", "reader", 0, 1)
}

func TestNotesOnFetchesAreBounded(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxReports = 1 })
	a := r.give(service, "uid", 5)
	r.Fetched("reporter", a)
	r.put(service, "reporter", ready)
	for i := range 100 {
		r.Fetched(fmt.Sprint("passing", i), a)
	}
	r.restart()
	equal(t, "notes", len(r.reports.fetched), fetchesPerReport)
	r.put(service, "reporter", ready)
	equal(t, "generation", r.heard(service, "reporter").ObservedGeneration, 5)
}

func TestAClaimLastsTenMinutesAndRenewalIsFree(t *testing.T) {
	r := newRig(t, func(o *Options) { o.SendInterval = time.Hour }).connect()
	r.give(service, "uid", 1)
	for _, source := range []string{"repeats", "waits", "lists", "crashed"} {
		r.put(service, source, ready)
	}
	done, doneWithList := r.Waiting("waits", service), r.Waiting("lists", topics.ObjectRef{})
	defer r.Waiting("crashed", job("other"))()
	r.reportsSent()
	r.pass(time.Minute)
	writes := r.disk.Writes()
	for range 12 {
		r.put(service, "repeats", ready)
		r.pass(5 * time.Minute)
	}
	sent := r.reportsSent()
	equal(t, "writes in an hour", r.disk.Writes()-writes, 0)
	equal(t, "messages in an hour", len(sent), 1)
	equal(t, "the one that expired", fmt.Sprint(sent[0].Source, " ", *sent[0].TTLSeconds, " ", string(sent[0].Status)), `crashed 0 {"phase":"Ready"}`)

	done()
	doneWithList()
	r.put(service, "repeats", ready)
	r.pass(ReportLifetime - time.Second)
	equal(t, "messages before the end", len(r.reportsSent()), 0)
	r.pass(time.Second)
	equal(t, "messages at the end", len(r.reportsSent()), 3)
	r.put(service, "repeats", ready)
	equal(t, "a repeat revives", r.reportsSent()[0].TTLSeconds == nil, true)
}

func TestAClaimOutlastsTheAgentAndNotTheBoot(t *testing.T) {
	r := newRig(t)
	r.give(service, "uid", 1)
	r.put(service, "a", ready)
	r.put(service, "brief", topics.ReportBody{Status: ready.Status, TTLSeconds: new(60.0)})
	r.Waiting("a", service)
	r.Waiting("brief", service)
	r.pass(time.Hour)
	equal(t, "a wait does not override a ttl", *r.heard(service, "brief").TTLSeconds, 0)
	r.must(r.Close())
	r.restart()
	equal(t, "after a clean restart", r.fresh("a"), true)

	r.reboot()
	equal(t, "after a reboot", r.fresh("a"), false)
	r.Waiting("a", service)
	equal(t, "a wait revives nothing from before it", r.fresh("a"), false)
	r.put(service, "a", ready)
	r.restart()
	equal(t, "once repeated", r.fresh("a"), true)
}

func TestResultsFailuresAndCountersDoNotExpire(t *testing.T) {
	r := newRig(t)
	r.give(service, "uid", 1)
	r.give(job("j"), "uid", 1)
	r.put(service, "failed", failed)
	r.put(service, "counts", counting(1))
	r.put(job("j"), "ended", ended)
	r.reboot()
	r.pass(time.Hour)
	equal(t, "counters", r.fresh("counts"), true)
	equal(t, "a failure", r.fresh("failed"), true)
	equal(t, "the metrics beside it", len(r.heard(service, "failed").Metrics), 0)
	equal(t, "a result", r.heard(job("j"), "ended").TTLSeconds == nil, true)
}

func TestTotalsOnTheDevice(t *testing.T) {
	r := newRig(t)
	r.give(service, "uid", 1)
	r.put(service, "a", counting(1000))
	r.restart()
	for _, body := range []topics.ReportBody{counting(3), ready, counting(10), counting(10), ready} {
		r.put(service, "a", body)
	}
	before := r.heard(service, "a")
	equal(t, "total", before.Counters["n"], 1010)

	many := topics.ReportBody{Counters: map[string]float64{}}
	for i := range kinds.MaxEntries {
		many.Counters[fmt.Sprint(i)] = 1
	}
	equal(t, "too many names", errors.Is(r.Report(service, "a", func(topics.ReportBody) topics.ReportBody { return many }), ErrTooMany), true)

	r.must(r.Withdraw(service, "a"))
	r.restart()
	gone := r.heard(service, "a")
	equal(t, "a withdrawal stays in the set", gone.Withdrawal != "" && gone.UID == "" && gone.Counters == nil, true)
	equal(t, "reports that programs see", len(r.Status().Reports), 0)
	r.put(service, "a", counting(11))
	after := r.heard(service, "a")
	equal(t, "total after it", after.Counters["n"], 11)
	equal(t, "the next report tells of it", after.Withdrawal, gone.Withdrawal)
}

func TestWhatTheFirstReleaseStoredCarriesOn(t *testing.T) {
	r := newRig(t)
	r.give(service, "uid", 5)
	r.buffer.Put(reportPrefix+reportKey(service, "a"), []byte(`{"object":"edgeservice.outvane.dev/a/s","source":"a","uid":"uid",
		"status":{"phase":"Ready"},"counters":{"n":1000},"observedGeneration":4,"made":"2030-01-01T00:00:00Z","bootId":"first","madeAtNanos":0}`))
	r.buffer.Put(reportPrefix+reportKey(job("j"), "a"), []byte(`{"object":"job.batch/a/j","source":"a",
		"status":{"conditions":[{"type":"Failed","status":"True"}]},"made":"2030-01-01T00:00:00Z","bootId":"first","madeAtNanos":0}`))
	r.Commit()
	r.restart()
	r.put(service, "a", counting(3))
	report := r.heard(service, "a")
	equal(t, "total", report.Counters["n"], 1003)
	equal(t, "generation", report.ObservedGeneration, 4)
	r.give(job("j"), "later", 1)
	equal(t, "a result that waited for a Job", r.heard(job("j"), "a").Source, "")
}

func TestExpiredReportsMakeRoomOnceTheyAreDelivered(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxReports = 3 })
	r.give(service, "uid", 1)
	work := func(i int) error {
		defer r.pass(ReportLifetime)
		return r.Report(service, fmt.Sprint("w", i), func(topics.ReportBody) topics.ReportBody {
			return topics.ReportBody{Status: ready.Status, Counters: map[string]float64{"n": 1}}
		})
	}
	r.must(errors.Join(work(0), work(1), work(2)))
	equal(t, "refused, since no bridge has the counts", errors.Is(work(3), ErrTooMany), true)

	r.connect().beat()
	r.reportsSent()
	r.must(work(3))
	removal := r.reportsSent()[0]
	equal(t, "the oldest goes, and is not withdrawn", fmt.Sprint(removal.Source, " ", removal.Evicted), "w0 true")
	r.restart()
	r.must(work(4)) // offline again, and the disk knows what was delivered
}
