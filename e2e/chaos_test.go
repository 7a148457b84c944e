package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/simulate"
)

func TestKillsAtRandomMomentsLoseNothing(t *testing.T) {
	killAtRandom(t, newStackWith(t, nil, sandbox.BrokerOptions{}), 1, 1)
}

// killAtRandom kills every process once a round, in a seeded order, and then audits Prometheus and the cluster.
func killAtRandom(t *testing.T, s *stack.Stack, seed uint64, rounds int) {
	t.Helper()
	joinCluster(s, cluster.Start(t, cluster.Options{}))
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	bridge := s.StartBridge("--remote-write", prometheus.WriteURL)
	group := applyGroup(s, "all", "{}")
	// The survivor is never killed, so its samples pace the test.
	args := []string{"--interval", "200ms", "--commit-interval", "0"}
	survivor, victim := s.StartAgent("survivor", args...), s.StartAgent("victim", args...)
	random := rand.New(rand.NewPCG(seed, 0))
	pause := func() {
		until := survivor.AwaitPending(0).Buffer.Produced + random.Uint64N(8)
		survivor.Await("samples on", func(s uplink.Status) bool { return s.Buffer.Produced >= until })
	}

	processes := []*sandbox.Process{victim.Process, s.Broker.Process, bridge.Process, s.Cluster.APIServer, prometheus.Process}
	for range rounds {
		for _, i := range random.Perm(len(processes)) {
			pause()
			processes[i].Kill()
			pause()
			processes[i].Restart()
		}
	}

	for _, agent := range []*stack.Agent{survivor, victim} {
		agent.Do("PUT", "/v1/resources/example.com/survivor", `{"quantity": 1}`)
		buffer := agent.AwaitDrained().Buffer
		asOf := time.Now()
		points, events := s.History(prometheus, agent.Name)
		// Seqs rise within a run, so a repeat next to its twin is one sample at two times.
		for i := 1; i < len(points); i++ {
			if points[i].Value == points[i-1].Value && points[i].Value > 3 {
				t.Errorf("seed %d: %s has seq %v twice", seed, agent.Name, points[i].Value)
			}
		}
		stored, later := uint64(len(points)+events), agent.AwaitPending(0).Buffer.Produced
		if buffer.Dropped > 0 || stored < buffer.Produced || stored > later {
			t.Errorf("seed %d: at %v Prometheus has %d records of %s, whose counts are %+v", seed, asOf, stored, agent.Name, buffer)
		}
	}
	s.AwaitGroup(group, "converges", func(g *v1alpha1.EdgeGroupStatus) bool {
		survivors := g.Capacity["example.com/survivor"]
		return g.Ready == 2 && survivors.Value() == 2
	})
}

// It is not parallel, since it takes the whole machine.
func TestBridgeRestartsUnderTwoThousandDevices(t *testing.T) {
	restartUnderLoad(t, &stack.Stack{T: t, Fleet: "many", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}, 2000)
}

// restartUnderLoad has more devices than a default mosquitto will hand retained messages for.
func restartUnderLoad(t *testing.T, s *stack.Stack, count int) {
	t.Helper()
	limitProcess(t, s.Broker.Process, unix.RLIMIT_NOFILE, uint64(count+100))
	bridge := s.StartBridge()
	devices := make([]*simulate.Device, count)
	for i := range devices {
		devices[i] = runSimulated(t, simulate.Options{Broker: mqtt.Broker{URL: s.Broker.URL}, Fleet: s.Fleet, Name: named(s, strconv.Itoa(i)), Interval: 5 * time.Second})
	}
	allReady := func() {
		awaitMetric(t, bridge, float64(count), "outvane_bridge_devices", `state="ready"`)
		if s.Cluster != nil {
			s.AwaitGroup(applyGroup(s, "all", "{}"), "is all Ready", func(g *v1alpha1.EdgeGroupStatus) bool { return int(g.Ready) == count })
		}
	}
	allReady()

	bridge.Restart()
	allReady()
	for _, device := range devices {
		sandbox.Eventually(t, "every device drains", func() error {
			if status := device.Status(); status.Buffer.Pending > 0 || status.Buffer.Dropped > 0 {
				return fmt.Errorf("%s has the counts %+v", status.Device, status.Buffer)
			}
			return nil
		})
	}
	if s.Cluster != nil {
		if lost := s.Cluster.Kubectl(t, "get", "events", "-o", "name", "--field-selector", "reason=LinkLost"); lost != "" {
			t.Errorf("healthy devices were taken for lost:\n%s", lost)
		}
	}
}
