package hw

import (
	"bytes"
	"math"

	"github.com/shirou/gopsutil/v3/mem"

	"github.com/outvane/outvane/topics"
)

// `memory` and `swap`, from `/proc/meminfo`. Available is the kernel's `MemAvailable`.
func init() { register[memoryCollector]("memory", eachSample) }

type memoryCollector struct{ buf [4096]byte }

func (p *memoryCollector) read(h *host, s *snapshot) error {
	path := h.proc("meminfo")
	data, err := h.files.head(path, p.buf[:])
	if err != nil {
		return err
	}
	total, _ := meminfoBytes(data, "MemTotal:")
	if total == 0 {
		return malformed(path)
	}
	available, ok := meminfoBytes(data, "MemAvailable:")
	if !ok { // before Linux 3.14 it takes gopsutil's estimate
		m, err := mem.VirtualMemoryWithContext(h.env)
		if err != nil {
			return err
		}
		available = signed(m.Available)
	}
	s.Memory = &topics.Memory{TotalBytes: total, AvailableBytes: min(available, total)}

	swapTotal, _ := meminfoBytes(data, "SwapTotal:")
	if free, ok := meminfoBytes(data, "SwapFree:"); ok && swapTotal > 0 {
		s.Swap = &topics.Swap{TotalBytes: swapTotal, UsedBytes: max(0, swapTotal-free)}
	}
	return nil
}

func meminfoBytes(meminfo []byte, key string) (int64, bool) {
	_, rest, _ := bytes.Cut(meminfo, []byte(key))
	var kib [1]uint64
	if !counters(rest, kib[:]) || kib[0] > math.MaxInt64/1024 {
		return 0, false
	}
	return int64(kib[0]) * 1024, true
}
