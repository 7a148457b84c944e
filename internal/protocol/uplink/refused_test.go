package uplink

import (
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

// A receiver plays the bridge and a history store that refuses some records.
type receiver struct {
	*rig
	kind    topics.Refusal
	refuses func(topics.Stamp) bool
	// Since the last serve began:
	batches, sent int
}

func refusing(t *testing.T, samples int, kind topics.Refusal, refuses func(topics.Stamp) bool) *receiver {
	r := &receiver{rig: newRig(t, func(o *Options) { o.Interval, o.CommitInterval = time.Minute, time.Hour }), kind: kind, refuses: refuses}
	r.sampleOffline(samples)
	r.connect()
	return r
}

func upTo(seq uint64) func(topics.Stamp) bool {
	return func(s topics.Stamp) bool { return s.Seq <= seq }
}

func (r *receiver) answer(stamps []topics.Stamp) {
	var refused, stored []topics.Stamp
	for _, s := range stamps {
		if r.refuses(s) {
			refused = append(refused, s)
		} else {
			stored = append(stored, s)
		}
	}
	acks := []topics.Ack{
		{Retry: ranges(refused...), Refused: r.kind, RetryAfterSeconds: 120, Reason: "no, thanks\x1b"},
		{Stored: ranges(stored...)},
	}
	if r.refuses(stamps[len(stamps)-1]) {
		acks[0], acks[1] = acks[1], acks[0]
	}
	for _, ack := range acks {
		if ack.Time = r.Now(); len(ack.Retry)+len(ack.Stored) > 0 {
			tell(r.rig, topics.KindAck, ack)
		}
	}
}

func (r *receiver) serve(span time.Duration) {
	r.batches, r.sent = 0, 0
	for range span / r.options.Interval {
		r.answer([]topics.Stamp{r.sample().Stamp})
		for stamps, _ := r.batch(); len(stamps) > 0; stamps, _ = r.batch() {
			r.batches, r.sent = r.batches+1, r.sent+len(stamps)
			r.answer(stamps)
		}
		r.pass(r.options.Interval)
	}
}

func (r *receiver) holds(records uint64) {
	r.t.Helper()
	equal(r.t, "pending", r.Status().Buffer.Pending, records)
	equal(r.t, "dropped", r.Status().Buffer.Dropped, 0)
	equal(r.t, "a refusal stands", r.HistoryRefusal() == "no, thanks", records > 0)
}

func (r *receiver) sentAtMost(records int) {
	r.t.Helper()
	if r.sent > records {
		r.t.Errorf("%d batches carried %d records, want at most %d", r.batches, r.sent, records)
	}
}

func TestDaysOfRefusedBacklogCostOnlySmallTrials(t *testing.T) {
	const days = 4 * 24 * 60
	for kind, firstPass := range map[topics.Refusal]int{topics.RefusedOld: 300, topics.RefusedRecords: days + 100} {
		t.Run(string(kind), func(t *testing.T) {
			r := refusing(t, days, kind, upTo(days))
			r.serve(3 * time.Hour)
			r.holds(days)
			r.sentAtMost(firstPass)

			writes := r.disk.Writes()
			r.serve(day)
			r.sentAtMost(400)
			equal(t, "writes", r.disk.Writes(), writes)
			equal(t, "warnings", r.logged("no, thanks"), 1)

			r.refuses = upTo(0)
			r.serve(maxTrialWait + time.Minute)
			r.holds(0)
			r.sentAtMost(days)
			equal(t, "recoveries", r.logged("no record is refused"), 1)
			equal(t, "stored state", len(r.buffer.Get(refusedKey)), 0)
		})
	}
}

func TestAWiderWindowDrainsWhatFitsInIt(t *testing.T) {
	r := refusing(t, 5000, topics.RefusedOld, upTo(4990))
	r.serve(time.Minute)
	r.holds(4990)
	r.refuses = upTo(3000)
	r.serve(maxTrialWait + time.Minute)
	r.holds(3000)
	r.sentAtMost(2300)
}

func TestRefusedRecordsBlockNoNewerOnes(t *testing.T) {
	r := refusing(t, 3000, topics.RefusedRecords, func(s topics.Stamp) bool { return s.Seq <= 3010 && s.Seq%1000 != 500 })
	r.serve(10 * time.Minute) // the live ones are refused too
	r.holds(3007)

	r.Disconnected(nil)
	r.sampleOffline(500)
	r.connect()
	r.serve(time.Minute)
	r.holds(3007)
	r.sentAtMost(520)
}

func TestRecordsThatStayRefusedHideNoCuredOnes(t *testing.T) {
	r := refusing(t, 1000, topics.RefusedRecords, upTo(1000))
	r.serve(time.Hour)
	r.refuses = func(s topics.Stamp) bool { return s.Seq <= 300 || 900 < s.Seq && s.Seq <= 1000 }
	r.serve(2 * day)
	if pending := r.Status().Buffer.Pending; pending > 450 {
		t.Errorf("400 records are refused, and %d are pending", pending)
	}
}

func TestARestartNeitherResendsNorStrandsRefusedRecords(t *testing.T) {
	r := refusing(t, 2000, topics.RefusedRecords, nil)
	first := r.runID
	r.refuses = func(s topics.Stamp) bool { return s.RunID == first && s.Seq <= 2000 }
	r.serve(3 * time.Hour)

	r.restart()
	equal(t, "the refusal", r.HistoryRefusal(), "no, thanks")
	r.connect()
	r.serve(10 * time.Minute)
	r.holds(2000)
	r.sentAtMost(60)

	r.refuses = upTo(0)
	r.reboot()
	r.connect()
	r.serve(2 * time.Minute)
	r.holds(0)
}

func TestAReceiverThatRefusesEverythingIsSentNoBacklog(t *testing.T) {
	r := refusing(t, 100, topics.RefusedEverything, upTo(1000))
	r.serve(time.Hour)
	r.holds(160)
	r.sentAtMost(0)
	r.restart()
	equal(t, "the refusal after a restart", r.HistoryRefusal(), "no, thanks")
	r.refuses = upTo(0)
	r.connect()
	r.serve(2 * time.Minute)
	r.holds(0)
}

func TestTrialsKeepToTheDailyBudget(t *testing.T) {
	r := refusing(t, 100, topics.RefusedOld, upTo(100))
	r.serve(time.Minute)
	r.opts.DailyBytes = 1
	r.serve(3 * time.Hour)
	r.sentAtMost(0)
}
