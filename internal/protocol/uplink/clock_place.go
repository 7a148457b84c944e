package uplink

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/times"
)

// A boot that never reached the bridge has no anchor. It gets one as soon as a later boot
// has: its own clock's, if that was set and fits, or else the latest that there is room for.
//
// The latest is the only safe guess. The device cannot know when the boot before it ended,
// since acked records are never written. But it does know when the next one began, so a
// boot that is moved up against that is never earlier than it truly was.

// pastBoot is a boot, and the span of its pending records.
type pastBoot struct {
	boot
	id     string
	runIDs []string
	// first and last are times since boot, and lastTime is the last by the device's clock.
	first, last time.Duration
	lastTime    time.Time
}

// placeBoots must come before any batch. A boot's records wait until its anchor is on the
// disk, since one that is sent again after a crash must get the same time.
func (u *Uplink) placeBoots() {
	s := &u.boots
	_, anchored := u.anchors[u.bootID()]
	switch {
	case s.placed && s.withheld && u.isStored(u.disk.anchorCommit) && u.buffer.Health().DiskError == nil:
		s.withheld = false
		u.buffer.Withhold()
	case s.placed || !anchored || u.disk.unread || u.disk.write != nil || u.now() < s.retryAt:
	default:
		all, err := u.bootsInOrder()
		if err != nil {
			s.retryAt = u.now() + diskRetry
			u.buffer.WithholdAllBut(u.runID)
			return
		}
		runIDs := u.place(all)
		s.placed, s.withheld = true, len(runIDs) > 0
		if u.buffer.Withhold(runIDs...); s.withheld {
			u.disk.anchorCommit = u.requestCommit()
		}
	}
}

// bootsInOrder returns every boot that is known, or has records. This one is the last.
func (u *Uplink) bootsInOrder() ([]*pastBoot, error) {
	runs, err := u.buffer.LastOfEachRun()
	if err != nil {
		return nil, err
	}
	var all []*pastBoot
	byID := map[string]*pastBoot{}
	for _, id := range slices.Sorted(maps.Keys(u.boots.byID)) {
		b := &pastBoot{boot: u.boots.byID[id], id: id}
		b.first = millis(b.FirstMillis)
		b.last, byID[id], all = b.first, b, append(all, b)
	}
	order := 0
	for _, run := range runs {
		last, ok := parseStamp(run.Payload)
		if !ok {
			continue
		}
		b := byID[last.BootID]
		if b == nil { // the buffer still has the order: it follows the boot of the run before it
			b = &pastBoot{boot: boot{Order: order, Unwatched: true}, id: last.BootID}
			byID[b.id], all = b, append(all, b)
		}
		order, b.runIDs = b.Order, append(b.runIDs, run.RunID)
		b.last, b.lastTime = max(b.last, millis(last.MonotonicMillis)), last.Time
	}
	slices.SortStableFunc(all, func(a, b *pastBoot) int { return cmp.Compare(a.Order, b.Order) })
	all = slices.DeleteFunc(all, func(b *pastBoot) bool { return b.id == u.bootID() })
	return append(all, cmp.Or(byID[u.bootID()], &pastBoot{id: u.bootID()})), nil
}

// place gives an anchor to each boot that needs one, from the last to the first, and returns their runs.
func (u *Uplink) place(all []*pastBoot) (runIDs []string) {
	earliest := u.earliestStarts(all)
	var next *pastBoot
	believable := true
	for i, b := range slices.Backward(all) {
		anchor, anchored := u.anchors[b.id]
		if !anchored && len(b.runIDs) == 0 {
			continue
		}
		if !anchored {
			anchor = b.ownAnchor()
			fits := !anchor.Add(b.first+anchorSlack).Before(earliest[i]) && !anchor.Add(b.last-anchorSlack).After(u.anchors[next.id].Add(next.first))
			if b.Estimated = !believable || !fits || !input.PlausibleTime(anchor); b.Estimated {
				anchor = u.latestEnd(b, next).Add(-b.last)
				u.opts.Log.Warn().Str("boot", b.id).Time("estimatedStart", anchor).Msg("an earlier boot never learned the time, so its records are placed just before the next boot")
			}
			u.putAnchor(b.id, anchor)
			u.putBoot(b.id, b.boot)
			runIDs = append(runIDs, b.runIDs...)
		}
		// An RTC that was found wrong is not believed for the boots before, either.
		if b.Corrected || !b.Estimated && !b.Began.IsZero() && b.Began.Sub(anchor).Abs() > maxRTCDrift {
			believable = false
		}
		next = b
	}
	return runIDs
}

// earliestStarts returns for each boot the time before which the boots ahead of it were still making records.
func (u *Uplink) earliestStarts(all []*pastBoot) (earliest []time.Time) {
	var end time.Time
	for _, b := range all {
		earliest = append(earliest, end)
		if anchor, anchored := u.anchors[b.id]; anchored {
			end = times.Later(end, anchor.Add(b.last))
		} else {
			end = end.Add(b.last - b.first)
		}
	}
	return earliest
}

// ownAnchor returns when the boot began by the device's own clock, or zero if nothing vouched for that.
func (b *pastBoot) ownAnchor() time.Time {
	if b.Unwatched && b.Began.IsZero() {
		return b.lastTime.Add(-b.last)
	}
	return b.Began
}

// latestEnd returns the latest time that a boot's last record can have.
func (u *Uplink) latestEnd(b, next *pastBoot) time.Time {
	end := u.anchors[next.id].Add(-time.Millisecond)
	if next.first >= b.last { // a system container gets a new boot id, while the time since boot runs on
		return end.Add(next.first)
	}
	return end
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
