package uplink

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

func onlineWithService(t *testing.T) *rig {
	r := newRig(t, twoSeconds)
	r.give(service, "uid", 1)
	r.connect().beat()
	return r
}

func TestOnlyANewStatusIsWritten(t *testing.T) {
	r := onlineWithService(t)
	numbers := func(status json.RawMessage, n int) topics.ReportBody {
		body := counting(n)
		body.Status, body.Metrics, body.Indicators = status, map[string]float64{fmt.Sprint("m", n): 1}, fmt.Appendf(nil, `{"n":%d}`, n)
		return body
	}
	r.put(service, "a", numbers(ready.Status, 0))
	writes := r.disk.Writes()
	for n := range 600 {
		r.put(service, "a", numbers(ready.Status, n%400))
		r.pass(time.Second)
		r.beat()
	}
	equal(t, "writes", r.disk.Writes()-writes, 0)
	equal(t, "total", r.heard(service, "a").Counters["n"], 399+199)
	r.put(service, "a", numbers(failed.Status, 200))
	equal(t, "writes for a new status", r.disk.Writes()-writes, 1)
	r.restart()
	equal(t, "total after a crash", r.heard(service, "a").Counters["n"], 399+200)
}

func TestATallyGoesOnOnlyIfTheBridgeCannotBeAhead(t *testing.T) {
	for name, c := range map[string]struct {
		then   func(*rig)
		goesOn bool
		total  float64
	}{
		"a crash":                  {func(*rig) {}, false, 7},
		"a crash and a clean stop": {func(r *rig) { r.restart(); r.must(r.Close()) }, false, 7},
		"a clean stop":             {func(r *rig) { r.must(r.Close()) }, true, 507},
		"a crash in an outage": {func(r *rig) {
			r.Disconnected(errors.New("reset"))
			r.put(service, "a", counting(900))
			r.sampleOffline(70) // the journal fills
		}, true, 907},
	} {
		r := onlineWithService(t)
		r.put(service, "a", counting(100))
		r.put(service, "a", counting(500))
		before := r.heard(service, "a")
		c.then(r)
		r.restart()
		r.put(service, "a", counting(7))
		r.connect().beat()
		after := r.heard(service, "a")
		equal(t, name+": the tally goes on", after.Tally.ID == before.Tally.ID, c.goesOn)
		equal(t, name+": total", after.Counters["n"], c.total)
	}
}

func TestTotalsPassTheStoredOnesOnlyOnceTheDiskSaysSo(t *testing.T) {
	r := newSlowRig(t)
	r.give(service, "uid", 1)
	r.endWrites()
	r.put(service, "a", counting(100))
	r.put(service, "a", counting(500))
	r.endWrites()
	equal(t, "before a bridge answers", r.heard(service, "a").Counters["n"], 100)
	r.beat()
	r.put(service, "a", counting(600))
	equal(t, "during the write", r.heard(service, "a").Counters["n"], 100)
	r.endWrites()
	equal(t, "after it", r.heard(service, "a").Counters["n"], 600)
}

func TestADeliveredReportMakesRoomWhileItIsBeingWritten(t *testing.T) {
	r := newSlowRig(t, func(o *Options) { o.MaxReports = 1 })
	r.give(service, "uid", 1)
	r.endWrites()
	r.put(service, "a", topics.ReportBody{Status: ready.Status, Counters: map[string]float64{"n": 1}})
	r.endWrites()
	r.pass(ReportLifetime)
	r.connect().reportsSent()
	r.beat() // which begins the write that lets its totals run ahead
	r.put(service, "b", ready)
}

func TestAnUnreadDiskIsUnknownAndIsReadLater(t *testing.T) {
	r := newRig(t)
	kept, removed, fresh := assigned("kept", "1"), assigned("removed", "2"), assigned("fresh", "3")
	r.assign(kept, removed)
	r.Fetched("counts", kept)
	r.put(kept.Object, "counts", counting(100))
	r.put(kept.Object, "quiet", ended)
	r.put(kept.Object, "withdrawn", ended)
	r.must(r.SaveValue("key", []byte("value")))
	r.must(r.Close())

	r.disk.FailReads(errors.New("away"))
	r.reboot()
	r.connect().beat()
	_, changed := r.Assignments()
	equal(t, "loaded", r.Loaded(), false)
	digests := r.sample().Digests
	equal(t, "a digest says that nothing is held", digests.Assignments == 0 || digests.Reports == 0, false)
	tell(r, topics.KindResync, topics.Resync{Reports: true, Assigned: true})
	equal(t, "a value is replaced unseen", errors.Is(r.SaveValue("key", nil), ErrUnread), true)
	for _, n := range []int{110, 5, 20} {
		err := r.Report(kept.Object, "counts", func(topics.ReportBody) topics.ReportBody { return counting(n) })
		equal(t, "held in memory", errors.Is(err, ErrNotDurable), true)
	}
	equal(t, "withdrawn in memory", errors.Is(r.Withdraw(kept.Object, "withdrawn"), ErrNotDurable), true)
	equal(t, "reports and lists sent", len(r.reportsSent())+len(r.take(topics.KindAssigned)), 0)
	equal(t, "what the bridge sends is served", r.assign(fresh, topics.Assignment{Object: removed.Object, Removed: true}), "fresh")

	r.disk.FailReads(nil)
	r.pass(diskRetry)
	equal(t, "loaded, and programs woken", r.Loaded() && isClosed(changed), true)
	equal(t, "the reboot is noticed", r.logged(string(topics.Rebooted)), 1)
	for range 2 {
		r.beat()
		equal(t, "assignments", r.assign(), "freshkept")
		equal(t, "digest", r.sample().Digests.Assignments, digestOf(r, kept, fresh))
		equal(t, "value", string(r.LoadValue("key")), "value")
		counts := r.heard(kept.Object, "counts")
		equal(t, "total and uid", fmt.Sprint(counts.Counters["n"], " ", counts.UID), "130 1")
		equal(t, "the quiet result", string(r.heard(kept.Object, "quiet").Status), string(ended.Status))
		equal(t, "withdrawn", r.heard(kept.Object, "withdrawn").Withdrawal != "", true)
		r.restart()
		r.connect()
	}
}
