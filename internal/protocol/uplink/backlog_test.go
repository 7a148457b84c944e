package uplink

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func withBacklog(t *testing.T, samples int) *rig {
	r := newRig(t)
	r.sampleOffline(samples)
	r.connect().beat()
	return r
}

func near(t *testing.T, what string, got, want int) {
	t.Helper()
	if got > want || got < want-600 {
		t.Errorf("%s: got %d bytes, want just under %d", what, got, want)
	}
}

func TestTheBacklogWaitsForALiveAck(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(3)
	s := r.connect().sample()
	r.pass(time.Second)
	equal(t, "batches", len(r.take(topics.KindBacklog)), 0)
	r.ack(s.Stamp)
	stamps, _ := r.batch()
	equal(t, "batched", len(stamps), 3)
}

func TestTheAckOfAnEventDoesNotPutTheBacklogAheadOfTheHeartbeat(t *testing.T) {
	r := newRig(t)
	r.connect().beat()
	r.Disconnected(nil)
	r.sampleOffline(3)
	r.Event(topics.Event{Type: topics.ConditionChanged})
	r.connect()
	r.ack(taken[topics.Event](r, topics.KindEvent)[0].Stamp)
	equal(t, "batches before the sample", len(r.take(topics.KindBacklog)), 0)
	r.beat()
	stamps, _ := r.batch()
	equal(t, "batched after it", len(stamps), 3)
}

func TestBatchesDoubleWhileAcksAreQuick(t *testing.T) {
	r := withBacklog(t, 7500)
	for _, kib := range []int{32, 64, 128, 256, 512, 512} {
		stamps, size := r.batch()
		near(t, "batch", size, kib<<10)
		r.ack(stamps...)
	}
}

func TestABatchThatIsLostIsSentAgainAtHalfTheSize(t *testing.T) {
	r := withBacklog(t, 500)
	r.batch()
	r.pass(time.Minute)
	equal(t, "batches before the next live ack", len(r.take(topics.KindBacklog)), 0)
	r.beat()
	_, size := r.batch()
	near(t, "after a timeout", size, 16<<10)
}

func TestABatchIsNotSentAgainWhileItIsOnItsWay(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(500)
	r.holdPubacks = true
	r.connect()
	for range 4 {
		s := r.sample()
		r.pass(20 * time.Second)
		r.ack(s.Stamp)
	}
	equal(t, "batches", len(r.take(topics.KindBacklog)), 1)
}

func TestOnlyABridgeThatSaysSoGetsSeveralBatchesAtOnce(t *testing.T) {
	for parts, want := range map[bool]int{false: 1, true: 2} {
		r := newRig(t)
		r.sampleOffline(1000)
		r.connect()
		tell(r, topics.KindResync, topics.Resync{Parts: parts})
		s := r.sample()
		r.holdPubacks = true
		r.pass(time.Second)
		r.ack(s.Stamp)
		equal(t, "batches", len(r.take(topics.KindBacklog)), want)
	}
}

func TestSmallBatchesGrowDespiteLatency(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(500)
	r.backlog.limit = 1
	r.connect().beat()
	stamps, _ := r.batch()
	for range 8 {
		r.pass(5 * time.Second)
		r.ack(stamps...)
		stamps, _ = r.batch()
	}
	if len(stamps) < 10 {
		t.Errorf("a batch still has only %d records", len(stamps))
	}
}

func TestABusyBridgeIsLeftAloneForLongerEachTime(t *testing.T) {
	r := withBacklog(t, 500)
	_, first := r.batch()
	turnAway := func(least time.Duration) []topics.Stamp {
		t.Helper()
		r.out = nil
		tell(r, topics.KindAck, topics.Ack{RetryAfterSeconds: 2})
		r.pass(least - time.Millisecond)
		equal(t, "batches too soon", len(r.take(topics.KindBacklog)), 0)
		for waited := time.Duration(0); len(r.out) == 0 && waited <= least; waited += time.Second {
			r.pass(time.Second)
		}
		stamps, size := r.batch()
		if size < first {
			t.Fatalf("after %v to twice that, the batch has %d bytes, and the first had %d", least, size, first)
		}
		return stamps
	}
	var stamps []topics.Stamp
	for _, seconds := range []int{2, 4, 8, 16, 32, 32} {
		stamps = turnAway(time.Duration(seconds) * time.Second)
	}
	r.ack(stamps...)
	r.batch()
	turnAway(2 * time.Second)
}

// carry plays a broker that drops the batches for which carries is false, for an hour.
func (r *rig) carry(carries func(mqtt.Message) bool) (batches int) {
	for range 360 {
		for r.beat(); len(r.out) > 0; {
			m := r.out[len(r.out)-1]
			stamps, _ := r.batch()
			if r.out = nil; len(stamps) > 0 {
				if batches++; carries(m) {
					r.ack(stamps...)
				}
			}
		}
		r.pass(10 * time.Second)
	}
	return batches
}

func TestARecordThatTheBrokerDoesNotCarryWaitsAlone(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(50)
	noise := make([]byte, 500)
	for i := range noise {
		noise[i] = byte(r.options.Rand.Uint32())
	}
	r.Event(topics.Event{Type: topics.ConditionChanged, Message: hex.EncodeToString(noise)})
	r.sampleOffline(50)
	r.connect().carry(func(m mqtt.Message) bool { return len(m.Payload) < 500 })
	equal(t, "pending", r.Status().Buffer.Pending, 1)
	equal(t, "the cure is named", strings.Contains(r.HistoryRefusal(), "packet limit"), true)
	if tries := r.carry(func(mqtt.Message) bool { return false }); tries > 2 {
		t.Errorf("%d tries in an hour", tries)
	}

	r.carry(func(mqtt.Message) bool { return true })
	equal(t, "pending once the limit is raised", r.Status().Buffer.Pending, 0)
	equal(t, "dropped", r.Status().Buffer.Dropped, 0)
}

func TestAnACLOnTheBacklogDropsNothing(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(50)
	if batches := r.connect().carry(func(mqtt.Message) bool { return false }); batches > 50 {
		t.Errorf("%d batches in an hour", batches)
	}
	equal(t, "pending", r.Status().Buffer.Pending, 50)
	equal(t, "warnings", r.logged("ACL covers the backlog"), 1)
}

func TestALateLiveAckDoesNotVouchForABatch(t *testing.T) {
	r := withBacklog(t, 100)
	stamps, _ := r.batch()
	carried := r.link.dropLimit.LargestCarried()
	r.ack(stamps[len(stamps)-1])
	equal(t, "largest carried", r.link.dropLimit.LargestCarried(), carried)
}

func TestDrainWritesOnlyAtItsEnd(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(2000)
	r.connect().beat()
	before, batches := r.disk.Writes(), 0
	for batch, _ := r.batch(); len(batch) > 0; batch, _ = r.batch() {
		equal(t, "writes during the drain", r.disk.Writes(), before)
		r.ack(batch...)
		batches++
	}
	r.restart()
	// The one record left tells of the unclean stop.
	if pending := r.Status().Buffer.Pending; batches < 3 || pending != 1 {
		t.Errorf("after %d batches and a crash, %d records are pending", batches, pending)
	}
}
