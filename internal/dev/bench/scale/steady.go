package scale

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

// window is how long a steady load is watched.
const window = 2 * interval

// steadyState is what one size of fleet costs.
type steadyState struct {
	p99, change                time.Duration
	writesPerSecond            float64
	cores, brokerCores         float64
	apiServerCores             float64
	kib, brokerKiB             float64
	summingCores, summingKiB   float64 // with a group and a service over all the devices
	produced, lost, markedLost int
}

func steady(t sandbox.T) []row {
	few := alone(t, func(t sandbox.T) time.Duration {
		s, fleet := startSteady(t, 10)
		return s.timeChange(fleet)
	})
	small := alone(t, func(t sandbox.T) steadyState { return measureSteady(t, 1000) })
	large := alone(t, func(t sandbox.T) steadyState { return measureSteady(t, 10_000) })
	bare := alone(t, func(t sandbox.T) time.Duration {
		broker := startMosquitto(t)
		startBare(t, broker)
		fleet := newFleet(t, fleetOf(broker, 10_000))
		background(t, fleet.Run)
		pass(t, interval+interval/2)
		return watchAcks(t, fleet).Quantile(0.99)
	})
	each := (large.kib - small.kib) / 9000
	return []row{{
		"10,000 devices, a sample every 10 s",
		fmt.Sprintf("%d of %d samples lost, %d devices wrongly stale; p99 to ack %s against %s (%.1f times)",
			large.lost, large.produced, large.markedLost, millis(large.p99), millis(bare), float64(large.p99)/float64(bare)),
		"none lost or wrongly stale; p99 within 3 times the bare subscriber's",
		large.lost+large.markedLost == 0 && large.p99 <= 3*bare,
	}, {
		"Steady API writes, 1,000 and 10,000 devices",
		fmt.Sprintf("%.1f and %.1f a second", small.writesPerSecond, large.writesPerSecond),
		"the same", large.writesPerSecond <= 1.05*small.writesPerSecond,
	}, {
		"A condition change reaching status, 10 and 10,000 devices",
		fmt.Sprintf("median %s and %s", millis(few), millis(large.change)),
		"within twice", large.change <= 2*few,
	}, {
		"Memory and CPU, 1,000 and 10,000 devices",
		fmt.Sprintf("peak %.0f and %.0f MiB, or %.1f KiB for each added device; %.3f and %.3f cores (mosquitto: %.0f MiB, %.3f cores; API server: %.3f cores)",
			small.kib/1024, large.kib/1024, each, small.cores, large.cores, large.brokerKiB/1024, large.brokerCores, large.apiServerCores),
		"no worse than linear; at most 20 KiB a device", each <= 20 && large.kib <= 10*small.kib && large.cores <= 10*small.cores,
	}, {
		"One group and one EdgeService over 1,000 and 10,000 devices, each reporting every 10 s",
		fmt.Sprintf("%.3f and %.3f cores in all (%.1f times); peak %.0f and %.0f MiB",
			small.summingCores, large.summingCores, large.summingCores/small.summingCores, small.summingKiB/1024, large.summingKiB/1024),
		"far from the square, which is 100 times", large.summingCores <= 20*small.summingCores,
	}}
}

func startSteady(t sandbox.T, devices int) (*system, *simulate.Fleet) {
	s := startSystem(t, startMosquitto(t), noHistory)
	options := fleetOf(s.Broker, devices)
	options.Ramp = time.Duration(devices) * time.Millisecond
	fleet, start := newFleet(t, options), time.Now()
	background(t, fleet.Run)
	s.awaitWritten(devices)
	t.Logf("%d devices have their EdgeDevices after %v", devices, time.Since(start).Round(time.Second))
	return s, fleet
}

func measureSteady(t sandbox.T, devices int) (m steadyState) {
	s, fleet := startSteady(t, devices)
	pass(t, interval/2)

	writes := func() int {
		return s.Cluster.Writes(t, "edgedevices", "status") + s.Cluster.Writes(t, "edgedevices", "")
	}
	written, start := writes(), time.Now()
	cores, brokerCores, apiServerCores := startCountingCPU(t, s.bridge.Process), startCountingCPU(t, s.Broker.Process), startCountingCPU(t, s.Cluster.APIServer)
	m.p99 = watchAcks(t, fleet).Quantile(0.99)
	m.cores, m.brokerCores, m.apiServerCores = cores(), brokerCores(), apiServerCores()
	m.writesPerSecond = float64(writes()-written) / time.Since(start).Seconds()
	m.kib, m.brokerKiB = peakKiB(t, s.bridge.Process), peakKiB(t, s.Broker.Process)
	m.change = s.timeChange(fleet)

	s.startSumming(fleet, devices)
	cores = startCountingCPU(t, s.bridge.Process)
	pass(t, interval)
	m.summingCores, m.summingKiB = cores(), peakKiB(t, s.bridge.Process)

	tally := settle(t, fleet, time.Minute)
	m.produced, m.lost, m.markedLost = int(tally.Produced), int(tally.Pending+tally.Dropped+tally.Missed), s.markedLost()
	t.Logf("%d devices: %+v", devices, m)
	return m
}

func watchAcks(t sandbox.T, fleet *simulate.Fleet) simulate.Histogram {
	before := fleet.Stats().Latency
	pass(t, window)
	return fleet.Stats().Latency.Since(before)
}

// timeChange returns the median time from a device's change of condition to a watcher's hearing of it.
func (s *system) timeChange(fleet *simulate.Fleet) time.Duration {
	var times []time.Duration
	for i := range 30 {
		pass(s.T, 100*time.Millisecond)
		times = append(times, s.timePressure(fleet.Device(i%10), i/10%2 == 0))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func (s *system) timePressure(device *simulate.Device, pressed bool) time.Duration {
	ctx, cancel := context.WithTimeout(lifetime(s.T), sandbox.Timeout)
	defer cancel()
	watcher, err := s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("edgedevices")).
		Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + device.Name(), ResourceVersion: "0"})
	check(s.T, err)
	defer watcher.Stop()
	<-watcher.ResultChan() // the object as it is

	start := time.Now()
	check(s.T, device.SetPressure(pressed))
	for event := range watcher.ResultChan() {
		if object, ok := event.Object.(*unstructured.Unstructured); ok {
			if problems, _, _ := unstructured.NestedString(object.Object, "status", "problems"); pressed == (problems == topics.MemoryPressure) {
				return time.Since(start)
			}
		}
	}
	s.T.Fatalf("the change of %s never reached its status", device.Name())
	return 0
}
