package monitor

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// describeCauses adds why the device last rebooted, and what it saw in its last outage.
func describeCauses(sheet *show.Sheet, s *topics.State, now time.Time) {
	if r := s.LastReboot; r != nil {
		sheet.Add("Last reboot", "%s", show.Join(": ", string(r.Cause), r.Detail))
	}
	o := s.LastOutage
	if o == nil {
		return
	}
	length := "for " + show.Duration(o.Seconds)
	if o.Count > 1 {
		length = fmt.Sprintf("%d times, %s in all", o.Count, length)
	} else if o.Ongoing {
		length += " so far"
	}
	sheet.Add("Last outage", "%s", show.Join(": ", fmt.Sprintf("%s %s, recorded at %s", o.Cause, length, formatTime(o.Time, now)), o.Detail))
	var shares []string
	for _, cause := range slices.Sorted(maps.Keys(o.SecondsBy)) {
		shares = append(shares, fmt.Sprintf("%s %s", cause, show.Duration(o.SecondsBy[cause])))
	}
	sheet.AddList("Last outage", shares...)
}
