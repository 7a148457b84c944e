package scale

import (
	"fmt"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// hundredThousand starts a new fleet, and looks at it after a fixed time, to show what falls behind.
func hundredThousand(t sandbox.T) []row {
	const devices, starting, watched = 100_000, 90 * time.Second, 4 * time.Minute
	s := startSystem(t, startMosquitto(t), noHistory, "--max-devices", fmt.Sprint(devices))
	options := fleetOf(s.Broker, devices)
	options.Interval, options.Ramp, options.PerConnection = time.Minute, 30*time.Second, 100
	fleet := newFleet(t, options)
	background(t, fleet.Run)

	bridge, broker := startCountingCPU(t, s.bridge.Process), startCountingCPU(t, s.Broker.Process)
	apiServer, etcd := startCountingCPU(t, s.Cluster.APIServer), startCountingCPU(t, s.Cluster.Etcd)
	pass(t, starting)
	lateAtFirst := fleet.Stats().Missed
	pass(t, watched-starting)
	cores := fmt.Sprintf("API server %.2f, etcd %.2f, bridge %.2f, mosquitto %.2f", apiServer(), etcd(), bridge(), broker())
	made, markedLost := s.metric("writes_total", `resource="edgedevices"`, `result="ok"`), s.markedLost()
	tally := settle(t, fleet, time.Minute)
	lost := tally.Pending + tally.Dropped + tally.Missed
	return []row{{
		"100,000 new devices, a sample every 60 s, 100 to a connection, for 4 minutes",
		fmt.Sprintf("%d of %d live samples lost, %d of them in the first 90 s; %d devices wrongly stale; p99 to ack %s; cores: %s; peak MiB: bridge %.0f, mosquitto %.0f",
			lost, tally.Produced, lateAtFirst, markedLost, millis(tally.Latency.Quantile(0.99)), cores, peakKiB(t, s.bridge.Process)/1024, peakKiB(t, s.Broker.Process)/1024),
		"none lost or wrongly stale", lost == 0 && markedLost == 0,
	}, {
		"Their EdgeDevices, at the end of that time",
		fmt.Sprintf("%d of the %d writes that make and fill them, or %.0f a second; the API server's peak is %.0f MiB",
			made, 2*devices, float64(made)/watched.Seconds(), peakKiB(t, s.Cluster.APIServer)/1024),
		"all written", s.metric("queue_depth", `queue="devices"`) == 0,
	}}
}
