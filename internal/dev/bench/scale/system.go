package scale

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/configs/mosquitto"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/simulate"
)

const (
	fleetName = "default"
	interval  = 10 * time.Second
	// noHistory is for the parts that measure the bridge's own work.
	noHistory = "--history=false"
)

// system is a broker, a cluster and a bridge.
type system struct {
	*stack.Stack
	bridge *stack.Bridge
	making time.Duration // how long a steady fleet's EdgeDevices took
}

func startSystem(t sandbox.T, broker *sandbox.Broker, bridgeArgs ...string) *system {
	s := &system{Stack: &stack.Stack{T: t, Fleet: fleetName, Broker: broker, Cluster: cluster.Start(t, cluster.Options{})}}
	s.bridge = s.StartBridge(append(bridgeArgs, "--lease-duration", "15s")...) // the default, which tests shorten
	return s
}

// startMosquitto starts a broker with the production limits, on plain TCP.
func startMosquitto(t sandbox.T) *sandbox.Broker {
	production, err := mosquitto.Config{}.Render()
	check(t, err)
	config := "connection_messages false\n"
	for line := range strings.Lines(string(production)) {
		if strings.HasPrefix(line, "max_") {
			config += line
		}
	}
	return sandbox.StartBroker(t, sandbox.BrokerOptions{Config: config})
}

// startBare starts the bare subscriber, in a process of its own as the bridge is.
func startBare(t sandbox.T, broker *sandbox.Broker) *sandbox.Process {
	bare := sandbox.Start(t, buildProgram(t, "./internal/dev/bench/scale/bare"), broker.URL, fleetName)
	bare.AwaitLog("subscribed")
	return bare
}

func buildProgram(t sandbox.T, pkg string) (path string) {
	path = filepath.Join(t.TempDir(), filepath.Base(pkg))
	build := exec.CommandContext(lifetime(t), "go", "build", "-buildvcs=false", "-o", path, pkg)
	build.Dir, build.Env = sandbox.Root(t), append(build.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	return path
}

// fleetOf describes devices that have a connection each, and open them over one interval.
func fleetOf(broker *sandbox.Broker, devices int) simulate.FleetOptions {
	return simulate.FleetOptions{Devices: devices, Ramp: interval, Options: simulate.Options{
		Broker: mqtt.Broker{URL: broker.URL}, Fleet: fleetName, Name: "sim", Interval: interval, Labels: map[string]string{"kind": "simulated"},
	}}
}

func newFleet(t sandbox.T, o simulate.FleetOptions) *simulate.Fleet {
	fleet, err := simulate.NewFleet(lifetime(t), o)
	check(t, err)
	return fleet
}

// background runs work until stop is called, or t ends.
func background(t sandbox.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(lifetime(t))
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func settle(t sandbox.T, fleet *simulate.Fleet, limit time.Duration) simulate.Stats {
	ctx, cancel := context.WithTimeout(lifetime(t), limit)
	defer cancel()
	tally := fleet.Settle(ctx)
	check(t, lifetime(t).Err())
	return tally
}

func (s *system) metric(name string, labels ...string) int {
	value, err := s.bridge.Metric("outvane_bridge_"+name, labels...)
	check(s.T, err)
	return int(value)
}

// markedLost returns how often the bridge has taken a device for lost.
func (s *system) markedLost() int { return s.metric("devices_lost_total") }

// awaitWritten waits until so many devices are ready, and none is left to write.
// The API server takes longer over a large fleet than [sandbox.Eventually] would wait.
func (s *system) awaitWritten(devices int) {
	for deadline := time.Now().Add(5 * time.Minute); ; {
		pass(s.T, time.Second)
		ready, queued := s.metric("devices", `state="ready"`), s.metric("queue_depth", `queue="devices"`)+s.metric("queue_depth", `queue="new_devices"`)
		written := s.metric("writes_total", `resource="edgedevices"`, `result="ok"`)
		if ready == devices && queued == 0 && written >= 2*devices { // one to make each, and one for its status
			return
		} else if time.Now().After(deadline) {
			s.T.Fatalf("%d of %d devices are ready, and %d wait to be written", ready, devices, queued)
		}
	}
}
