package causes

import (
	"time"

	"golang.org/x/sys/unix"
)

// unsynchronized is the kernel's error estimate, in microseconds, while no time daemon lowers it.
const unsynchronized = 16_000_000

// ClockIsSet returns [uplink.Options.ClockIsSet]. A clock that was only restored from a
// file, by fake-hwclock or systemd-timesyncd, agrees with no RTC and is not synchronized.
func (h Host) ClockIsSet(now func() time.Time, sinceBoot func() time.Duration) func() bool {
	var bootByRTC []time.Time
	for _, dir := range entries(h.Sys, "class/rtc") {
		if seconds, ok := number(dir, "since_epoch"); ok && seconds < 1<<40 { // the read fails if the battery was flat
			bootByRTC = append(bootByRTC, time.Unix(int64(seconds), 0).Add(-sinceBoot()))
		}
	}
	return func() bool {
		for _, boot := range bootByRTC {
			if now().Sub(boot.Add(sinceBoot())).Abs() < time.Minute {
				return true
			}
		}
		var state unix.Timex // no modes, so nothing is set
		_, err := unix.Adjtimex(&state)
		return err == nil && state.Maxerror < unsynchronized
	}
}
