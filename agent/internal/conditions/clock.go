package conditions

import (
	"fmt"
	"time"

	"github.com/outvane/outvane/topics"
)

var clockUnsynchronized = rule{
	conditionType: "ClockUnsynchronized",
	healthyReason: "ClockSynchronized",
	reasons: []reason{
		{"ClockOffset", "the clock is 10 s from the bridge's", "under 5 s"},
		{"NoTimeSource", "the offset is unknown, the kernel calls its clock unsynchronized, and the agent has run for 2 minutes", "the kernel's flag is set, or the offset is known"},
	},
	find:          findClock,
	startsUnknown: true,
}

// clockGrace lets time synchronisation, or the bridge, answer after a start.
const clockGrace = 2 * time.Minute

// findClock trusts a measured offset over the kernel's flag, which stays unset where
// something other than NTP keeps good time.
func findClock(e *Evaluator, in Input) []finding {
	kernel := finding{subject: "clock", reason: "NoTimeSource", detail: "the kernel says that nothing keeps it in time"}
	if in.ClockOffset != nil {
		limit := in.Thresholds.ClockOffset
		offset := finding{subject: "clock", reason: "ClockOffset", updatesDetail: true}
		if offset.level = above(in.ClockOffset.Abs().Seconds(), limit.Seconds(), limit.Seconds()/2); offset.level == bad {
			offset.detail = fmt.Sprintf("its distance from the bridge's reached %s", limit)
		}
		return []finding{kernel, offset}
	}
	synchronized := in.Readings.ClockSynchronized
	early := in.Now.Sub(e.started) < clockGrace && !e.atFault(topics.ClockUnsynchronized, kernel)
	if synchronized == nil || !*synchronized && early {
		return nil
	}
	kernel.level = badIf(!*synchronized)
	return []finding{kernel}
}
