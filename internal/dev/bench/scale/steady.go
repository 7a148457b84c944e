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
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

// window is how long a steady load is watched.
const window = 3 * interval

// steadyState is what one size of fleet costs.
type steadyState struct {
	acks                       simulate.Histogram
	change, making             time.Duration
	writesPerSecond            float64
	cores, brokerCores         float64
	apiServerCores             float64
	kib, brokerKiB             float64
	summingCores, summingKiB   float64 // with a group and a service over all the devices
	produced, late, markedLost int
}

func steady(t sandbox.T) []row {
	small := alone(t, func(t sandbox.T) steadyState { return measureSteady(t, 1000) })
	large := alone(t, func(t sandbox.T) steadyState { return measureSteady(t, 10_000) })
	others := alone(t, func(t sandbox.T) withoutCluster { return measureWithoutCluster(t, 10_000) })
	bare, noCluster := others.bare, others.bridge
	ratio := func(h simulate.Histogram) float64 { return float64(h.Quantile(0.99)) / float64(bare.Quantile(0.99)) }
	times := func(h simulate.Histogram) string {
		return fmt.Sprintf("%s against %s, with medians of %.2f and %.2f ms", millis(h.Quantile(0.99)), millis(bare.Quantile(0.99)),
			h.Quantile(0.5).Seconds()*1000, bare.Quantile(0.5).Seconds()*1000)
	}
	return []row{{
		"p99 to ack, with 10,000 devices and without history",
		fmt.Sprintf("%.1f times the bare subscriber's: %s. %d of %d samples are late, and %d devices wrongly stale.",
			ratio(large.acks), times(large.acks), large.late, large.produced, large.markedLost),
		"none late or wrongly stale; p99 within twice the bare subscriber's",
		large.late+large.markedLost == 0 && ratio(large.acks) <= 2,
	}, {
		"The same with no API server on the cores, as the bare subscriber has none",
		fmt.Sprintf("%.1f times: %s", ratio(noCluster), times(noCluster)),
		"within twice", ratio(noCluster) <= 2,
	}, {
		"CPU, 1,000 and 10,000 devices",
		fmt.Sprintf("%.3f and %.3f cores (%.1f times). mosquitto takes %.3f, and the API server %.3f.",
			small.cores, large.cores, large.cores/small.cores, large.brokerCores, large.apiServerCores),
		"at most 10 times", large.cores <= 10*small.cores,
	}, {
		"Memory, 1,000 and 10,000 devices",
		fmt.Sprintf("Peaks of %.0f and %.0f MiB (%.1f times), or %.1f KiB for each added device. mosquitto takes %.0f MiB.",
			small.kib/1024, large.kib/1024, large.kib/small.kib, (large.kib-small.kib)/9000, large.brokerKiB/1024),
		"at most 10 times", large.kib <= 10*small.kib,
	}, {
		"Making the EdgeDevices of 1,000 and 10,000 devices",
		fmt.Sprintf("%.0f and %.0f s (%.1f times)", small.making.Seconds(), large.making.Seconds(), float64(large.making)/float64(small.making)),
		"at most 10 times", large.making <= 10*small.making,
	}, {
		"Steady API writes, 1,000 and 10,000 devices",
		fmt.Sprintf("%.1f and %.1f a second", small.writesPerSecond, large.writesPerSecond),
		"the same", large.writesPerSecond <= 1.05*small.writesPerSecond,
	}, {
		"A change of condition reaching status, 1,000 and 10,000 devices",
		fmt.Sprintf("Medians of %s and %s", millis(small.change), millis(large.change)),
		"within twice", large.change <= 2*small.change,
	}, {
		"One group and one EdgeService over 1,000 and 10,000 devices, each reporting every 10 s",
		fmt.Sprintf("%.3f and %.3f cores in all (%.1f times), with peaks of %.0f and %.0f MiB (%.1f times)",
			small.summingCores, large.summingCores, large.summingCores/small.summingCores,
			small.summingKiB/1024, large.summingKiB/1024, large.summingKiB/small.summingKiB),
		"at most 10 times", large.summingCores <= 10*small.summingCores && large.summingKiB <= 10*small.summingKiB,
	}}
}

// withoutCluster is one fleet's times to ack from the bare subscriber, and then from a bridge that has no cluster.
type withoutCluster struct{ bare, bridge simulate.Histogram }

func measureWithoutCluster(t sandbox.T, devices int) withoutCluster {
	broker := startMosquitto(t)
	subscriber := startBare(t, broker)
	fleet := newFleet(t, fleetOf(broker, devices))
	background(t, fleet.Run)
	pass(t, interval+interval/2)
	bare := watchAcks(t, fleet)

	s := &system{Stack: &stack.Stack{T: t, Fleet: fleetName, Broker: broker}}
	s.bridge = s.StartBridge(noHistory)
	subscriber.Kill() // only now, so that no device gains a backlog
	sandbox.Eventually(t, "the bridge has every device's state", func() error {
		pass(t, time.Second)
		if ready := s.metric("devices", `state="ready"`); ready != devices {
			return fmt.Errorf("%d are ready", ready)
		}
		return nil
	})
	pass(t, interval/2)
	return withoutCluster{bare, watchAcks(t, fleet)}
}

func startSteady(t sandbox.T, devices int) (*system, *simulate.Fleet) {
	s := startSystem(t, startMosquitto(t), noHistory)
	options := fleetOf(s.Broker, devices)
	options.Ramp = time.Duration(devices) * time.Millisecond
	fleet, start := newFleet(t, options), time.Now()
	background(t, fleet.Run)
	s.awaitWritten(devices)
	s.making = time.Since(start)
	t.Logf("%d devices have their EdgeDevices after %v", devices, s.making.Round(time.Second))
	return s, fleet
}

func measureSteady(t sandbox.T, devices int) (m steadyState) {
	s, fleet := startSteady(t, devices)
	m.making = s.making
	pass(t, interval/2)

	writes := func() int {
		return s.Cluster.Writes(t, "edgedevices", "status") + s.Cluster.Writes(t, "edgedevices", "")
	}
	written, start := writes(), time.Now()
	cores, brokerCores, apiServerCores := startCountingCPU(t, s.bridge.Process), startCountingCPU(t, s.Broker.Process), startCountingCPU(t, s.Cluster.APIServer)
	m.acks = watchAcks(t, fleet)
	m.cores, m.brokerCores, m.apiServerCores = cores(), brokerCores(), apiServerCores()
	m.writesPerSecond = float64(writes()-written) / time.Since(start).Seconds()
	m.kib, m.brokerKiB = peakKiB(t, s.bridge.Process), peakKiB(t, s.Broker.Process)
	m.change = s.timeChange(fleet)

	s.startSumming(fleet, devices)
	cores = startCountingCPU(t, s.bridge.Process)
	pass(t, interval)
	m.summingCores, m.summingKiB = cores(), peakKiB(t, s.bridge.Process)

	tally := settle(t, fleet, time.Minute)
	m.produced, m.late, m.markedLost = int(tally.Produced), int(tally.Pending+tally.Dropped+tally.Missed), s.markedLost()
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
