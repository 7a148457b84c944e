package hw

import (
	"bytes"
	"math"
	"time"

	"github.com/outvane/outvane/topics"
)

// `memory` and `swap`, from `/proc/meminfo`. Available is the kernel's `MemAvailable`, or without one what is free or cached,
// and what ZFS can give back of its own cache.
func init() { register[memoryCollector]("memory", eachSample) }

type memoryCollector struct {
	buf [4096]byte
	// estimates says that the kernel has given a MemAvailable above zero, so that a zero is true.
	estimates bool
	arcstats  []byte
	zfsAt     time.Time // when to look for ZFS again
}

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
	available, _ := meminfoBytes(data, "MemAvailable:")
	if p.estimates = p.estimates || available > 0; !p.estimates {
		available = estimateAvailable(data)
	}
	available += p.zfsCache(h, total-available)
	s.Memory = &topics.Memory{TotalBytes: total, AvailableBytes: min(available, total)}

	swapTotal, _ := meminfoBytes(data, "SwapTotal:")
	if free, ok := meminfoBytes(data, "SwapFree:"); ok && swapTotal > 0 {
		s.Swap = &topics.Swap{TotalBytes: swapTotal, UsedBytes: max(0, swapTotal-free)}
	}
	return nil
}

// estimateAvailable is for kernels before 3.14, and for those that always say zero.
// Cached includes shared memory and tmpfs, which cannot be given back.
func estimateAvailable(meminfo []byte) int64 {
	get := func(key string) int64 {
		n, _ := meminfoBytes(meminfo, "\n"+key+":")
		return min(n, math.MaxInt64/8)
	}
	return get("MemFree") + get("Buffers") + max(0, get("Cached")-get("Shmem")) + get("SReclaimable")
}

// zfsCache returns how far ZFS's cache, the ARC, can shrink. The kernel counts all of it as in use.
func (p *memoryCollector) zfsCache(h *host, inUse int64) int64 {
	now := h.now()
	if now.Before(p.zfsAt) {
		return 0
	}
	var err error
	if p.arcstats, err = h.files.whole(h.proc("spl/kstat/zfs/arcstats"), p.arcstats); err != nil {
		p.zfsAt = now.Add(time.Minute)
		return 0
	}
	get := func(key string) int64 {
		_, rest, _ := bytes.Cut(p.arcstats, []byte("\n"+key+" "))
		var n [2]uint64 // its type, and its value
		counters(rest, n[:])
		return signed(n[1])
	}
	// In an LXC container, the memory is the container's and the cache the host's.
	if size := get("size"); size-size/10 <= inUse {
		return min(inUse, max(0, size-get("c_min")))
	}
	return 0
}

func meminfoBytes(meminfo []byte, key string) (int64, bool) {
	_, rest, _ := bytes.Cut(meminfo, []byte(key))
	var kib [1]uint64
	if !counters(rest, kib[:]) || kib[0] > math.MaxInt64/1024 {
		return 0, false
	}
	return int64(kib[0]) * 1024, true
}
