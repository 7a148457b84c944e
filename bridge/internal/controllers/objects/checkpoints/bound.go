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
	// Earlier is the source that holds the summed counters of sources that are long gone. No program can have this name.
	Earlier = "_earlier"
	// maxUnmerged is how many vanished sources are not merged into Earlier. It is enough for all the sources of a wiped device, which may yet resume counting.
	maxUnmerged = topics.MaxReports
	// maxSources is the hard limit, for the sources that cannot be merged, such as those with a Job result.
	maxSources = 4096
)

var errTooManySources = fmt.Errorf("the device has had over %d sources on this object", maxSources)

// bound merges into Earlier the oldest sources that the device no longer has. It drops, and returns, the new sources that exceed maxSources.
func (c Checkpoint) bound(saved Checkpoint, reported fleet.DeviceReports) (refused []string) {
	if len(c) <= maxUnmerged {
		return nil
	}
	gone := maps.Clone(c)
	delete(gone, Earlier)
	for _, r := range reported.Reports {
		delete(gone, r.Source)
	}
	for _, count := range reported.Counts {
		delete(gone, count.Source)
	}
	if reported.Complete {
		oldest := gone.Sources()
		slices.SortStableFunc(oldest, func(a, b v1alpha1.SourceCheckpoint) int { return cmp.Compare(a.Revision, b.Revision) })
		for _, s := range oldest[:max(0, len(oldest)-maxUnmerged)] {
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
