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

type requests struct{ all, failed atomic.Int64 }

// keepOpen asks for a page as a browser does, from after a wait.
func (s *system) keepOpen(path string, wait time.Duration, count *requests) func(context.Context) {
	url := s.bridge.ConsoleURL + path
	return func(ctx context.Context) {
		for ; ; wait = pageRefresh {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			count.all.Add(1)
			if _, err := sandbox.Get(url); err != nil {
				count.failed.Add(1)
			}
		}
	}
}

// measureConsole takes the p99 to an ack while one page was open.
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
	var asked requests
	var stops []func()
	for i := range openPages {
		stops = append(stops, background(s.T, s.keepOpen(paths[i%len(paths)], pageRefresh*time.Duration(i)/openPages, &asked)))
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
		fmt.Sprintf("p99 to ack %s, against %s with one; %.2f cores; %d of %d requests failed", millis(p99), millis(quiet), used, asked.failed.Load(), asked.all.Load()),
		"within twice, or 10 ms more; none fails", p99 <= max(2*quiet, quiet+10*time.Millisecond) && asked.failed.Load() == 0,
	}}
}
