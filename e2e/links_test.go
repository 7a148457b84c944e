package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// requireNothingLost waits until the agent has drained, and the tap has every record of its one run.
func requireNothingLost(t *testing.T, agent *stack.Agent, tap *stack.Tap) {
	t.Helper()
	buffer := agent.AwaitDrained().Buffer
	if buffer.Dropped > 0 {
		t.Errorf("the counts are %+v", buffer)
	}
	awaitAllArrived(t, tap, agent.Name, 1, buffer.Produced)
}

func TestBlackHoledLinkLosesNothing(t *testing.T) {
	for name, direction := range map[string]sandbox.Direction{"up": sandbox.Up, "down": sandbox.Down, "half-open": sandbox.Both} {
		t.Run(name, func(t *testing.T) {
			s := newStackWith(t, nil, sandbox.BrokerOptions{})
			s.StartBridge()
			tap := s.Tap(topics.FromDevices(s.Fleet)...)
			agent := s.StartAgent("a", "--interval", "250ms")
			agent.AwaitDrained()

			agent.Link.Blackhole(direction)
			agent.Await("notices by itself", func(s uplink.Status) bool { return !s.Link.Connected })
			agent.Link.Cut() // what the hole held is lost
			agent.Link.Restore()
			requireNothingLost(t, agent, tap)
		})
	}
}

func TestSlowLinkThatBreaksInMidDrainLosesNothing(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	s.StartBridge()
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := s.StartAgent("a", "--interval", "50ms")
	agent.Link.Cut()
	agent.AwaitPending(150)
	agent.Link.Throttle(40_000)
	for range 3 {
		batches := len(tap.Payloads("a", topics.KindBacklog))
		agent.Link.Restore()
		sandbox.Eventually(t, "a batch gets through", func() error {
			if len(tap.Payloads("a", topics.KindBacklog)) == batches {
				return os.ErrNotExist
			}
			return nil
		})
		agent.Link.Cut()
		agent.AwaitPending(20)
	}
	agent.Link.Throttle(0)
	agent.Link.Restore()
	requireNothingLost(t, agent, tap)
}

func TestSmallPacketLimitSlowsTheBacklogAndDoesNotBlockIt(t *testing.T) {
	// One limit makes mosquitto hang up, and the other makes it drop the message without a word.
	for _, setting := range []string{"max_packet_size", "message_size_limit"} {
		t.Run(setting, func(t *testing.T) {
			const limit = 4096
			s := newStackWith(t, nil, sandbox.BrokerOptions{Config: fmt.Sprintln(setting, limit)})
			proxy := sandbox.StartProxy(t, s.Broker.Addr)
			proxy.Cut()
			s.StartBridge()
			tap := s.Tap(topics.FromDevices(s.Fleet)...)
			device := runOffline(t, s, proxy, 400)
			proxy.Restore()
			sandbox.Eventually(t, "the backlog drains", func() error {
				if buffer := device.Status().Buffer; buffer.Pending > 0 || buffer.Dropped > 0 {
					return fmt.Errorf("the counts are %+v", buffer)
				}
				return nil
			})
			awaitAllArrived(t, tap, "a", 1, 400)
		})
	}
}

func TestAgentSaysOnceThatAnACLSwallowsItsRecords(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{
		Passwords: map[string]string{"a": "secret", "bridge": "other"},
		ACL:       "user bridge\ntopic readwrite #\nuser a\ntopic read #\n",
	})
	s.StartBridge("--username", "bridge", "--password-file", sandbox.WriteFile(t, "password", "other\n"))
	agent := s.StartAgent("a", "--interval", "250ms", "--username", "a", "--password-file", sandbox.WriteFile(t, "password", "\ufeffsecret\r\n"))

	warned := agent.Await("names the likely causes", func(s uplink.Status) bool { return s.Link.Connected && strings.Contains(s.Link.Error, "ACL") })
	agent.AwaitPending(warned.Buffer.Pending + 8)
	if n := strings.Count(agent.Log(), "no acks come"); n != 1 || warned.Buffer.Acked != 0 {
		t.Errorf("the agent warned %d times, and its counts are %+v", n, warned.Buffer)
	}

	if err := os.WriteFile(s.Broker.ACLFile, []byte("pattern readwrite #\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	s.Broker.Signal(syscall.SIGHUP)
	if status := agent.AwaitDrained(); status.Buffer.Dropped > 0 || status.Link.Error != "" {
		t.Errorf("after the mend, the status is %+v", status)
	}
}

func TestAckFromAnEarlierRunFreesNothing(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	tap := s.Tap()
	agent := s.StartAgent("a", "--interval", "100ms")
	earlier := agent.AwaitPending(3).RunID
	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	agent.Restart()
	status := agent.Await("is connected", func(s uplink.Status) bool { return s.Link.Connected && s.Buffer.Pending >= 12 })

	ack := func(run string, last uint64) []byte {
		return fmt.Appendf(nil, `{"stored": [{"runId": %q, "first": 1, "last": %d}]}`, run, last)
	}
	for _, payload := range [][]byte{ack(earlier, 2), ack(earlier, 2), ack("unknown", 1<<63), ack(status.RunID, 1)} {
		tap.Publish(s.Topic("a", topics.KindAck), payload)
	}
	if got := agent.Await("hears the last ack", func(s uplink.Status) bool { return s.Buffer.Acked >= 3 }).Buffer; got.Acked != 3 {
		t.Errorf("the acks name three records, and the counts are %+v", got)
	}
}

func TestBrokerDeliveryNeedsNoBridge(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := s.StartAgent("a", "--interval", "100ms", "--delivery", "broker")
	agent.AwaitDrained()
	agent.Link.Cut()
	agent.AwaitPending(10)
	agent.Link.Restore()
	requireNothingLost(t, agent, tap)
}

func TestSendIntervalBatchesSamples(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	s.StartBridge()
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := s.StartAgent("a", "--interval", "100ms", "--send-interval", "2s")
	status := agent.Await("delivers several batches", func(s uplink.Status) bool { return s.Buffer.Acked >= 40 })
	if live := len(tap.Payloads("a", topics.KindSample)); 2*live > int(status.Buffer.Acked) {
		t.Errorf("%d of %d records went live", live, status.Buffer.Acked)
	}
	if state := tap.Payloads("a", topics.KindState)[0]; !strings.Contains(string(state), `"heartbeatSeconds":2,`) {
		t.Errorf("the state is %s", state)
	}
}

func TestTLSFailureFromTheClockSaysSoAndHeals(t *testing.T) {
	pki := sandbox.NewPKI(t)
	valid := pki.Server
	// To the agent, a certificate from next year is what a clock in 1970 makes of any.
	pki.Server = pki.Issue(sandbox.CertOptions{NotBefore: time.Now().AddDate(1, 0, 0), NotAfter: time.Now().AddDate(2, 0, 0)})
	s := newStackWith(t, nil, sandbox.BrokerOptions{TLS: pki, ClientCerts: true})
	cert := pki.Client("a")
	agent := s.StartAgent("a", "--delivery", "broker", "--ca-file", pki.CAFile, "--cert-file", cert.CertFile, "--key-file", cert.KeyFile)
	agent.Await("names the clock", func(s uplink.Status) bool { return strings.Contains(s.Link.Error, "this machine's clock says") })

	for from, to := range map[string]string{valid.CertFile: pki.Server.CertFile, valid.KeyFile: pki.Server.KeyFile} {
		text, err := os.ReadFile(from)
		if err == nil {
			err = os.WriteFile(to, text, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	s.Broker.Restart()
	agent.AwaitDrained()
}
