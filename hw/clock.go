package hw

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// unsynchronizedError is the kernel's largest error estimate, in microseconds. The estimate
// starts at it, and grows back to it when no time daemon is at work.
const unsynchronizedError = 16_000_000

// `clockSynchronized`, from `adjtimex`: true while the kernel's error estimate is under 16 s.
// The call sets nothing, but systemd's `ProtectClock=` forbids it.
func init() { register[clockCollector]("clock", eachSample) }

type clockCollector struct{}

// read goes by the error estimate, as timedatectl does. The STA_UNSYNC
// flag would mislead: chrony leaves it set unless it also keeps the RTC.
func (clockCollector) read(h *host, s *snapshot) error {
	var state unix.Timex // no modes, so nothing is set
	if _, err := h.adjtimex(&state); err != nil {
		return fmt.Errorf("adjtimex: %w", err)
	}
	s.ClockSynchronized = new(state.Maxerror < unsynchronizedError)
	return nil
}
