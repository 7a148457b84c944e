package main

import (
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"
)

// paceCollector keeps the heap close to what it has lately needed. It is mostly
// the fleet and its series, which stay, and Go's default would double it.
func paceCollector() {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var lastMinute [60]int64
	for i, current, tick := 0, 0, time.Tick(time.Second); ; i++ {
		<-tick
		metrics.Read(sample)
		live := int64(sample[0].Value.Uint64())
		lastMinute[i%len(lastMinute)] = live
		if percent := gcPercent(live, slices.Min(lastMinute[:])); percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
	}
}

// gcPercent takes what a query, a compaction or a storm holds for a while out of the room for garbage.
func gcPercent(live, leastLately int64) int {
	const headroom, least, most = 140 << 20, 10, 70 // in bytes, and in percent
	passing := min(live-leastLately, live/4)
	return int(min(max(100*(headroom-passing)/(live+1), least), most))
}
