package store

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/outvane/outvane/topics"
)

func TestDiskContract(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		list := func(from string, limit int) (entries []string) {
			must(t, d.Scan(from, func(key string, value []byte) bool {
				entries = append(entries, key+"="+string(value))
				return len(entries) < limit
			}))
			return entries
		}
		equal(t, "a new disk", list("", 9), nil)
		must(t, d.Write(map[string][]byte{"c": []byte("3"), "a": []byte("1"), "e": {}, "x": []byte("9")}))
		must(t, d.Write(map[string][]byte{"a": []byte("one"), "x": nil, "absent": nil}))
		equal(t, "all", list("", 9), []string{"a=one", "c=3", "e="})
		equal(t, "one from between keys", list("b", 1), []string{"c=3"})
		equal(t, "past the end", list("f", 9), nil)

		for _, outcome := range []error{errors.New("given up"), nil} {
			err := d.Replace(false, func(write func(map[string][]byte) error) error {
				must(t, write(map[string][]byte{"n": []byte("new")}))
				equal(t, "during Replace", list("", 9), []string{"a=one", "c=3", "e="})
				return outcome
			})
			equal(t, "Replace returns the error of fill", errors.Is(err, outcome), true)
		}
		equal(t, "after Replace", list("", 9), []string{"n=new"})
	})
}

func TestOnlineAgentLeavesTheDiskAlone(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{})
		s.Put("report", []byte("same"))
		must(t, s.Commit())
		d.writes, d.reads = 0, 0
		for seq := uint64(1); seq <= 100; seq++ {
			s.Append(sample("a", seq, 100))
			equal(t, "uncommitted", len(s.memory), 1)
			equal(t, "acked", s.Ack(from("a", seq, seq)), 1)
			s.Put("report", []byte("same"))
			s.Delete("absent")
			equal(t, "dirty", s.Dirty(), false)
			must(t, s.Commit())
		}
		equal(t, "writes and reads", []int{d.writes, d.reads}, []int{0, 0})
		must(t, s.Close())
		equal(t, "counts", start(t, d, Options{}).Counts(), topics.BufferCounts{Produced: 100, Acked: 100})
	})
}

func TestPendingIsOldestFirstAcrossRuns(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		for _, id := range []string{"z", "a"} {
			s := start(t, d, Options{})
			equal(t, "losses", lossTypes(s), noLoss)
			appendSamples(s, id, 1, 300, 50)
			must(t, s.Close())
		}
		d.reads = 0
		s := start(t, d, Options{})
		appendSamples(s, "m", 1, 2, 50)
		for r := range s.Pending() {
			clear(r.Payload)
			break
		}
		if d.reads > 10 {
			t.Errorf("starting and taking one record read %d entries", d.reads)
		}
		equal(t, "pending", pendingRanges(t, s), slices.Concat(from("z", 1, 300), from("a", 1, 300), from("m", 1, 2)))
	})
}

func TestAcksCountOnlyWhatWasPending(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{})
		appendSamples(s, "a", 1, 10, 50)
		must(t, s.Commit())
		appendSamples(s, "a", 11, 15, 50)
		equal(t, "overlapping", s.Ack(slices.Concat(from("a", 10, 12), from("a", 9, 11))), 4)
		equal(t, "repeated", s.Ack(from("a", 9, 12)), 0)
		equal(t, "unknown run", s.Ack(from("b", 0, math.MaxUint64)), 0)
		equal(t, "backwards", s.Ack(from("a", 5, 2)), 0)
		equal(t, "dropped", s.Drop(from("a", 8, 9), topics.DropClock), 1)
		equal(t, "huge", s.Ack(from("a", 3, math.MaxUint64)), 8)
		appendSamples(s, "a", 16, 16, 50)
		must(t, s.Commit())
		equal(t, "pending", pendingRanges(t, s), slices.Concat(from("a", 1, 2), from("a", 16, 16)))
		equal(t, "counts", s.Counts(), topics.BufferCounts{
			Produced: 16, Acked: 12, Pending: 3, Dropped: 1, DroppedBy: map[topics.DropReason]uint64{topics.DropClock: 1},
		})
	})
}

