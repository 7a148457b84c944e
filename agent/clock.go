package agent

import (
	"time"

	"golang.org/x/sys/unix"
)

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now().Round(0) }

// Monotonic is the kernel's, not Go's, so that it spans the runs of one boot and counts suspended time.
func (systemClock) Monotonic() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel that Go runs on has it
	return time.Duration(now.Nano())
}
