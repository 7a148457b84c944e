package scale

import (
	"fmt"
	"runtime"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

const (
	largeInterval = time.Minute
	largeRamp     = 30 * time.Second
	// largeWindow has the ramp, and two samples of every device.
	largeWindow = largeRamp + 2*largeInterval
	faultTarget = 5 * time.Second
)

func hundredThousand(t sandbox.T) []row { return newDevices(t, 100_000, largeWindow) }

// newDevices starts a fleet that is new to its cluster, and gives some devices a fault while their EdgeDevices are being made.
func newDevices(t sandbox.T, devices int, watched time.Duration) []row {
	s := startSystem(t, startMosquitto(t), noHistory, "--max-devices", fmt.Sprint(devices))
	options := fleetOf(s.Broker, devices)
	options.Interval, options.Ramp, options.PerConnection = largeInterval, largeRamp, 100
	fleet := newFleet(t, options)
	runtime.GC() // or the devices' first collection, of over a gigabyte, may take a core from the ramp
	background(t, fleet.Run)

	bridge, broker := startCountingCPU(t, s.bridge.Process), startCountingCPU(t, s.Broker.Process)
	apiServer, etcd := startCountingCPU(t, s.Cluster.APIServer), startCountingCPU(t, s.Cluster.Etcd)
	start := time.Now()
	made, unmade := s.timeFaults(fleet, devices, watched)
	cores := fmt.Sprintf("API server %.2f, etcd %.2f, bridge %.2f, mosquitto %.2f", apiServer(), etcd(), bridge(), broker())
	writes, took := s.metric("writes_total", `resource="edgedevices"`, `result="ok"`), time.Since(start)
	// Long enough for a sample that was lost at the very end to count as late.
	tally := settle(t, fleet, 35*time.Second)
	late, markedLost := tally.Pending+tally.Dropped+tally.Missed, s.markedLost()
	return []row{{
		fmt.Sprintf("%d new devices, a sample every 60 s, 100 to a connection, all connecting within 30 s, for %.0f s", devices, watched.Seconds()),
		fmt.Sprintf("%d of %d live samples late; %d devices wrongly stale; p99 to ack %s; cores: %s; peak MiB: bridge %.0f, mosquitto %.0f",
			late, tally.Produced, markedLost, millis(tally.Latency.Quantile(0.99)), cores, peakKiB(t, s.bridge.Process)/1024, peakKiB(t, s.Broker.Process)/1024),
		"none late or wrongly stale", late == 0 && markedLost == 0,
	}, {
		"A fault reaching status meanwhile",
		fmt.Sprintf("with an EdgeDevice, %s; with none yet, %s", made, unmade),
		fmt.Sprint("each within ", faultTarget), made.within(faultTarget) && unmade.within(faultTarget),
	}, {
		"Their EdgeDevices, at the end of that time",
		fmt.Sprintf("%d of the %d writes that make and fill them, or %.0f a second; the API server's peak is %.0f MiB",
			writes, 2*devices, float64(writes)/took.Seconds(), peakKiB(t, s.Cluster.APIServer)/1024),
		"they are being made", writes > 2*len(unmade)+len(made),
	}}
}
