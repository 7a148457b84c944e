package history

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// slowSink takes its time, and checks that each device's records come in order and to one call at a time.
type slowSink struct {
	t     *testing.T
	takes time.Duration

	mu                   sync.Mutex
	last                 map[string]uint64
	open, mostOpen, kept int
}

func (s *slowSink) Store(_ context.Context, records []Record) (results []Result) {
	s.mu.Lock()
	s.open++
	s.mostOpen = max(s.mostOpen, s.open)
	next := map[string]uint64{}
	for _, record := range records {
		if want := max(s.last[record.Device], next[record.Device]) + 1; record.Stamp().Seq != want {
			s.t.Errorf("got record %d of %s, want %d", record.Stamp().Seq, record.Device, want)
		}
		next[record.Device], results = record.Stamp().Seq, append(results, Result{Outcome: Stored})
	}
	s.mu.Unlock()
	time.Sleep(s.takes)
	s.mu.Lock()
	defer s.mu.Unlock()
	for device, seq := range next {
		s.last[device] = seq
	}
	s.open--
	s.kept += len(records)
	return results
}

func TestASlowSinkIsCalledSideBySideAndAQuickOneIsNot(t *testing.T) {
	for takes, sideBySide := range map[time.Duration]bool{5 * time.Millisecond: false, 300 * time.Millisecond: true} {
		synctest.Test(t, func(t *testing.T) {
			const devices, rounds = 600, 10
			r, sink := newRig(t), &slowSink{t: t, takes: takes, last: map[string]uint64{}}
			r.o.Sink = sink
			go r.Run(t.Context()) // the bubble waits for it
			for seq := range uint64(rounds) {
				for device := range devices {
					r.Live(live(strconv.Itoa(device), seq+1, 0))
					time.Sleep(time.Second / 2400)
				}
			}
			time.Sleep(3 * takes)
			synctest.Wait()
			if sink.kept != devices*rounds || (sink.mostOpen > 1) != sideBySide {
				t.Errorf("at %v a call, %d records were stored by at most %d calls at once", takes, sink.kept, sink.mostOpen)
			}
		})
	}
}
