package main

import (
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"
)

const memoryLimitPeriod = 250 * time.Millisecond

// adjustMemoryLimit keeps the memory limit just above the live heap. That heap is mostly the fleet and its series, which are
// long-lived, and Go's default would double it. Unlike GOGC, a memory limit also returns free pages to the OS at once.
func adjustMemoryLimit() {
	debug.SetGCPercent(70) // for a small heap
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	var lastMinute [time.Minute / memoryLimitPeriod]int64
	for i, tick := 0, time.Tick(memoryLimitPeriod); ; i++ {
		<-tick
		metrics.Read(samples)
		live, overhead := value(0), value(1)-value(2)-value(3)-value(4)
		lastMinute[i%len(lastMinute)] = live
		// Go aims 3% below the limit.
		debug.SetMemoryLimit((live + gcHeadroom(live, slices.Min(lastMinute[:])) + overhead) * 100 / 97)
	}
}

// gcHeadroom returns the headroom above the live heap. It shrinks by the heap's growth over its recent minimum,
// which is memory that a query, a compaction or a burst of messages holds only for a while.
func gcHeadroom(live, recentMin int64) int64 {
	const room = 112 << 20
	return max(room-min(live-recentMin, live/4), live/10)
}
