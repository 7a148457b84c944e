package simulation

import (
	"context"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// sink remembers each record's time, and knows the true one.
type sink struct {
	w *world
	// Each fault's field holds the time at which it ends. A sink that loses answers stores a record and says that it did not.
	down, losingAnswers, rejecting, slow time.Duration

	boots       map[string]*boot
	stored      map[recordID]time.Time
	rejected    map[recordID]bool
	excused     map[recordID]bool
	estimated   map[recordID]bool
	lastPartial map[string]time.Duration // by device
	totals      map[totalKey]map[time.Duration]float64
}

type recordID struct {
	runID string
	seq   uint64
}

func newSink(w *world) *sink {
	return &sink{
		w: w, boots: map[string]*boot{}, stored: map[recordID]time.Time{},
		rejected: map[recordID]bool{}, excused: map[recordID]bool{}, estimated: map[recordID]bool{}, totals: map[totalKey]map[time.Duration]float64{},
		lastPartial: map[string]time.Duration{},
	}
}

func (s *sink) delay() time.Duration {
	if s.w.now < s.slow {
		return s.w.upTo(8 * time.Second)
	}
	return s.w.upTo(20 * time.Millisecond)
}

func (s *sink) trueTime(stamp topics.Stamp) time.Time {
	return epoch.Add(s.boots[stamp.BootID].began + time.Duration(stamp.MonotonicMillis)*time.Millisecond)
}

// Store implements [history.Sink].
func (s *sink) Store(_ context.Context, records []history.Record) []history.Result {
	results := make([]history.Result, len(records))
	for i, record := range records {
		stamp := record.Stamp()
		switch now := s.w.now; {
		case now < s.down:
		case now < s.rejecting && s.w.chance(0.5):
			s.rejected[recordID{stamp.RunID, stamp.Seq}], results[i].Outcome = true, history.Rejected
		case now < s.losingAnswers && s.w.chance(0.5):
			s.keep(record)
		default:
			s.keep(record)
			results[i].Outcome = history.Stored
		}
	}
	return results
}

// keep counts only a whole record as stored.
func (s *sink) keep(record history.Record) {
	if s.keepTotals(record); record.Sample != nil && record.Sample.Partial {
		s.lastPartial[record.Device] = s.w.now
		return
	}
	stamp := record.Stamp()
	id, boot, truth, now := recordID{stamp.RunID, stamp.Seq}, s.boots[stamp.BootID], s.trueTime(stamp), s.w.time()
	// A clock that is ahead looks correct if its record is delayed by about as much.
	if ahead := stamp.Time.Sub(truth); ahead > 8*time.Second && now.Sub(truth) > 3*time.Second && stamp.Time.Sub(now).Abs() < 2*topics.MaxClockSkew {
		s.excused[id] = true
	}
	before, again := s.stored[id]
	// A live record whose ack was lost, like all others of its boot, comes again as an estimate.
	again = again && (s.estimated[id] || !stamp.TimeEstimated)
	s.estimated[id] = s.estimated[id] || stamp.TimeEstimated
	switch {
	case !input.PlausibleTime(stamp.Time) || stamp.Time.Sub(now) > topics.MaxClockSkew:
		s.w.failf("record %v reached the sink dated %v", id, stamp.Time)
	case boot.timeAtRisk || s.excused[id]:
	case again && !before.Equal(stamp.Time):
		s.w.failf("record %v has two times, out by %v and by %v", id, before.Sub(truth), stamp.Time.Sub(truth))
	case stamp.TimeEstimated && boot.timeLearned:
		s.w.failf("record %v is estimated, though its boot learned the time", id)
	case !boot.timeLearned && !stamp.TimeEstimated && stamp.Time.Sub(truth).Abs() > topics.MaxClockSkew+anchorError:
		s.w.failf("record %v is out by %v, and not marked as estimated", id, stamp.Time.Sub(truth))
	case stamp.TimeEstimated && truth.Sub(stamp.Time) > topics.MaxClockSkew:
		s.w.failf("record %v is placed %v early, where it may cover true points", id, truth.Sub(stamp.Time))
	case boot.timeLearned && stamp.Time.Sub(truth).Abs() > topics.MaxClockSkew+anchorError:
		s.w.failf("record %v is out by %v", id, stamp.Time.Sub(truth))
	}
	s.stored[id] = stamp.Time
}

// anchorError is how well a device can know the bridge's time: half a round trip.
const anchorError = 2 * time.Second
