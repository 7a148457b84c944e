//go:build soak

package e2e

import (
	"cmp"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/simulate"
)

// soakRounds reads OUTVANE_SOAK_ROUNDS. Each round takes about a minute.
func soakRounds(t *testing.T) int {
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("OUTVANE_SOAK_ROUNDS"), "10"))
	if err != nil || rounds < 1 {
		t.Fatal("OUTVANE_SOAK_ROUNDS must be a whole number from 1")
	}
	return rounds
}

func TestSoakKills(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	killAtRandom(t, newStackWith(t, nil, sandbox.BrokerOptions{}), seed, soakRounds(t))
}

func TestSoakBridgeRestartWithKubernetes(t *testing.T) {
	restartUnderLoad(t, &stack.Stack{T: t, Fleet: "many", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{}), Cluster: cluster.Start(t, cluster.Options{})}, 2000)
}

// One agent and one bridge live through every kind of outage, again and again.
func TestSoakMemoryAndGoroutinesStayFlat(t *testing.T) {
	s := newStack(t)
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	bridge := s.StartBridge("--remote-write", prometheus.WriteURL)
	applyGroup(s, "all", "{}")
	agent := s.StartAgent(named(s, "a"), "--interval", "50ms", "--commit-interval", "1s")
	for i := range 50 {
		runSimulated(t, simulate.Options{Broker: mqtt.Broker{URL: s.Broker.URL}, Fleet: s.Fleet, Name: named(s, strconv.Itoa(i)), Interval: time.Second})
	}
	outages := [][2]func(){
		{agent.Link.Cut, agent.Link.Restore},
		{s.Broker.Kill, s.Broker.Restart},
		{func() { agent.Link.Blackhole(sandbox.Both) }, agent.Link.Restore},
		{prometheus.Kill, prometheus.Restart},
	}

	readings := map[string][]float64{}
	for round := range 8 * soakRounds(t) {
		outage := outages[round%len(outages)]
		outage[0]()
		agent.Do("PUT", "/v1/reports/edgeservice/default/soak", `{"counters": {"round": `+strconv.Itoa(round)+`}}`)
		agent.AwaitPending(60)
		outage[1]()
		settled := agent.AwaitDrained().Buffer.Acked + 20
		status := agent.Await("runs on", func(s uplink.Status) bool { return s.Buffer.Acked > settled })
		if status.Buffer.Dropped > 0 {
			t.Fatalf("the counts are %+v", status.Buffer)
		}
		for name, value := range map[string]float64{
			"agent goroutines":  float64(status.Goroutines),
			"agent MiB":         float64(statusField(t, agent.Process, "RssAnon")) / (1 << 20),
			"bridge goroutines": awaitMetric(t, bridge, 1, "go_goroutines"),
			"bridge MiB":        float64(statusField(t, bridge.Process, "RssAnon")) / (1 << 20),
		} {
			readings[name] = append(readings[name], value)
		}
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for name, values := range readings {
		// The first quarter is for warming up.
		quarter := len(values) / 4
		early, late := median(values[quarter:2*quarter]), median(values[3*quarter:])
		t.Logf("%s: %.1f in the second quarter, and %.1f in the last", name, early, late)
		if late > 1.15*early+1 {
			t.Errorf("%s grew: %.1f", name, values)
		}
	}
}
