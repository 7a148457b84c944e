package main

import (
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"
)

const pacePeriod = 250 * time.Millisecond

// paceCollector keeps the heap close to what it has lately needed. It is mostly the fleet and its series, which
// stay, and Go's default would double it. Unlike GOGC, a memory limit also has free pages given back at once.
func paceCollector() {
	debug.SetGCPercent(70) // for a small heap
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	var lastMinute [time.Minute / pacePeriod]int64
	for i, tick := 0, time.Tick(pacePeriod); ; i++ {
		<-tick
		metrics.Read(samples)
		live, overhead := value(0), value(1)-value(2)-value(3)-value(4)
		lastMinute[i%len(lastMinute)] = live
		// Go aims 3% below the limit.
		debug.SetMemoryLimit((live + roomForGarbage(live, slices.Min(lastMinute[:])) + overhead) * 100 / 97)
	}
}

// roomForGarbage is less by what a query, a compaction or a storm holds for a while.
func roomForGarbage(live, leastLately int64) int64 {
	const room = 112 << 20
	return max(room-min(live-leastLately, live/4), live/10)
}
