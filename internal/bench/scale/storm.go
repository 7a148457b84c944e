package scale

import (
	"fmt"
	"time"

	"github.com/outvane/outvane/internal/sandbox"
)

// storm is the end of an hour's outage: every device is stale in the cluster, and all come back in the same instant.
func storm(t sandbox.T) []row {
	const devices = 10_000
	s := startSite(t, startMosquitto(t))
	options := fleetOf(s.Broker, devices)
	stop := background(t, newFleet(t, options).Run)
	s.awaitWritten(devices, "ready")
	stop()

	options.Ramp, options.Backlog = 0, int(time.Hour/interval)
	fleet := newFleet(t, options)
	s.awaitWritten(0, "ready")
	t.Logf("the backlogs are made")
	markedLost, start, cpu := s.markedLost(), time.Now(), cpuTime(t, s.bridge.Process)
	background(t, fleet.Run)
	tally := settle(t, fleet, 10*time.Minute)
	took, cpu := time.Since(start), cpuTime(t, s.bridge.Process)-cpu
	s.awaitWritten(devices, "ready")
	markedLost = s.markedLost() - markedLost
	return []row{{
		"10,000 reconnect at once, each with an hour's backlog",
		fmt.Sprintf("%d of %d records in %.0f s, for %.0f s of the bridge's CPU and a peak of %.0f MiB; %d live samples lost (p99 to ack %s), %d devices wrongly stale",
			tally.Acked, tally.Produced, took.Seconds(), cpu.Seconds(), peakKiB(t, s.bridge.Process)/1024, tally.Missed, millis(tally.Latency.Quantile(0.99)), markedLost),
		"all arrives; no live sample lost, none wrongly stale",
		tally.Acked == tally.Produced && tally.Missed == 0 && markedLost == 0,
	}}
}
