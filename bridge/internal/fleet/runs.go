package fleet

import (
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

// runs notices two agents with one name. One agent's runs follow each other on
// the sample topic, so a return to an earlier run takes two.
type runs struct {
	recent    []string // the current run is last
	seq       uint64   // the newest in the current run
	lastClash time.Time
}

func (r *runs) superseded(runID string) bool {
	at := slices.Index(r.recent, runID)
	return at >= 0 && at < len(r.recent)-1
}

// admit reports whether a sample is the newest, and whether it shows a clash.
func (r *runs) admit(s topics.Stamp) (newest, clash bool) {
	at := slices.Index(r.recent, s.RunID)
	if at >= 0 && at == len(r.recent)-1 {
		newest, r.seq = s.Seq > r.seq, max(r.seq, s.Seq)
		return newest, false
	}
	if at >= 0 {
		r.recent = slices.Delete(r.recent, at, at+1)
	}
	r.recent, r.seq = append(r.recent[max(0, len(r.recent)-7):], s.RunID), s.Seq
	return true, at >= 0
}
