// Package simulation runs the real protocol code of the agent and the bridge
// against a model broker and a model sink, under seeded schedules of faults. Only tests import it.
// Time is simulated and a schedule has one goroutine, so a seed replays exactly:
//
//	OUTVANE_SEED=17 go test -v -run Schedules ./internal/protocol/simulation  # one schedule, with its trace
//	OUTVANE_SEEDS=100000 go test ./internal/protocol/simulation               # a longer search
//
// The tests of bridge/internal/simulated play further schedules, with the real checkpoints and rule as the [Cluster].
package simulation

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Search plays many schedules, and fails the test if one breaks an invariant. The cluster may be nil.
func Search(t *testing.T, cluster Cluster) {
	if seed, set := setting(t, "OUTVANE_SEED"); set {
		w := run(seed, cluster)
		t.Log("\n" + strings.Join(w.trace, "\n"))
		if w.failure != "" {
			t.Fatal(w.failure)
		}
		return
	}
	seeds, set := setting(t, "OUTVANE_SEEDS")
	if !set {
		seeds = defaultSeeds
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // nearly all allocations here are short-lived

	var next, failures atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1); seed <= seeds && failures.Load() < 5; seed = next.Add(1) {
				if w := run(seed, cluster); w.failure != "" {
					failures.Add(1)
					t.Errorf("replay with OUTVANE_SEED=%d: %s", seed, w.failure)
				}
			}
		})
	}
	workers.Wait()
}

// Play plays one schedule, and returns the invariant that it broke, or "".
func Play(seed uint64, cluster Cluster) (failure string) { return run(seed, cluster).failure }

func setting(t *testing.T, name string) (n uint64, set bool) {
	text := os.Getenv(name)
	if text == "" {
		return 0, false
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n, true
}
