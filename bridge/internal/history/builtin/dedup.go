package builtin

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/outvane/outvane/internal/protocol/history"
)

// The TSDB accepts a late point for a time that its series already has, and then shows either value.
// So late points are looked up before they are written, and the first value for a time stays.

// newestTimes tracks the time of each device's newest point, so that a newer record needs no lookup.
type newestTimes struct {
	floor int64 // a bound for every device: the newest time at the opening, or of a device since forgotten

	mu       sync.Mutex
	byDevice map[string]int64
}

// markLate marks each entry with a point that is no newer than its device's newest, or than inOrderFrom.
func (n *newestTimes) markLate(entries []entry, inOrderFrom int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byDevice == nil {
		n.byDevice = map[string]int64{}
	}
	if inOrderFrom > math.MaxInt64/2 { // an empty head's time has wrapped around
		inOrderFrom = 0
	}
	for i := range entries {
		e := &entries[i]
		before := max(n.byDevice[e.device], n.floor)
		newest := before
		for _, p := range e.points {
			e.late = e.late || p.millis <= max(before, inOrderFrom)
			newest = max(newest, p.millis)
		}
		n.byDevice[e.device] = newest
	}
}

// forgetBefore drops the devices whose newest point is before millis. A resent record of theirs counts as late by its age alone.
func (n *newestTimes) forgetBefore(millis int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.byDevice, func(_ string, newest int64) bool {
		if newest < millis {
			n.floor = max(n.floor, newest)
		}
		return newest < millis
	})
}

// noteConflict handles a point whose time is stored with another value. If the point is one of the agent's own readings,
// the sample is rejected. A program's point is only left out: it may have a time of its own, or be a total that the
// bridge works out, and that is no reason to lose the readings.
func (e *entry) noteConflict(series labels.Labels) {
	if e.isSample && !series.Has("job") && !series.Has("source") {
		*e.result = history.Result{Outcome: history.Rejected, Reason: "history has other values for this device and time"}
	}
}

// findPresent marks the points that the store already has, and rejects each sample that conflicts with them.
func (db *database) findPresent(ctx context.Context, entries []entry) {
	type scope struct{ label, device string }
	lookups := map[scope]*lookup{}
	latePoints := map[string]int{}
	for _, e := range entries {
		if e.late {
			latePoints[e.device] += len(e.points)
		}
	}
	for i := range entries {
		e := &entries[i]
		// All of such a device's records are looked up, since one that is not late may have a duplicate later in this commit.
		if latePoints[e.device] == 0 || e.result.Outcome != history.Stored {
			continue
		}
		for j := range e.points {
			key := scope{deviceLabel, e.device}
			if !e.isSample && e.points[j].series.Has(eventLabel) {
				key.label = eventDeviceLabel
			}
			if lookups[key] == nil {
				lookups[key] = newLookup(latePoints[e.device])
			}
			lookups[key].add(e, &e.points[j])
		}
	}
	for key, l := range lookups {
		if err := l.run(ctx, db, labels.MustNewMatcher(labels.MatchEqual, key.label, key.device)); err != nil {
			for _, e := range entries {
				if e.device == key.device {
					*e.result = history.Result{Reason: "the bridge cannot read its history store at this record's time"}
				}
			}
		}
	}
}

// A lookup finds out which of some points the store already has.
type lookup struct {
	points      []lookupPoint
	first, last int64
}

type lookupPoint struct {
	*point
	hash  uint64 // of its series
	order int    // of arrival, since the first value for a time stays
	owner *entry
}

func newLookup(capacity int) *lookup {
	return &lookup{points: make([]lookupPoint, 0, capacity), first: math.MaxInt64, last: math.MinInt64}
}

func (l *lookup) add(e *entry, p *point) {
	l.points = append(l.points, lookupPoint{p, p.series.Hash(), len(l.points), e})
	l.first, l.last = min(l.first, p.millis), max(l.last, p.millis)
}

// markAllPresent marks every point as present. It is for a lookup that failed, after which any of them may be.
func (l *lookup) markAllPresent() {
	for _, p := range l.points {
		p.present = true
	}
}

// withHash returns the points whose series has this hash. The points must be sorted.
func (l *lookup) withHash(hash uint64) []lookupPoint {
	from := sort.Search(len(l.points), func(i int) bool { return l.points[i].hash >= hash })
	rest := l.points[from:]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].hash > hash })]
}

func (l *lookup) run(ctx context.Context, db *database, matchers ...*labels.Matcher) error {
	slices.SortFunc(l.points, func(a, b lookupPoint) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Or(cmp.Compare(a.millis, b.millis), cmp.Compare(a.order, b.order))
	})
	for i := 1; i < len(l.points); i++ {
		if first, p := l.points[i-1], l.points[i]; first.millis == p.millis && labels.Equal(first.series, p.series) {
			p.found(first.value)
		}
	}
	querier, err := db.Querier(l.first, l.last)
	if err != nil {
		return err
	}
	defer querier.Close()
	var stored chunkenc.Iterator
	set := querier.Select(ctx, false, nil, matchers...)
	for set.Next() {
		series := set.At().Labels()
		points := l.withHash(series.Hash())
		if len(points) == 0 {
			continue
		}
		stored = set.At().Iterator(stored)
		for _, p := range points {
			if stored.Seek(p.millis) != chunkenc.ValFloat {
				break
			}
			if millis, v := stored.At(); millis == p.millis && labels.Equal(series, p.series) {
				p.found(v)
			}
		}
		if err := stored.Err(); err != nil {
			return err
		}
	}
	return set.Err()
}

func (w lookupPoint) found(stored float64) {
	w.present = true
	if math.Float64bits(stored) != math.Float64bits(w.value) && !value.IsStaleNaN(stored) && !value.IsStaleNaN(w.value) {
		w.owner.noteConflict(w.series)
	}
}
