package growth

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// A small job is over in a tenth of a second of CPU, so one try says little.
const factor, tries = 10, 3

// bothEnds is what a job cost on the device and in the bridge.
type bothEnds struct{ agent, bridge cost }

func startMeasuringBoth(t sandbox.T, agent *stack.Agent, bridge *stack.Bridge) func() bothEnds {
	agentCost, bridgeCost := startMeasuring(t, agent.Process), startMeasuring(t, bridge.Process)
	return func() bothEnds { return bothEnds{agentCost(), bridgeCost()} }
}

// median returns the try with the middle CPU time.
func median(costs []cost) cost {
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.cpu, b.cpu) })
	return costs[len(costs)/2]
}

func printSizes(t sandbox.T, out io.Writer) {
	fmt.Fprint(out, "| Job | Sizes | Program | CPU | Ratio | Peak RSS | Ratio |\n|---|---|---|---|---|---|---|\n")
	compare := func(name string, usual int, measure func(sandbox.T, int) bothEnds) {
		var agent, bridge [2][]cost
		for range tries {
			for i, size := range []int{usual, factor * usual} {
				var c bothEnds
				if failure := alone(t, 90*time.Second, func(s *sandbox.Scope) { c = measure(s, size) }); failure != "" {
					fmt.Fprintf(out, "| %s | %d | | %s | | | |\n", name, size, failure)
					return
				}
				agent[i], bridge[i] = append(agent[i], c.agent), append(bridge[i], c.bridge)
			}
		}
		printRow := func(program string, small, large cost) {
			fmt.Fprintf(out, "| %s | %d and %d | %s | %d and %d ms | %.1f | %.1f and %.1f MiB | %.1f |\n", name, usual, factor*usual, program,
				small.cpu.Milliseconds(), large.cpu.Milliseconds(), large.cpu.Seconds()/small.cpu.Seconds(),
				small.peakMiB, large.peakMiB, large.peakMiB/small.peakMiB)
		}
		printRow("agent", median(agent[0]), median(agent[1]))
		printRow("bridge", median(bridge[0]), median(bridge[1]))
	}
	failure := alone(t, 6*time.Minute, func(s *sandbox.Scope) {
		c := cluster.Start(s, cluster.Options{})
		compare("Assignments", 25, func(t sandbox.T, size int) bothEnds { return assignments(t, c, size) })
		compare("Reports", 25, func(t sandbox.T, size int) bothEnds { return reports(t, c, size) })
	})
	if failure != "" {
		fmt.Fprintf(out, "| The cluster | | | %s | | | |\n", failure)
	}
	compare("Scraped series", 200, scrapedSeries)
	compare("Records in a backlog", 8640, backlog)
	fmt.Fprintln(out)
}
