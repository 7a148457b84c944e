package hw

import (
	"bytes"
	"math"

	"github.com/shirou/gopsutil/v3/mem"

	"github.com/outvane/outvane/topics"
)

func memorySizeProbe(h *host) probe {
	return func() (result, error) {
		m, err := mem.VirtualMemoryWithContext(h.env)
		if err != nil {
			return nil, err
		}
		if m.Total == 0 { // how gopsutil reports a file that it cannot read
			return nil, malformed(h.proc("meminfo"))
		}
		return func(s *snapshot) { s.inventory.MemoryBytes = signed(m.Total) }, nil
	}
}

func memoryProbe(h *host) probe {
	path, buf := h.proc("meminfo"), make([]byte, 4096)
	return func() (result, error) {
		data, err := h.files.head(path, buf)
		if err != nil {
			return nil, err
		}
		total, _ := meminfoBytes(data, "MemTotal:")
		if total == 0 {
			return nil, malformed(path)
		}
		available, ok := meminfoBytes(data, "MemAvailable:")
		if !ok { // before Linux 3.14 it takes gopsutil's estimate
			m, err := mem.VirtualMemoryWithContext(h.env)
			if err != nil {
				return nil, err
			}
			available = signed(m.Available)
		}
		memory := &topics.Memory{TotalBytes: total, AvailableBytes: min(available, total)}

		var swap *topics.Swap
		swapTotal, _ := meminfoBytes(data, "SwapTotal:")
		if free, ok := meminfoBytes(data, "SwapFree:"); ok && swapTotal > 0 {
			swap = &topics.Swap{TotalBytes: swapTotal, UsedBytes: max(0, swapTotal-free)}
		}
		return func(s *snapshot) { s.Memory, s.Swap = memory, swap }, nil
	}
}

func meminfoBytes(meminfo []byte, key string) (int64, bool) {
	_, rest, _ := bytes.Cut(meminfo, []byte(key))
	var kib [1]uint64
	if !counters(rest, kib[:]) || kib[0] > math.MaxInt64/1024 {
		return 0, false
	}
	return int64(kib[0]) * 1024, true
}
