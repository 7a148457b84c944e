package scale

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/simulate"
)

const (
	openPages = 20
	// pageRefresh is how often an open page asks again.
	pageRefresh = 5 * time.Second
)

// measureConsole takes the p99 to an ack while no page was open.
func (s *system) measureConsole(fleet *simulate.Fleet, devices int, quiet time.Duration) []row {
	var times []time.Duration
	var size int
	for range 3 {
		start := time.Now()
		page, err := sandbox.Get(s.bridge.ConsoleURL + "/")
		check(s.T, err)
		times, size = append(times, time.Since(start)), max(size, len(page))
		pass(s.T, pageRefresh+time.Second) // so that none is made from the last one's snapshot
	}
	slowest := slices.Max(times)

	paths := []string{"/", "/?sort=cpu", "/?q=sim-1", "/devices/" + fleet.Device(0).Name(), "/devices/" + fleet.Device(devices-1).Name(), "/objects", "/events", "/joining", "/availability", "/"}
	var served, failed atomic.Int64
	var stops []func()
	for i := range openPages {
		stops = append(stops, background(s.T, func(ctx context.Context) {
			for wait := pageRefresh * time.Duration(i) / openPages; ; wait = pageRefresh {
				select {
				case <-ctx.Done():
					return
				case <-time.After(wait):
				}
				served.Add(1)
				if _, err := sandbox.Get(s.bridge.ConsoleURL + paths[i%len(paths)]); err != nil {
					failed.Add(1)
				}
			}
		}))
	}
	cores := startCountingCPU(s.T, s.bridge.Process)
	p99 := watchAcks(s.T, fleet).Quantile(0.99)
	used := cores()
	for _, stop := range stops {
		stop()
	}
	return []row{{
		fmt.Sprintf("The console's first page, with %d devices", devices),
		fmt.Sprintf("%.0f KB, uncompressed; %s for the slowest of three, each from a new snapshot", float64(size)/1000, millis(slowest)),
		"under 200 KB; within half a second", size < 200_000 && slowest < time.Second/2,
	}, {
		fmt.Sprintf("%d open pages of all kinds, each updating every 5 s", openPages),
		fmt.Sprintf("p99 to ack %s, against %s with none; %.2f cores; %d of %d requests failed", millis(p99), millis(quiet), used, failed.Load(), served.Load()),
		"within twice, or 10 ms more; none fails", p99 <= max(2*quiet, quiet+10*time.Millisecond) && failed.Load() == 0,
	}}
}
