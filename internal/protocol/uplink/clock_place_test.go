package uplink

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/simulate/memdisk"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// box is a rig that is switched off and on, and a history that remembers every record.
type box struct {
	*rig
	clockIsSet bool
	began      map[string]time.Duration // truly, by boot
	history    map[string]topics.Stamp  // by run and seq
}

func newBox(t *testing.T) *box {
	b := &box{began: map[string]time.Duration{"first": 0}, history: map[string]topics.Stamp{}}
	b.rig = newRig(t, func(o *Options) { o.CommitInterval, o.ClockIsSet = 0, func() bool { return b.clockIsSet } })
	return b
}

// boot follows a power cut. The agent starts 20 s into it, when the clock reads as given.
func (b *box) boot(off time.Duration, clock time.Time, isSet bool) {
	b.booted, b.options.BootID = b.elapsed+off, fmt.Sprint("boot-", len(b.began))
	b.began[b.options.BootID], b.elapsed = b.booted, b.booted+20*time.Second
	b.clockError, b.clockIsSet = 0, isSet
	if !clock.IsZero() {
		b.clockError = clock.Sub(b.Now())
	}
	b.restart()
}

func (b *box) truth(s topics.Stamp) time.Time {
	return epoch.Add(b.began[s.BootID] + millis(s.MonotonicMillis))
}

func (b *box) keep(stamps ...topics.Stamp) {
	b.t.Helper()
	for _, s := range stamps {
		id := fmt.Sprint(s.RunID, "/", s.Seq)
		if before, again := b.history[id]; again && (!before.Time.Equal(s.Time) || before.TimeEstimated != s.TimeEstimated) {
			b.t.Errorf("a record came as %+v, and again as %+v", before, s)
		}
		b.history[id] = s
	}
}

// drain connects, and stores batches until none comes. It acks only the first few.
func (b *box) drain(acks int) {
	b.connect()
	b.pass(time.Minute)
	b.take(topics.KindEvent)
	tell(b.rig, topics.KindAck, topics.Ack{Time: epoch.Add(b.elapsed), Retry: ranges(b.sample().Stamp)})
	b.pass(time.Minute)
	live := b.sample().Stamp
	b.keep(live)
	b.ack(live)
	for stamps, _ := b.batch(); len(stamps) > 0; stamps, _ = b.batch() {
		if b.keep(stamps...); acks == 0 {
			return
		}
		acks--
		b.ack(stamps...)
	}
}

// of returns the stored records of a boot, in their true order.
func (b *box) of(bootID string) (stamps []topics.Stamp) {
	for _, s := range b.history {
		if s.BootID == bootID {
			stamps = append(stamps, s)
		}
	}
	slices.SortFunc(stamps, func(x, y topics.Stamp) int { return b.truth(x).Compare(b.truth(y)) })
	return stamps
}

var unset = time.Unix(20, 0)

func TestBootsThatNeverLearnedTheTime(t *testing.T) {
	for name, c := range map[string]struct {
		clock            time.Time // zero for the true time
		isSet, estimated bool
	}{
		"in 1970":                    {unset, false, true},
		"from fake-hwclock":          {epoch.Add(time.Minute), false, true},
		"right, but by no authority": {time.Time{}, false, true},
		"from an RTC":                {time.Time{}, true, false},
		"from an RTC that was reset": {time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC), true, true},
		"from an RTC that is ahead":  {epoch.AddDate(1, 0, 0), true, true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			b.drain(9)
			b.boot(time.Hour, c.clock, c.isSet)
			b.sampleOffline(6)
			b.boot(time.Hour, time.Time{}, false)
			b.drain(9)

			stamps := b.of("boot-1")
			equal(t, "records", len(stamps), 8) // with Rebooted and UncleanStop
			var late time.Duration
			if c.estimated {
				late = time.Hour + 10*time.Second - time.Millisecond
			}
			for _, s := range stamps {
				equal(t, "estimated", s.TimeEstimated, c.estimated)
				equal(t, "late by", s.Time.Sub(b.truth(s)), late)
			}
			equal(t, "dropped", b.Status().Buffer.Dropped, 0)
			b.beat()
			equal(t, "boots still known", len(b.boots.byID)+len(b.anchors), 2)
		})
	}
}

func TestAnEarlierBootsRecordsAreReleasedDuringAWrite(t *testing.T) {
	b := newBox(t)
	b.drain(9)
	b.boot(time.Hour, unset, false)
	b.sampleOffline(6)
	b.boot(time.Hour, time.Time{}, false)
	slow := &slowRig{rig: b.rig}
	b.opts.Background = func(write func()) { slow.writes = append(slow.writes, write) }

	// The link breaks while the earlier boot's anchor is being written, and returns during the next write.
	b.connect()
	b.sample()
	slow.endWrites()
	b.ack(taken[topics.Sample](b.rig, topics.KindSample)[0].Stamp)
	for !b.boots.withheld {
		slow.endWrite()
	}
	b.Disconnected(nil)
	slow.endWrites()
	b.sample()
	equal(t, "writes under way", len(slow.writes), 1)
	b.connect().pass(0)
	slow.endWrites()

	b.opts.Background = nil
	b.Disconnected(nil)
	b.take(topics.KindSample)
	b.take(topics.KindBacklog)
	b.drain(9)
	equal(t, "records of the earlier boot", len(b.of("boot-1")), 8)
}

