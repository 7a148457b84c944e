package hw

import (
	"time"

	"github.com/shirou/gopsutil/v3/mem"
)

// The inventory's `memoryBytes`, from `/proc/meminfo`.
func init() { register[memorySizeCollector]("memory size", time.Minute) }

type memorySizeCollector struct{}

func (memorySizeCollector) read(h *host, s *snapshot) error {
	m, err := mem.VirtualMemoryWithContext(h.gopsutilCtx)
	if err != nil {
		return err
	}
	if m.Total == 0 { // how gopsutil reports a file that it cannot read
		return malformedError(h.procPath("meminfo"))
	}
	s.inventory.MemoryBytes = toInt64(m.Total)
	return nil
}
