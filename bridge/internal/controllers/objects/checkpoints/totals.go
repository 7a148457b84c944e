package checkpoints

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/tally"
	"github.com/outvane/outvane/topics"
)

var errTooManyCounters = fmt.Errorf("counters: the source has used over %d names, and the later ones do not count", kinds.MaxEntries)

// Add returns a source's checkpoint with the received count added. It is idempotent, since
// each tally is stored under its own ID. The error names a counter that is left out.
func Add(s v1alpha1.SourceCheckpoint, count fleet.Count) (_ v1alpha1.SourceCheckpoint, leftOut error) {
	if count.Withdrawal != "" && count.Withdrawal != s.Withdrawal {
		s = v1alpha1.SourceCheckpoint{Withdrawal: count.Withdrawal}
	}
	if s.Source = count.Source; len(count.Tallies) == 0 {
		return s, nil
	}
	t := newTotals(s)
	for _, received := range count.Tallies {
		leftOut = cmp.Or(leftOut, t.add(received))
	}
	t.mergeOldTallies(count)
	s.Tallies, s.Counters, s.Last = t.tallies, sum(t.tallies), t.last
	for name, total := range t.before {
		s.Counters[name] = max(s.Counters[name], total) // fractions round differently in another order
	}
	maps.DeleteFunc(s.Last, func(name string, last float64) bool { return last == s.Counters[name] })
	return s, leftOut
}

// AsOf returns a source's totals as they were when one tally had reached the given values. It returns
// nil for a tally that is not among the source's, since what came before it is unknown.
func AsOf(s v1alpha1.SourceCheckpoint, id string, reached map[string]float64) map[string]float64 {
	i := slices.IndexFunc(s.Tallies, func(t v1alpha1.Tally) bool { return t.ID == id })
	switch {
	case len(s.Counters) == 0:
		return reached
	case i < 0:
		return nil
	}
	then := s.Tallies[i]
	then.Counters = map[string]float64{}
	for name, n := range reached {
		// A crash on the device can lose the end of a tally. No later total has that part, so history must not exceed the tally's final value.
		if final, found := s.Tallies[i].Counters[name]; found {
			then.Counters[name] = min(n, final)
		}
	}
	return sum(append(slices.Clone(s.Tallies[:i]), then))
}

// totals is the working copy of one source's tallies during [Add].
type totals struct {
	tallies []v1alpha1.Tally
	before  map[string]float64
	// last has the program's own last value of every counter.
	last map[string]float64
	// untallied is true for totals that the first release saved, with no tallies. The agent's tally may include them already.
	untallied bool
}

func newTotals(s v1alpha1.SourceCheckpoint) *totals {
	t := &totals{tallies: slices.Clone(s.Tallies), before: s.Counters, last: tally.Clone(s.Counters)}
	maps.Copy(t.last, s.Last)
	if t.untallied = len(s.Tallies) == 0 && len(s.Counters) > 0; t.untallied {
		t.tallies = []v1alpha1.Tally{{Counters: s.Counters}}
	}
	return t
}

func (t *totals) add(received fleet.Tally) (leftOut error) {
	i := slices.IndexFunc(t.tallies, func(saved v1alpha1.Tally) bool { return saved.ID == received.ID })
	if i < 0 {
		i, t.tallies = len(t.tallies), append(t.tallies, v1alpha1.Tally{ID: received.ID})
	}
	saved := &t.tallies[i]
	saved.Counters, saved.Overlap = tally.Clone(saved.Counters), tally.Clone(saved.Overlap)
	for _, name := range slices.Sorted(maps.Keys(received.Totals)) {
		total := received.Totals[name]
		reached, found := saved.Counters[name]
		if !found {
			if err := t.admit(name); err != nil {
				leftOut = cmp.Or(leftOut, err)
				continue
			}
			first := received.First[name]
			if t.untallied && !received.ByBridge {
				first = total
			}
			// A counter that starts a new tally at or above its last value was not reset, so that much of it has been counted already.
			if last := t.last[name]; last > 0 && first >= last {
				saved.Overlap[name] = last
			}
		}
		// A tally falls only if the device's disk has gone back to an earlier state.
		if total >= reached {
			saved.Counters[name], t.last[name] = total, received.Latest(name)
		}
	}
	t.untallied = false
	return leftOut
}

// admit rejects a counter name that would make a rule refuse all of the source's totals.
func (t *totals) admit(name string) error {
	if _, known := t.last[name]; !known && len(t.last) >= kinds.MaxEntries {
		return errTooManyCounters
	}
	_, err := kinds.ParseCounters(topics.ReportBody{Counters: map[string]float64{name: 0}})
	return err
}

// mergeOldTallies sums the old tallies into one. It spares the last [fleet.MaxTallies], and those in count, which the fleet will pass in again.
func (t *totals) mergeOldTallies(count fleet.Count) {
	var old, kept []v1alpha1.Tally
	for i, saved := range t.tallies {
		received := slices.ContainsFunc(count.Tallies, func(other fleet.Tally) bool { return other.ID == saved.ID })
		if saved.ID == "" || !received && i < len(t.tallies)-fleet.MaxTallies {
			old = append(old, saved)
		} else {
			kept = append(kept, saved)
		}
	}
	if len(old) > 0 {
		t.tallies = append([]v1alpha1.Tally{{Counters: sum(old)}}, kept...)
	}
}

func sum(tallies []v1alpha1.Tally) map[string]float64 {
	totals := map[string]float64{}
	for _, t := range tallies {
		for name, n := range t.Counters {
			totals[name] = tally.Sum(totals[name], n-t.Overlap[name])
		}
	}
	return totals
}
