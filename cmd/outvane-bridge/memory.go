package main

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector lets the heap grow by a smaller share the larger it is. It is mostly
// the fleet and its series, which stay, and Go's default would double it.
func paceCollector() {
	const headroom, least, most = 150 << 20, 15, 70 // in bytes, and in percent
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
	for tick := time.Tick(time.Second); ; <-tick {
		metrics.Read(live)
		if percent := min(max(100*headroom/(live[0].Value.Uint64()+1), least), most); percent != current {
			debug.SetGCPercent(int(percent))
			current = percent
		}
	}
}
