package uplink

import (
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

var in1970 = time.Unix(0, 0).Sub(epoch)

// learn does what the bridge does with a sample from a wrong clock, and then acks the next.
func (r *rig) learn() {
	tell(r, topics.KindAck, topics.Ack{Time: epoch.Add(r.elapsed), Retry: ranges(r.sample().Stamp)})
	r.beat()
}

func TestABootIn1970IsDatedAnew(t *testing.T) {
	r := newRig(t)
	r.clockError = in1970
	r.sampleOffline(3)
	r.connect().learn()
	stamps, _ := r.batch()
	equal(t, "batched", len(stamps), 4)
	for i, s := range stamps {
		equal(t, "time", s.Time.Sub(epoch), time.Duration(i)*10*time.Second)
	}
	equal(t, "offset", *r.ClockOffset(), in1970)
}

func TestSamplesOfOneInstantGetTimesOfTheirOwn(t *testing.T) {
	for name, clockError := range map[string]time.Duration{"a right clock": 0, "dated anew": in1970} {
		r := newRig(t)
		r.clockError = clockError
		r.sample()
		r.sample()
		r.sample()
		r.pass(time.Second)
		r.connect().learn()
		stamps, _ := r.batch()
		for i, s := range stamps[:3] {
			equal(t, name, s.Time.Sub(epoch), time.Duration(i)*time.Millisecond)
		}
	}
}

func TestSamplesThatAreBarelyLateAreEvenlySpaced(t *testing.T) {
	r := newRig(t)
	// How many milliseconds after its tick each is taken, and dated.
	taken, dated := []int{5, 2, 9, 52, 53, 60, 2}, []int{5, 2, 2, 2, 53, 53, 2}
	at := func(tick, millis int) time.Duration {
		return time.Duration(tick)*r.opts.Interval + time.Duration(millis)*time.Millisecond
	}
	for tick := range taken {
		r.pass(at(tick, taken[tick]) - r.elapsed)
		equal(t, "time", r.nextSampleStamp().Time.Sub(epoch), at(tick, dated[tick]))
	}
}

func TestTheTimeIsOnTheDiskBeforeABatchUsesIt(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(3)
	s := r.connect().sample()
	batches := 0
	r.onPublish = func(mqtt.Message) {
		batches++
		equal(t, "dirty", r.buffer.Dirty(), false)
	}
	r.ack(s.Stamp)
	equal(t, "batches", batches, 1)
}

func TestAnAckThatWasHeldUpMisdatesNothing(t *testing.T) {
	r := newRig(t)
	r.sampleOffline(1)
	s := r.connect().sample()
	r.pass(25 * time.Second)
	tell(r, topics.KindAck, topics.Ack{Time: s.Time, Stored: ranges(s.Stamp)})
	equal(t, "batches", len(r.take(topics.KindBacklog)), 0)
	r.beat()
	stamps, _ := r.batch()
	equal(t, "time", stamps[0].Time.Sub(epoch), 0)
}

func TestALinkThatIsAlwaysSlowStillLearnsTheTime(t *testing.T) {
	r := newRig(t)
	r.clockError = in1970
	r.connect()
	for range 8 {
		s := r.sample()
		r.pass(6 * time.Second)
		tell(r, topics.KindAck, topics.Ack{Time: epoch.Add(r.elapsed - 3*time.Second), Retry: ranges(s.Stamp)})
		r.pass(4 * time.Second)
	}
	equal(t, "error", r.sample().Time.Sub(epoch.Add(r.elapsed)), 0)
}
