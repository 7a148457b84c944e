package scale

import (
	"fmt"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// storm brings every device back in the same instant from an hour's outage. They
// are new to the cluster, so the API server has twice the writes of a true return.
func storm(t sandbox.T) []row {
	const devices = 1000
	s := startSystem(t, startMosquitto(t), noHistory)
	options := fleetOf(s.Broker, devices)
	options.Ramp, options.Backlog = 0, int(time.Hour/interval)
	fleet := newFleet(t, options)

	start, cpu := time.Now(), cpuTime(t, s.bridge.Process)
	background(t, fleet.Run)
	tally := settle(t, fleet, 2*time.Minute)
	took, cpu, markedLost := time.Since(start), cpuTime(t, s.bridge.Process)-cpu, s.markedLost()
	return []row{{
		"1,000 connect at once, each with an hour's backlog",
		fmt.Sprintf("%d of %d records in %.0f s, for %.0f s of the bridge's CPU and a peak of %.0f MiB; %d live samples lost (p99 to ack %s), %d devices wrongly stale",
			tally.Acked, tally.Produced, took.Seconds(), cpu.Seconds(), peakKiB(t, s.bridge.Process)/1024, tally.Missed, millis(tally.Latency.Quantile(0.99)), markedLost),
		"all arrives; no live sample lost, none wrongly stale",
		tally.Acked == tally.Produced && tally.Missed == 0 && markedLost == 0,
	}}
}
