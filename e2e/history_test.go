package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

// requireEachSampleOnce holds a store to the samples that crossed the broker. The agent must have drained and stopped.
func requireEachSampleOnce(t *testing.T, s *stack.Stack, store stack.Store, tap *stack.Tap, device string, before time.Time) {
	t.Helper()
	want := map[int64]uint64{} // seq by time
	for _, line := range recordLines(t, tap, device) {
		if sample, _, err := topics.ParseRecord(line); err != nil {
			t.Fatal(err)
		} else if sample != nil && sample.Time.UnixMilli() < before.UnixMilli() {
			want[sample.Time.UnixMilli()] = sample.Seq
		}
	}
	points, _ := s.History(store, device)
	for _, point := range points {
		at := point.Time.Round(time.Millisecond).UnixMilli()
		if at < before.UnixMilli() && want[at] != uint64(point.Value) {
			t.Errorf("history has seq %v at %v, where the device made seq %d", point.Value, point.Time, want[at])
		}
		delete(want, at)
	}
	if len(want) > 0 {
		t.Errorf("history lacks %d samples: %v", len(want), want)
	}
}

func TestEverySampleLandsOnceInPrometheusAtItsOwnTime(t *testing.T) {
	for name, c := range map[string]struct {
		commitInterval string
		end            func(*stack.Agent)
	}{
		"across a restart": {"30s", func(a *stack.Agent) { _ = a.Stop() }},
		"across kill -9":   {"0", func(a *stack.Agent) { a.Kill() }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStackWith(t, nil, sandbox.BrokerOptions{})
			prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
			s.StartBridge("--remote-write", prometheus.WriteURL)
			tap := s.Tap(topics.FromDevices(s.Fleet)...)
			agent := s.StartAgent("a", "--interval", "100ms", "--commit-interval", c.commitInterval)
			agent.AwaitDrained()

			agent.Link.Cut()
			cut := time.Now()
			first := agent.AwaitPending(15)
			c.end(agent)
			agent.Restart()
			if second := agent.Await("answers", func(uplink.Status) bool { return true }); second.Buffer.Produced < first.Buffer.Produced {
				t.Errorf("the first run made %d records, and the second knows of %d", first.Buffer.Produced, second.Buffer.Produced)
			}
			agent.AwaitPending(30)
			restored := time.Now()
			agent.Link.Restore()

			buffer := agent.AwaitDrained().Buffer
			if buffer.Dropped > 0 {
				t.Errorf("the counts are %+v", buffer)
			}
			awaitAllArrived(t, tap, agent.Name, 2, buffer.Produced)
			requireEachSampleOnce(t, s, prometheus, tap, agent.Name, restored)

			points, _ := s.History(prometheus, agent.Name)
			during := 0
			for _, point := range points {
				if point.Time.After(cut) && point.Time.Before(restored) {
					during++
				}
			}
			if during < 20 {
				t.Errorf("only %d samples are dated within the outage", during)
			}
		})
	}
}

func TestRecordsWaitOnTheDeviceWhileTheSinkIsDown(t *testing.T) {
	s := newStack(t)
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	s.StartBridge("--remote-write", prometheus.WriteURL)
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := s.StartAgent(named(s, "a"), "--interval", "200ms")
	agent.AwaitDrained()

	prometheus.Kill()
	agent.Await("says why it keeps its records", func(s uplink.Status) bool {
		return s.Buffer.Pending >= 10 && strings.Contains(s.Link.Error, "cannot store")
	})
	s.AwaitDevice(agent.Name, "is Ready, and shows its backlog", func(d *v1alpha1.EdgeDevice) bool {
		return d.Status.Buffer != nil && d.Status.Buffer.Pending >= 10 && d.Status.Conditions[0].Reason == "EdgeReady"
	})

	prometheus.Restart()
	back := time.Now()
	awaitAllArrived(t, tap, agent.Name, 1, agent.AwaitDrained().Buffer.Produced)
	requireEachSampleOnce(t, s, prometheus, tap, agent.Name, back)
}

// runSimulated runs a simulated device until the test ends.
func runSimulated(t *testing.T, o simulate.Options) *simulate.Device {
	t.Helper()
	o.Board = simulate.Boards[0]
	device, err := simulate.New(o)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { device.Run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })
	return device
}

func TestHistoryOfAWrongClockLandsAtTheTrueTime(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	s.StartBridge("--remote-write", prometheus.WriteURL)

	for name, wrongBy := range map[string]time.Duration{"in-1970": -time.Since(time.Unix(0, 0)), "next-year": 365 * 24 * time.Hour} {
		proxy := sandbox.StartProxy(t, s.Broker.Addr)
		proxy.Cut()
		start := time.Now()
		device := runSimulated(t, simulate.Options{
			Broker: mqtt.Broker{URL: s.Broker.URLVia(proxy)}, Fleet: s.Fleet, Name: name, Interval: 100 * time.Millisecond, ClockError: wrongBy,
		})
		var buffer topics.BufferCounts
		await := func(what string, done func() bool) {
			sandbox.Eventually(t, name+" "+what, func() error {
				if buffer = device.Status().Buffer; !done() {
					return fmt.Errorf("its counts are %+v", buffer)
				}
				return nil
			})
		}
		await("samples offline", func() bool { return buffer.Pending >= 10 })
		proxy.Restore()
		await("drains", func() bool { return buffer.Pending == 0 })

		points, _ := s.History(prometheus, name)
		if uint64(len(points)) < buffer.Acked || buffer.Acked < 10 {
			t.Fatalf("%s: Prometheus has %d samples, and the counts are %+v", name, len(points), buffer)
		}
		if first := points[0]; first.Value != 1 || first.Time.Before(start.Add(-topics.MaxClockSkew)) {
			t.Errorf("%s started at %v, and its history starts with seq %v at %v", name, start, first.Value, first.Time)
		}
	}
}

// runOffline runs the simulated device "a" behind a proxy that is cut, with a backlog ready made.
func runOffline(t *testing.T, s *stack.Stack, proxy *sandbox.Proxy, records int) *simulate.Device {
	t.Helper()
	return runSimulated(t, simulate.Options{
		Broker: mqtt.Broker{URL: s.Broker.URLVia(proxy)}, Fleet: s.Fleet, Name: "a", Interval: 250 * time.Millisecond, Backlog: records,
	})
}