func TestNTPDatesAWholeBootThatNeverReachedTheBridge(t *testing.T) {
	b := newBox(t)
	b.drain(9)
	b.boot(time.Hour, unset, false)
	b.sampleOffline(3)
	b.clockError, b.clockIsSet = 0, true
	b.sampleOffline(6)
	b.boot(time.Hour, unset, false)
	b.drain(9)
	equal(t, "records", len(b.of("boot-1")), 11)
	for _, s := range b.of("boot-1") {
		equal(t, "estimated", s.TimeEstimated, false)
		equal(t, "late by", s.Time.Sub(b.truth(s)), 0)
	}
}

func TestAnRTCThatIsFoundWrongIsNotBelievedForEarlierBoots(t *testing.T) {
	b, reset := newBox(t), time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)
	b.disk = memdisk.New()
	b.boot(0, reset, true)
	b.sampleOffline(2)
	b.boot(time.Hour, reset, true)
	b.drain(9)
	equal(t, "estimated", b.of("boot-1")[0].TimeEstimated, true)
}

func TestTheFirstReleasesBootsArePlacedToo(t *testing.T) {
	b := newBox(t)
	b.disk = memdisk.New()
	old, err := store.New(b.disk, store.Options{})
	b.must(err)
	for id, clock := range []time.Time{epoch.Add(-time.Hour), unset} {
		s := topics.Stamp{RunID: fmt.Sprint("run", id), Seq: 1, Time: clock.UTC(), BootID: fmt.Sprint("old", id), MonotonicMillis: 30_000}
		payload, _ := topics.Encode(topics.Sample{Stamp: s})
		old.Append(store.Record{RunID: s.RunID, Seq: 1, Payload: payload})
		old.Put(bootKey, []byte(s.BootID))
	}
	b.must(old.Close())
	b.boot(0, unset, false)
	b.drain(9)
	plausible, in1970 := b.history["run0/1"], b.history["run1/1"]
	equal(t, "a plausible time", fmt.Sprint(plausible.Time.Sub(epoch), plausible.TimeEstimated), "-1h0m0s false")
	equal(t, "1970", fmt.Sprint(in1970.Time.Sub(epoch), in1970.TimeEstimated), "-1ms true")
}

func TestAGuessThatCannotBeStoredIsNotSent(t *testing.T) {
	b := newBox(t)
	b.boot(time.Hour, unset, false)
	b.sampleOffline(3)
	b.boot(time.Hour, unset, false)
	b.disk.Fail(errStuck)
	b.drain(9)
	equal(t, "sent while the disk fails", len(b.of("boot-1")), 0)
	if len(b.of("boot-2")) < 3 {
		t.Errorf("this boot's backlog waits too: %v", b.of("boot-2"))
	}
	b.disk.Fail(nil)
	b.pass(time.Minute)
	b.drain(9)
	equal(t, "sent afterwards", len(b.of("boot-1")), 5)
}

func TestBootsKeepTheirOrderAndNeverCoverEachOther(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			b, random := newBox(t), rand.New(rand.NewPCG(seed, 0))
			upTo := func(d time.Duration) time.Duration { return millis(random.Int64N(d.Milliseconds())) }
			b.drain(9)
			for range 8 {
				off := time.Second + upTo([]time.Duration{time.Second, time.Minute, 48 * time.Hour}[random.IntN(3)])
				switch random.IntN(4) {
				case 0:
					b.boot(off, unset, false)
				case 1: // fake-hwclock, saved up to an hour before the power went
					b.boot(off, b.Now().Add(-upTo(time.Hour)), false)
				case 2:
					b.boot(off, epoch.Add(b.elapsed+upTo(100*time.Hour)), false)
				default:
					b.boot(off, time.Time{}, true)
				}
				for range 1 + random.IntN(2) {
					b.sampleOffline(1 + random.IntN(5))
					if random.IntN(3) == 0 {
						b.drain(random.IntN(2))
					}
					b.restart()
				}
			}
			b.drain(99)
			counts := b.Status().Buffer
			equal(t, "pending and dropped", counts.Pending+counts.Dropped, 0)
			equal(t, "stored", uint64(len(b.history)), counts.Produced)
			b.checkOrder()
		})
	}
}

func (b *box) checkOrder() {
	var end time.Time
	for i := range len(b.began) {
		stamps := b.of(fmt.Sprint("boot-", i))
		if i == 0 {
			stamps = b.of("first")
		}
		if !stamps[0].Time.After(end) {
			b.t.Errorf("boot %d starts at %v, and the one before ends at %v", i, stamps[0].Time, end)
		}
		late := stamps[0].Time.Sub(b.truth(stamps[0]))
		for _, s := range stamps {
			by := s.Time.Sub(b.truth(s))
			if s.TimeEstimated && (by != late || by < 0) || !s.TimeEstimated && by.Abs() > topics.MaxClockSkew {
				b.t.Errorf("%+v is late by %v, and its boot's first by %v", s, by, late)
			}
			end = s.Time
		}
	}
}
