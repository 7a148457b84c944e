package uplink

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// slowRig is a rig whose writes end when the test says so, or when a caller waits for one.
type slowRig struct {
	*rig
	writes []func()
}

func newSlowRig(t *testing.T, edits ...func(*Options)) *slowRig {
	r := &slowRig{}
	r.rig = newRig(t, append(edits, func(o *Options) {
		o.Background = func(write func()) { r.writes = append(r.writes, write) }
	})...)
	r.endWrites()
	return r
}

func (r *slowRig) endWrite() {
	write := r.writes[0]
	r.writes = r.writes[1:]
	write()
	r.pass(0)
}

func (r *slowRig) endWrites() {
	for r.pass(0); len(r.writes) > 0; {
		r.endWrite()
	}
}

// startReport is Report up to where it waits.
func (r *slowRig) startReport(source string, body topics.ReportBody) {
	r.must(r.editReport(r.newReport(service, source), func(topics.ReportBody) topics.ReportBody { return body }, nil))
	r.pass(0)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func twoSeconds(o *Options) { o.CommitInterval = 2 * time.Second }

func TestAnAssignmentIsStoredBeforeAnyoneIsTold(t *testing.T) {
	r := newSlowRig(t)
	r.connect()
	_, changed := r.Assignments()
	a, b := assigned("a", "1"), assigned("b", "2")
	equal(t, "what programs see", r.assign(a), "")
	equal(t, "they are woken", isClosed(changed), false)
	if digest := r.sample().Digests.Assignments; digest == digestOf(r.rig, a) || digest == 0 {
		t.Errorf("the digest %x says that it is safe, or that none is held", digest)
	}
	tell(r.rig, topics.KindResync, topics.Resync{Assigned: true})
	equal(t, "lists", len(r.take(topics.KindAssigned)), 0)

	r.assign(b)
	r.endWrite()
	equal(t, "what programs see after the first write", r.assign(), "a")
	equal(t, "they are woken", isClosed(changed), true)
	equal(t, "lists", len(r.take(topics.KindAssigned)), 1)
	r.endWrites()
	equal(t, "digest", r.sample().Digests.Assignments, digestOf(r.rig, a, b))

	equal(t, "during a removal", r.assign(topics.Assignment{Object: a.Object, Removed: true}), "ab")
	equal(t, "its digest is out", r.sample().Digests.Assignments == digestOf(r.rig, b), false)
	r.endWrites()
	equal(t, "after it", r.assign(), "b")
}

func TestAReportIsStoredBeforeTheBridgeHearsOfIt(t *testing.T) {
	r := newSlowRig(t)
	r.give(service, "uid", 1)
	r.endWrites()
	r.put(service, "a", ready)
	r.put(service, "b", ready)
	r.endWrites()
	r.connect().reportsSent()

	r.startReport("a", failed)
	equal(t, "sent", len(r.reportsSent()), 0)
	equal(t, "in a resend", string(r.heard(service, "a").Status), string(ready.Status))
	newer := failed
	newer.Metrics = map[string]float64{"fps": 2}
	r.startReport("a", newer)
	r.must(r.withdraw(service, "b"))
	equal(t, "sent with new numbers, or withdrawn", len(r.reportsSent()), 0)

	// The next write is due at once, and must not hold up what this one has stored.
	r.endWrite()
	equal(t, "fps after the write", r.heard(service, "a").Metrics["fps"], 2)
	equal(t, "the withdrawal, which came during it", r.heard(service, "b").Withdrawal, "")
	r.endWrites()
	equal(t, "withdrawn at last", r.heard(service, "b").Withdrawal != "", true)
}

func TestAStatusThatComesDuringAWriteWaitsForTheNext(t *testing.T) {
	r := newSlowRig(t)
	r.startReport("a", ready)
	r.startReport("a", failed)
	r.endWrite()
	equal(t, "after the first write", string(r.heard(service, "a").Status), string(ready.Status))
	r.endWrites()
	equal(t, "after the second", string(r.heard(service, "a").Status), string(failed.Status))
}

func TestAnEvictionIsStoredBeforeTheBridgeHearsOfIt(t *testing.T) {
	r := newSlowRig(t)
	r.give(service, "uid", 1)
	r.endWrites()
	r.put(service, "a", ready)
	r.endWrites()
	r.connect().reportsSent()
	r.give(service, "namesake", 1)
	equal(t, "sent", len(r.reportsSent()), 0)
	r.put(service, "b", ready)
	r.endWrites()
	equal(t, "evicted", r.reportsSent()[0].Evicted, true)
	equal(t, "a report made before programs could see the namesake", r.heard(service, "b").Source, "")
}

func TestACallReturnsOnceItIsStored(t *testing.T) {
	r := newSlowRig(t)
	a := r.give(service, "uid", 1)
	r.endWrites()
	key := reportKey(service, "a")
	stored := func(key string) string { return string(r.afterCrash().Get(key)) }

	noted := r.Fetched("a", a)
	equal(t, "a fetch is noted before its write", isClosed(noted), false)
	r.put(service, "a", ready) // it comes during that write, and needs the next
	equal(t, "the fetch", isClosed(noted) && stored(fetchPrefix+key) != "", true)
	equal(t, "the report", strings.Contains(stored(reportPrefix+key), "Ready"), true)
	r.startReport("a", failed)
	r.put(service, "a", failed)
	equal(t, "a repeat of one that is being written", strings.Contains(stored(reportPrefix+key), "Failed"), true)
	r.must(r.Withdraw(service, "a"))
	equal(t, "the withdrawal", strings.Contains(stored(reportPrefix+key), `"gone":true`), true)
	r.must(r.SaveValue("key", []byte("value")))
	equal(t, "the value", stored(notePrefix+"key"), "value")
}

func TestTheAnchorIsStoredBeforeABatchEvenBehindAnotherWrite(t *testing.T) {
	r := newSlowRig(t)
	r.sampleOffline(2)
	s := r.connect().sample()
	r.must(r.SaveValueSoon("key", []byte("value")))
	r.pass(0)
	batches := 0
	r.onPublish = func(m mqtt.Message) {
		if strings.Contains(m.Topic, string(topics.KindBacklog)) {
			batches++
			equal(t, "the anchor is stored", r.afterCrash().Get(anchorPrefix+"first") != nil, true)
		}
	}
	r.ack(s.Stamp)
	r.endWrites()
	equal(t, "batches", batches, 1)
}

func TestWithIntervalZeroNoRecordLeavesUnsaved(t *testing.T) {
	r := newSlowRig(t, func(o *Options) { o.CommitInterval = 0 })
	r.connect().sample()
	equal(t, "sent before its write", r.sample().Seq, 0)
	r.endWrite()
	first := taken[topics.Sample](r.rig, topics.KindSample)
	equal(t, "sent after the first write", len(first), 1)
	r.ack(first[0].Stamp)
	r.endWrite()
	r.Event(topics.Event{Type: topics.ConditionChanged})
	r.endWrite()
	equal(t, "the event, live or in a batch", len(r.take(topics.KindEvent))+len(r.take(topics.KindBacklog)), 0)
	r.endWrites()
	equal(t, "the event after its write", len(r.take(topics.KindEvent)), 1)
}

func TestADiskThatHangsStallsNothingAndShows(t *testing.T) {
	r := newSlowRig(t, twoSeconds)
	r.give(service, "uid", 1)
	r.connect()
	for range 7 {
		r.beat()
		r.pass(10 * time.Second)
	}
	equal(t, "acked", r.Status().Buffer.Acked, 7)
	equal(t, "error", r.Status().BufferError, errStuck.Error())
	equal(t, "a report is refused at once", errors.Is(r.report("a", ready), ErrNotDurable), true)
	r.endWrites()
	equal(t, "error afterwards", r.Status().BufferError, "")
}

func TestARecordIsSavedOnceItHasWaited(t *testing.T) {
	for _, c := range []struct {
		interval, roundTrip time.Duration
		leastWrites, most   int
	}{
		{10 * time.Second, 1900 * time.Millisecond, 0, 0},
		{time.Second, 1900 * time.Millisecond, 0, 0}, // some record always waits, and none for long
		{10 * time.Second, 3 * time.Second, 200, 201},
		{10 * time.Second, 25 * time.Second, 200, 201},
	} {
		r := newRig(t, twoSeconds, func(o *Options) { o.Interval = c.interval }).connect()
		r.beat()
		r.pass(time.Second)
		writes, commits := r.disk.Writes(), r.Uplink.disk.begun
		var waiting []topics.Stamp
		for step := time.Duration(0); step < 200*c.interval; step += 100 * time.Millisecond {
			if step%c.interval == 0 {
				r.must(r.Sample(topics.Sample{}))
				waiting = append(waiting, r.live.lastSampleStamp)
			}
			if len(waiting) > 0 && r.Now().Sub(waiting[0].Time) >= c.roundTrip {
				tell(r, topics.KindAck, topics.Ack{Stored: ranges(waiting[0])})
				waiting = waiting[1:]
			}
			if r.pass(100 * time.Millisecond); c.leastWrites > 0 && step%(7*c.interval) == 1900*time.Millisecond {
				equal(t, "records on the disk after two seconds", r.afterCrash().Counts().Produced, r.seq)
			}
		}
		if n := r.disk.Writes() - writes; n < c.leastWrites || n > c.most || r.Uplink.disk.begun-commits > 4 {
			t.Errorf("%+v: %d writes for 200 samples, of which %d were commits", c, n, r.Uplink.disk.begun-commits)
		}
	}
}

func TestDeliveredRecordsLeaveTheJournal(t *testing.T) {
	r := newRig(t, twoSeconds).connect()
	r.beat()
	late := r.sample()
	r.pass(3 * time.Second)
	r.ack(late.Stamp)
	writes := r.disk.Writes()
	for range 20 {
		r.pass(10 * time.Second)
		r.beat()
	}
	equal(t, "writes", r.disk.Writes()-writes, 1)
	equal(t, "sent again after a crash", r.afterCrash().Counts().Pending, 0)
}

func TestWritesEndOnALinkThatAlwaysHasARecordOnItsWay(t *testing.T) {
	r := newRig(t, twoSeconds)
	r.sampleOffline(3)
	r.Commit()
	r.connect().beat()
	last, writes := r.sample(), 0
	r.pass(3 * time.Second)
	for i := range 200 {
		if i == 100 {
			writes = r.disk.Writes()
		}
		next := r.sample()
		tell(r, topics.KindAck, topics.Ack{Stored: []topics.Range{{RunID: last.RunID, First: 1, Last: last.Seq}}})
		last = next
		r.pass(time.Second)
	}
	equal(t, "writes in the second half", r.disk.Writes()-writes, 0)
	equal(t, "sent again after a crash", r.afterCrash().Counts().Pending, 0)
}

func TestCallersAndWritesSideBySide(t *testing.T) {
	var all sync.WaitGroup
	r := newRig(t, func(o *Options) { o.CommitInterval, o.Background = 0, func(write func()) { all.Go(write) } })
	for i := range 4 {
		all.Go(func() {
			for n := range 50 {
				body := topics.ReportBody{Status: fmt.Appendf(nil, `{"active":%d}`, n)}
				if err := errors.Join(r.report(fmt.Sprint(i), body), r.Sample(topics.Sample{})); err != nil {
					t.Error(err)
				}
				r.Tick()
				r.Status()
			}
		})
	}
	all.Wait()
	r.Commit()
	found := r.afterCrash()
	equal(t, "records", found.Counts().Pending, 200)
	for i := range 4 {
		report := found.Get(reportPrefix + reportKey(job(fmt.Sprint(i)), topics.DefaultSource))
		equal(t, "the last status is stored", strings.Contains(string(report), `"active":49`), true)
	}
}