func TestPowerCutResumesFromTheLastCommit(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{})
		appendSamples(s, "a", 1, 5, 50)
		s.Put("key", []byte("committed"))
		must(t, s.Commit())
		appendSamples(s, "a", 6, 9, 50)
		s.Ack(from("a", 1, 2))
		s.Put("key", []byte("not committed"))

		s = start(t, d, Options{})
		equal(t, "losses", lossTypes(s), uncleanStop)
		equal(t, "losses again", lossTypes(s), noLoss)
		equal(t, "pending", pendingRanges(t, s), from("a", 1, 5))
		equal(t, "state", string(s.Get("key")), "committed")
		equal(t, "losses of a run that never committed", lossTypes(start(t, d, Options{})), uncleanStop)
	})
}

func TestPowerCutAmidDeletesBringsNothingBack(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{})
		appendSamples(s, "a", 1, 4*deletesPerWrite, 10)
		must(t, s.Commit())
		s.Ack(from("a", 2, 3*deletesPerWrite))
		d.writeErr, d.spare = syscall.EIO, 1
		equal(t, "cut short", errors.Is(s.Commit(), syscall.EIO), true)

		d.writeErr = nil
		s = start(t, d, Options{})
		equal(t, "pending", pendingRanges(t, s), slices.Concat(from("a", 1, 1), from("a", 3*deletesPerWrite+1, 4*deletesPerWrite)))
		s.Ack(from("a", 1, math.MaxUint64))
		must(t, s.Commit())
		d.reads = 0
		must(t, d.Scan("", func(string, []byte) bool { return true }))
		equal(t, "entries left, which are the format and the header", d.reads, 2)
	})
}

func TestState(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		want := map[string][]byte{"": []byte("0"), "r/a": {}, "r/b": make([]byte, 70_000), strings.Repeat("s", 40_000): []byte("long")}
		s := start(t, d, Options{})
		for key, value := range want {
			s.Put(key, value)
		}
		s.Put("r/gone", []byte("x"))
		must(t, s.Commit())
		s.Delete("r/gone")
		clear(s.Get(""))
		must(t, s.Close())
		equal(t, "commit after close", errors.Is(s.Commit(), errClosed), true)

		s = start(t, d, Options{})
		equal(t, "state", maps.Collect(s.All("")), want)
		equal(t, "deleted", s.Get("r/gone"), nil)
		var keys []string
		for key := range s.All("r/") {
			keys = append(keys, key)
			s.Delete(key)
		}
		equal(t, "keys", keys, []string{"r/a", "r/b"})
	})
}

// wantEven checks that the records cover an outage with gaps of like size.
func wantEven(t *testing.T, records []Record, produced, events uint64) {
	t.Helper()
	var samples, previous, widest, seenEvents uint64
	for _, r := range records {
		if r.Event {
			seenEvents++
			continue
		}
		samples, previous, widest = samples+1, r.Seq, max(widest, r.Seq-previous)
	}
	equal(t, "events kept", seenEvents, events)
	if widest = max(widest, produced-previous); widest > 3*produced/samples {
		t.Errorf("%d samples of %d records leave a gap of %d", samples, produced, widest)
	}
}

func longOutage(s *Store, records uint64, commit func()) (events uint64) {
	for seq := uint64(1); seq <= records; seq++ {
		r := sample("a", seq, 80)
		if r.Event = seq%200 == 1; r.Event {
			events++
		}
		if s.Append(r); seq%100 == 0 {
			commit()
		}
	}
	return events
}

func TestFullBufferKeepsTheWholeOutage(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{MaxBytes: 50_000}) // 500 records
		events := longOutage(s, 6000, func() { must(t, s.Commit()) })
		records := pending(t, s)
		wantEven(t, records, 6000, events)
		if n, fill := len(records), s.Health().Fill; n < 450 || n > 500 || fill != float64(n)/500 {
			t.Errorf("kept %d records, with a fill of %v", n, fill)
		}
		equal(t, "drops", s.Counts().DroppedBy, map[topics.DropReason]uint64{topics.DropBufferFull: uint64(6000 - len(records))})
		equal(t, "losses", lossTypes(s), bufferLoss)

		must(t, s.Close())
		s = start(t, d, Options{MaxBytes: 1000})
		equal(t, "under a cap that holds 9 events, the oldest kept", pending(t, s)[0].Seq, 21*200+1)
	})
}

