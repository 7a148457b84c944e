package hw

import (
	"bytes"
	"math"
	"time"

	"github.com/outvane/outvane/topics"
)

// `memory` and `swap`, from `/proc/meminfo`. Available is the kernel's `MemAvailable` or, without one, what is free or cached.
// Either way, what ZFS can give back of its own cache is added.
func init() { register[memoryCollector]("memory", eachSample) }

type memoryCollector struct {
	buf [4096]byte
	// kernelGivesAvailable is true once MemAvailable has been above zero. From then on, a zero means that memory has run out.
	kernelGivesAvailable bool
	arcstats             []byte    // a buffer for ZFS's file of that name
	nextZFSCheck         time.Time // on a device without ZFS, when to look for it again
}

func (c *memoryCollector) read(h *host, s *snapshot) error {
	path := h.procPath("meminfo")
	data, err := h.files.readHead(path, c.buf[:])
	if err != nil {
		return err
	}
	total, _ := meminfoBytes(data, "MemTotal:")
	if total == 0 {
		return malformedError(path)
	}
	available, _ := meminfoBytes(data, "MemAvailable:")
	if available > 0 {
		c.kernelGivesAvailable = true
	}
	if !c.kernelGivesAvailable {
		available = estimateAvailable(data)
	}
	available += c.reclaimableZFSCache(h, total-available)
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
		return min(n, math.MaxInt64/8) // so that the sum cannot overflow
	}
	return get("MemFree") + get("Buffers") + max(0, get("Cached")-get("Shmem")) + get("SReclaimable")
}

// reclaimableZFSCache returns how many bytes ZFS's cache, the ARC, can give back. The kernel counts all of it as in use.
func (c *memoryCollector) reclaimableZFSCache(h *host, inUse int64) int64 {
	now := h.now()
	if now.Before(c.nextZFSCheck) {
		return 0
	}
	var err error
	if c.arcstats, err = h.files.readAll(h.procPath("spl/kstat/zfs/arcstats"), c.arcstats); err != nil {
		c.nextZFSCheck = now.Add(time.Minute)
		return 0
	}
	get := func(key string) int64 {
		_, rest, _ := bytes.Cut(c.arcstats, []byte("\n"+key+" "))
		var typeAndValue [2]uint64
		parseUints(rest, typeAndValue[:])
		return toInt64(typeAndValue[1])
	}
	size, minSize := get("size"), get("c_min")
	// A cache that is clearly larger than the memory in use is not this device's.
	// That happens in an LXC container, which sees its own memory and its host's cache.
	if size-size/10 > inUse {
		return 0
	}
	return min(inUse, max(0, size-minSize))
}

func meminfoBytes(meminfo []byte, key string) (int64, bool) {
	_, rest, _ := bytes.Cut(meminfo, []byte(key))
	var kib [1]uint64
	if !parseUints(rest, kib[:]) || kib[0] > math.MaxInt64/1024 {
		return 0, false
	}
	return int64(kib[0]) * 1024, true
}
