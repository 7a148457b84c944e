//go:build slow

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// startBehind starts an agent at the default interval, and once it is Ready gives its link a rate and a round trip of one second.
func startBehind(s *stack.Stack, bitsPerSecond int) *stack.Agent {
	agent := s.StartAgent(named(s, "a"), "--interval", "10s")
	s.AwaitReason(agent.Name, topics.EdgeReady)
	agent.Await("is acked", func(s uplink.Status) bool { return s.Link.Answered })
	agent.Link.Shape(sandbox.Both, sandbox.Shape{BitsPerSecond: bitsPerSecond, Delay: 500 * time.Millisecond})
	return agent
}

func requireLostAtMost(t *testing.T, bridge *stack.Bridge, times float64) {
	t.Helper()
	if lost, err := bridge.Metric("outvane_bridge_devices_lost_total"); err != nil || lost > times {
		t.Errorf("the device was lost %v times: %v", lost, err)
	}
}

func requireAtMost(t *testing.T, what string, got, most int64) {
	t.Helper()
	if t.Logf("%s: %d bytes", what, got); got > most {
		t.Errorf("%s took %d bytes, want at most %d", what, got, most)
	}
}

func TestSlowAFailureShowsSoonBehindABusyProgram(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := startBehind(s, 10_000)
	service := assignObject(t, s, "busy", edgeServiceYAML, agent)
	service.reaches(`{}`, agent)
	report := func(phase string, n int) {
		var metrics []string
		for i := range 50 {
			metrics = append(metrics, fmt.Sprintf(`"a_metric_of_the_program_%d": %d.125`, i, n*i))
		}
		service.report(agent, `{"status": {"phase": %q}, "metrics": {%s}}`, phase, strings.Join(metrics, ","))
	}
	for n := range 150 {
		report("Ready", n)
		time.Sleep(time.Second) // the load that is under test
	}
	service.shows(t, `status: {ready: 1}`)

	failed := time.Now()
	report("Failed", 0)
	service.shows(t, `status: {ready: 0}`)
	took, link := time.Since(failed), agent.AwaitPending(0).Link
	if t.Logf("the failure showed after %v; %s", took, link.Figures()); took > 25*time.Second {
		t.Errorf("the failure showed after %v", took)
	}
	if link.BitsPerSecond < 5000 || link.BitsPerSecond > 15_000 {
		t.Errorf("the status says: %s", link.Figures())
	}
	requireLostAtMost(t, bridge, 0)
}

func TestSlowALargeAssignmentArrivesOnceAcrossABreak(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := startBehind(s, 20_000)
	text, before, began := noise(200_000), agent.Link.Bytes(sandbox.Both), time.Now()
	service := assignObject(t, s, "large", serviceWith(text), agent)

	agent.Await("has half of it", func(status uplink.Status) bool {
		if age := time.Since(status.Link.LastAckTime); age > 25*time.Second {
			t.Fatalf("no ack has come for %v", age)
		}
		return agent.Link.Bytes(sandbox.Both)-before > 110_000
	})
	requireLostAtMost(t, bridge, 0)
	agent.Link.Cut()
	agent.Await("is cut off", func(s uplink.Status) bool { return !s.Link.Connected })
	agent.Link.Restore()

	service.reaches(fmt.Sprintf(`spec: {config: {text: %q}}`, text), agent)
	t.Logf("it took %v", time.Since(began))
	awaitHeartbeats(agent, 2)
	requireAtMost(t, "the assignment, both ways", agent.Link.Bytes(sandbox.Both)-before, 300_000)
}

// awaitHeartbeats gives the digests time to call for what they would.
func awaitHeartbeats(agent *stack.Agent, n uint64) {
	acked := agent.AwaitPending(0).Buffer.Acked
	agent.Await("has further heartbeats acked", func(s uplink.Status) bool { return s.Buffer.Acked >= acked+n })
}