func TestFailingDiskFallsBackToMemory(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{})
		appendSamples(s, "old", 1, 10, 80)
		must(t, s.Close())

		d.writeErr = syscall.EROFS
		s = start(t, d, Options{memoryBytes: 50_000})
		equal(t, "acked from the disk", s.Ack(from("old", 1, 4)), 4)
		events := longOutage(s, 6000, func() { equal(t, "commit fails", errors.Is(s.Commit(), syscall.EROFS), true) })
		if h := s.Health(); !errors.Is(h.DiskError, syscall.EROFS) || h.Fill < 0.89 || len(s.memory) > 500 {
			t.Errorf("health %+v with %d records in memory", h, len(s.memory))
		}
		records := pending(t, s)
		equal(t, "first", records[0], sample("old", 5, 80))
		wantEven(t, records[6:], 6000, events)
		equal(t, "drops", s.Counts().DroppedBy, map[topics.DropReason]uint64{topics.DropDiskFailed: uint64(6006 - len(records))})
		equal(t, "losses", lossTypes(s), bufferLoss)

		d.writeErr = nil
		must(t, s.Commit())
		must(t, s.Health().DiskError)
		equal(t, "after a power cut", pending(t, start(t, d, Options{})), records)
	})
}

func TestUnreadableDiskJoinsLater(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{})
		appendSamples(s, "old", 1, 3, 50)
		for _, key := range []string{"kept", "changed", "deleted"} {
			s.Put(key, []byte("old"))
		}
		must(t, s.Close())

		d.readErr = syscall.EIO
		s = start(t, d, Options{})
		equal(t, "disk error", errors.Is(s.Health().DiskError, syscall.EIO), true)
		appendSamples(s, "new", 1, 2, 50)
		s.Put("changed", []byte("new"))
		s.Delete("deleted")
		equal(t, "pending", pendingRanges(t, s), from("new", 1, 2))

		d.readErr = nil
		must(t, s.Commit())
		equal(t, "pending", pendingRanges(t, s), slices.Concat(from("old", 1, 3), from("new", 1, 2)))
		equal(t, "state", maps.Collect(s.All("")), map[string][]byte{"kept": []byte("old"), "changed": []byte("new")})
		equal(t, "losses", lossTypes(s), noLoss)
	})
}

// A failed fsync can leave the transaction in the file.
func TestFailedWriteThatWentThroughLeavesNoGhosts(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{})
		appendSamples(s, "a", 1, 5, 50)
		d.writeErr, d.lands = syscall.EIO, true
		equal(t, "commit fails", errors.Is(s.Commit(), syscall.EIO), true)
		s.Ack(from("a", 1, 4))
		d.writeErr = nil
		must(t, s.Close())
		s = start(t, d, Options{})
		equal(t, "pending", pendingRanges(t, s), from("a", 5, 5))
		equal(t, "counts", s.Counts(), topics.BufferCounts{Produced: 5, Acked: 4, Pending: 1})
	})
}

func TestBadChecksumCostsOneRecord(t *testing.T) {
	onBothDisks(t, func(t *testing.T, d *faulty) {
		s := start(t, d, Options{})
		appendSamples(s, "a", 1, 9, 50)
		must(t, s.Commit())
		other, err := s.read(recordKey(1, 5))
		must(t, err)
		must(t, d.Write(map[string][]byte{recordKey(1, 4): other}))

		d.writeErr = syscall.EROFS
		want := slices.Concat(from("a", 1, 3), from("a", 5, 9))
		equal(t, "pending", pendingRanges(t, s), want)
		equal(t, "losses", lossTypes(s), bufferLoss)
		equal(t, "commit fails", errors.Is(s.Commit(), syscall.EROFS), true)
		equal(t, "pending again", pendingRanges(t, s), want)
		d.writeErr = nil
		must(t, s.Close())
		equal(t, "losses again", lossTypes(s), noLoss)

		s = start(t, d, Options{})
		equal(t, "pending after a restart", pendingRanges(t, s), want)
		equal(t, "losses after a restart", lossTypes(s), noLoss)
		equal(t, "drops", s.Counts().DroppedBy, map[topics.DropReason]uint64{topics.DropDamaged: 1})
	})
}
