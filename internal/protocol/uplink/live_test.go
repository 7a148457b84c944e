package uplink

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func TestNothingIsWrittenWhileAcksFlow(t *testing.T) {
	r := newRig(t).connect()
	r.beat() // the first ack tells the time, which is written
	writes := r.disk.Writes()
	for range 100 {
		s := r.sample()
		r.pass(time.Second)
		r.ack(s.Stamp)
		r.pass(9 * time.Second)
	}
	equal(t, "writes", r.disk.Writes()-writes, 0)
	equal(t, "acked", r.Status().Buffer.Acked, 101)
}

func TestARecordIsCommittedWithinTheInterval(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(2)
	r.pass(10*time.Second - time.Millisecond)
	equal(t, "saved just before", r.afterCrash().Counts().Pending, 0)
	r.pass(time.Millisecond)
	equal(t, "saved on time", r.afterCrash().Counts().Pending, 2)
}

func TestIntervalZeroCommitsBeforePublishing(t *testing.T) {
	r := newRig(t, func(o *Options) { o.CommitInterval = 0 }).connect()
	r.beat()
	r.onPublish = func(mqtt.Message) { equal(t, "saved", r.afterCrash().Counts().Produced, r.seq) }
	writes := r.disk.Writes()
	for range 10 {
		r.beat()
		r.pass(10 * time.Second)
	}
	equal(t, "writes for ten samples and their acks", r.disk.Writes()-writes, 10)
}

func TestAFailingDiskIsLoggedOnceAndRetried(t *testing.T) {
	r := newRig(t)
	r.disk.Fail(errors.New("full"))
	r.sampleOffline(20)
	equal(t, "status", r.Status().BufferError, "full")
	equal(t, "a report is not durable", errors.Is(r.report("a", counting(1)), ErrNotDurable), true)
	r.disk.Fail(nil)
	r.pass(diskRetry)
	equal(t, "uncommitted", r.buffer.Dirty(), false)
	equal(t, "errors", r.logged("cannot write the buffer"), 1)
	equal(t, "recoveries", r.logged("can be written again"), 1)
}

func TestMissingAcksAreLoggedOnce(t *testing.T) {
	r := newRig(t).connect()
	r.sample()
	r.pass(time.Minute)
	equal(t, "warnings for one lost ack", r.logged("no acks come"), 0)
	r.sampleOffline(20)
	r.Disconnected(errors.New("reset"))
	r.connect().sampleOffline(20)
	equal(t, "warnings", r.logged("no acks come"), 1)
	equal(t, "status", r.Status().Link.Error, noAcks)
	r.beat()
	r.beat()
	equal(t, "recoveries", r.logged("acked again"), 1)
	equal(t, "status", r.Status().Link.Error, "")
}

func TestTheTimeoutFollowsTheRoundTrip(t *testing.T) {
	r := newRig(t).connect()
	r.beat()
	for i := range 3 {
		s := r.sample()
		equal(t, "its delay in seconds", s.DelayMillis/1000, int64(min(i, 1)*45))
		r.pass(45 * time.Second)
		equal(t, "answered", r.Status().Link.Answered, i > 0)
		r.ack(s.Stamp)
	}
	equal(t, "figures", strings.HasPrefix(r.Status().Link.Figures(), "round trip 45s"), true)
	equal(t, "warnings", r.logged("warn"), 0)
}

func TestTheFirstReleasesBridgeGetsLateRecordsInBatches(t *testing.T) {
	r := newRig(t).connect()
	r.beat()
	s := r.sample()
	r.pass(20 * time.Second)
	tell(r, topics.KindAck, topics.Ack{Time: s.Time.Add(10 * time.Second), Retry: ranges(s.Stamp), RetryAfterSeconds: 2})
	stamps, _ := r.batch()
	equal(t, "batched", len(stamps), 1)
	equal(t, "its time", stamps[0].Time, s.Time)
	equal(t, "the cause is logged", r.logged("a round trip took 20s"), 1)
}

func TestASinkThatIsDownHoldsTheBacklog(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(3)
	r.connect()
	for range 5 {
		tell(r, topics.KindAck, topics.Ack{Time: r.Now(), Retry: ranges(r.sample().Stamp), Reason: "the sink is down"})
		r.pass(10 * time.Second)
	}
	equal(t, "batches", len(r.take(topics.KindBacklog)), 0)
	equal(t, "warnings", r.logged("the sink is down"), 1)
	equal(t, "pending", r.Status().Buffer.Pending, 8)
}

func TestAnAckForAnotherRunRemovesNothing(t *testing.T) {
	r := newRig(t).connect()
	r.ack(topics.Stamp{RunID: "earlier", Seq: r.sample().Seq})
	equal(t, "pending", r.Status().Buffer.Pending, 1)
	equal(t, "answered", r.Status().Link.Answered, false)
}

func TestSendIntervalBatchesTheSamplesBetween(t *testing.T) {
	r := newRig(t, func(o *Options) { o.SendInterval = time.Minute }).connect()
	r.beat()
	for range 5 {
		r.pass(10 * time.Second)
		equal(t, "live seq", r.sample().Seq, 0)
	}
	r.pass(10*time.Second - time.Millisecond)
	r.beat()
	stamps, _ := r.batch()
	equal(t, "batched", len(stamps), 5)

	r.pass(10 * time.Second)
	r.sample()
	r.ack(stamps...)
	equal(t, "batches of what was made meanwhile", len(r.take(topics.KindBacklog)), 0)
}

func TestBrokerDeliverySettlesForThePuback(t *testing.T) {
	r := newRig(t, func(o *Options) { o.BrokerDelivery = true })
	r.sampleOffline(3)
	r.connect().must(r.Sample(topics.Sample{}))
	for _, pending := range []uint64{3, 0} {
		r.out[len(r.out)-1].OnPuback()
		r.pass(0)
		equal(t, "pending", r.Status().Buffer.Pending, pending)
	}
}

func TestARecordOverTheMessageLimitIsKeptAndTriedPacked(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxMessageBytes = 1000 }).connect()
	r.Event(topics.Event{Type: topics.ConditionChanged, Message: strings.Repeat("x", 1000)})
	equal(t, "events", len(r.take(topics.KindEvent)), 0)
	equal(t, "the refusal", r.HistoryRefusal(), overMessageLimit)
	r.pass(time.Minute)
	r.beat()
	stamps, _ := r.batch()
	r.ack(stamps...)
	equal(t, "acked", r.Status().Buffer.Acked, 2)
	equal(t, "the refusal", r.HistoryRefusal(), "")
}

func TestAStartTellsOfTheRebootAndTheUncleanStop(t *testing.T) {
	r := newRig(t)
	r.reboot()
	var types []string
	for _, e := range taken[topics.Event](r.connect(), topics.KindEvent) {
		types = append(types, string(e.Type))
	}
	equal(t, "events", strings.Join(types, " "), "Rebooted UncleanStop")
}