func TestSlowOfManyAssignmentsOnlyWhatDiffersIsSentOnce(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := startBehind(s, 20_000)
	tap := s.Tap(s.Topic(agent.Name, topics.KindAssignment))
	before := agent.Link.Bytes(sandbox.Down)
	var services []assignedObject
	for i := range 100 {
		services = append(services, assignObject(t, s, fmt.Sprint("s", i), serviceWith(noise(840)), agent))
	}
	for _, service := range services {
		service.reaches(`{}`, agent)
	}
	awaitHeartbeats(agent, 2)
	requireAtMost(t, "100 assignments", agent.Link.Bytes(sandbox.Down)-before, 150_000)
	requireLostAtMost(t, bridge, 0)

	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	s.AwaitReason(agent.Name, "AgentStopped")
	late := assignObject(t, s, "late", edgeServiceYAML, agent)
	agent.Restart()
	late.reaches(`{}`, agent)
	awaitHeartbeats(agent, 2)
	if n := len(tap.Payloads(agent.Name, topics.KindAssignment)); n != 101 {
		t.Errorf("101 assignments took %d messages", n)
	}
}

func TestSlowOfManyReportsOnlyWhatDiffersIsSentOnce(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := startBehind(s, 20_000)
	service := assignObject(t, s, "shown", edgeServiceYAML, agent)
	service.reaches(`{}`, agent)
	before := agent.Link.Bytes(sandbox.Up)
	for i := range 100 {
		agent.Do("PUT", fmt.Sprint("/v1/reports/edgeservice.outvane.dev/default/a", i), reportOf(1100))
	}
	service.report(agent, readyReport)
	service.shows(t, `status: {ready: 1}`)
	awaitHeartbeats(agent, 2)
	requireAtMost(t, "100 reports", agent.Link.Bytes(sandbox.Up)-before, 150_000)
	requireLostAtMost(t, bridge, 0)

	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	service.shows(t, `status: {ready: 0}`)
	before = agent.Link.Bytes(sandbox.Both)
	agent.Restart()
	service.shows(t, `status: {ready: 1}`)
	awaitHeartbeats(agent, 2)
	requireAtMost(t, "a restart, both ways", agent.Link.Bytes(sandbox.Both)-before, 50_000)
}

func TestSlowHistoryIsStoredOnTimeWhenTheRoundTripGrowsTo20Seconds(t *testing.T) {
	s := newStack(t)
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	bridge := s.StartBridge("--remote-write", prometheus.WriteURL)
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := startBehind(s, 32_000)
	awaitHeartbeats(agent, 1)
	agent.Link.Shape(sandbox.Both, sandbox.Shape{BitsPerSecond: 32_000, Delay: 10 * time.Second})
	awaitHeartbeats(agent, 5)

	until, made := time.Now(), agent.AwaitPending(0).Buffer.Produced
	status := agent.Await("has all of those stored", func(s uplink.Status) bool { return s.Buffer.Acked >= made+2 })
	if t.Log(status.Link.Figures()); status.Link.RoundTripSeconds < 20 || status.Link.Error != "" || status.Buffer.Pending > 3 {
		t.Errorf("the link is %+v, and the buffer %+v", status.Link, status.Buffer)
	}
	requireEachSampleOnce(t, s, prometheus, tap, agent.Name, until)
	// Samples are made on a steady beat, so a time that was shifted would show as a gap.
	points, _ := s.History(prometheus, agent.Name)
	for i := 3; i < len(points); i++ {
		if gap := points[i].Time.Sub(points[i-1].Time); (gap - 10*time.Second).Abs() > 3*time.Second {
			t.Errorf("sample %v is dated %v after the one before", points[i].Value, gap)
		}
	}
	s.AwaitReason(agent.Name, topics.EdgeReady)
	requireLostAtMost(t, bridge, 0)
	if log := agent.Log(); strings.Count(log, connectedLine) != 1 || strings.Contains(log, "no acks come") {
		t.Errorf("the agent's log is:\n%s", log)
	}
}
