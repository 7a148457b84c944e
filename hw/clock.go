package hw

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// The kernel's error estimate, in microseconds, starts here and creeps back
// here when no time daemon lowers it.
const unsynchronizedError = 16_000_000

// clockProbe judges by the error estimate, as timedatectl does. The STA_UNSYNC
// flag would mislead: chrony leaves it set unless it also keeps the RTC.
func clockProbe(h *host) probe {
	return func() (result, error) {
		var state unix.Timex // no modes, so nothing is set
		if _, err := h.adjtimex(&state); err != nil {
			return nil, fmt.Errorf("adjtimex: %w", err)
		}
		synchronized := state.Maxerror < unsynchronizedError
		return func(s *snapshot) { s.ClockSynchronized = new(synchronized) }, nil
	}
}
