package stale

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

// maxSpans is enough for both edges of a few outages, and for the backlog that is filling one of them in.
const maxSpans = 8

// A sequence remembers which series a device had when, as far as it needs to find a new sample's neighbours.
type sequence struct {
	spans []span // oldest first
	// backfilledTo is the time of the last sample that arrived out of order, which is how far a backlog has got.
	backfilledTo int64
}

// A span is consecutive samples of one run that have the same series.
type span struct {
	first, last int64 // Unix milliseconds
	run, seq    uint64
	live        bool // of the first sample
	set         *set
}

func newSpan(stamp topics.Stamp, at time.Time, live bool) span {
	return span{first: at.UnixMilli(), last: at.UnixMilli(), run: maphash.String(seed, stamp.RunID), seq: stamp.Seq, live: live}
}

// An end is a series that a sample lacks and the previous sample has, with the time for its stale marker.
type end struct {
	key    string
	millis int64
	live   bool
}

// add records one sample. It returns the series that end at this sample or at the one after it in time,
// and whether there was room to remember the sample.
func (q *sequence) add(all *sets, s span, c contents) (ends []end, kept bool) {
	i, _ := slices.BinarySearchFunc(q.spans, s.first, func(other span, millis int64) int {
		if other.last < millis {
			return -1
		}
		return 1
	})
	if i < len(q.spans) && q.spans[i].first <= s.first {
		return nil, true // the sample is a duplicate
	}
	s.set = all.acquire(c)
	if i > 0 {
		ends = appendEnds(ends, q.spans[i-1].set, s)
	}
	if i < len(q.spans) {
		ends, q.backfilledTo = appendEnds(ends, s.set, q.spans[i]), s.first
	}

	switch {
	case all.full() && s.set.uses == 1:
		all.release(s.set)
		q.clear(all)
		return ends, false
	case i > 0 && q.spans[i-1].set == s.set && q.spans[i-1].run == s.run && q.spans[i-1].seq+1 == s.seq:
		q.spans[i-1].last, q.spans[i-1].seq = s.last, s.seq
		all.release(s.set)
	default:
		q.spans = slices.Insert(q.spans, i, s)
		q.trim(all)
	}
	return ends, true
}

// trim drops the oldest span, since a backlog comes oldest first, but keeps the span that a backlog is extending.
func (q *sequence) trim(all *sets) {
	if len(q.spans) <= maxSpans {
		return
	}
	oldest := 0
	if q.spans[0].last == q.backfilledTo {
		oldest = 1
	}
	all.release(q.spans[oldest].set)
	q.spans = slices.Delete(q.spans, oldest, oldest+1)
}

func (q *sequence) clear(all *sets) {
	for _, s := range q.spans {
		all.release(s.set)
	}
	q.spans = nil
}

func appendEnds(ends []end, before *set, s span) []end {
	if before == s.set {
		return ends
	}
	present := s.set.keys()
	for _, key := range before.keys() {
		if _, found := slices.BinarySearch(present, key); !found {
			ends = append(ends, end{key, s.first, s.live})
		}
	}
	return ends
}
