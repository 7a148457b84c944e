package checkpoints

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

const (
	// Earlier is the source that holds the sum of those that are long gone. No program can have this name.
	Earlier = "_earlier"
	// keptApart leaves room for all the sources of a wiped device, which may yet come back and count on.
	keptApart = topics.MaxReports
	// maxSources is for those that cannot be summed, such as results.
	maxSources = 4096
)

var errTooManySources = fmt.Errorf("the device has had over %d sources on this object", maxSources)

// bound sums up the oldest sources that the device no longer has, and returns the new ones for which there is no room.
func (c Checkpoint) bound(saved Checkpoint, h fleet.DeviceReports) (refused []string) {
	if len(c) <= keptApart {
		return nil
	}
	gone := maps.Clone(c)
	delete(gone, Earlier)
	for _, r := range h.Reports {
		delete(gone, r.Source)
	}
	for _, count := range h.Counts {
		delete(gone, count.Source)
	}
	if h.Complete {
		oldest := gone.Sources()
		slices.SortStableFunc(oldest, func(a, b v1alpha1.SourceCheckpoint) int { return cmp.Compare(a.Revision, b.Revision) })
		for _, s := range oldest[:max(0, len(oldest)-keptApart)] {
			totals := sum([]v1alpha1.Tally{{Counters: c[Earlier].Counters}, {Counters: s.Counters}})
			if s.Status == nil && len(totals) <= kinds.MaxEntries {
				c[Earlier] = v1alpha1.SourceCheckpoint{Source: Earlier, Counters: totals}
				delete(c, s.Source)
			}
		}
	}
	for _, source := range slices.Sorted(maps.Keys(c)) {
		if _, old := saved[source]; !old && source != Earlier && len(c) > maxSources {
			delete(c, source)
			refused = append(refused, source)
		}
	}
	return refused
}
