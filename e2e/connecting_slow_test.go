//go:build slow

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// presences returns the reasons that a device's presence has given so far.
func presences(tap *stack.Tap, device string) string {
	var reasons []string
	for _, payload := range tap.Payloads(device, topics.KindPresence) {
		var presence topics.Presence
		_ = json.Unmarshal(payload, &presence)
		reasons = append(reasons, string(presence.Reason))
	}
	return strings.Join(reasons, " ")
}

func TestSlowARoundTripOf20SecondsConnectsAndSaysGoodbye(t *testing.T) {
	pki := sandbox.NewPKI(t)
	cert, viewer := pki.Client("a"), pki.Client("viewer")
	t.Parallel()
	for name, c := range map[string]struct {
		broker sandbox.BrokerOptions
		args   []string
	}{
		"plain":      {},
		"mutual TLS": {sandbox.BrokerOptions{TLS: pki, ClientCerts: true}, []string{"--ca-file", pki.CAFile, "--cert-file", cert.CertFile, "--key-file", cert.KeyFile}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStackWith(t, nil, c.broker)
			direct := mqtt.Broker{URL: s.Broker.URL}
			if c.broker.TLS != nil {
				direct.TLS = config.TLS{CAFile: pki.CAFile, CertFile: viewer.CertFile, KeyFile: viewer.KeyFile}
			}
			tap := s.TapAs(direct, topics.FromDevices(s.Fleet)...)
			link := sandbox.StartProxy(t, s.Broker.Addr)
			link.Shape(sandbox.Both, sandbox.Shape{BitsPerSecond: 32_000, Delay: 10 * time.Second})
			// The shortest keepalive goes with a heartbeat of a second, and is less than this round trip.
			agent := s.StartAgent("a", append(c.args, "--broker", s.Broker.URLVia(link), "--delivery", "broker")...)
			agent.AwaitLog("connected to the broker")
			agent.Await("gets an answer", func(s uplink.Status) bool { return s.Buffer.Acked > 0 })
			if err := agent.Stop(); err != nil {
				t.Fatal(err)
			}
			sandbox.Eventually(t, "the goodbye", func() error {
				if got, want := presences(tap, "a"), fmt.Sprint(topics.Connected, " ", topics.Stopped); got != want {
					return fmt.Errorf("its presence was %q, want %q", got, want)
				}
				return nil
			})
			if log := agent.Log(); strings.Contains(log, "lost the broker") || strings.Contains(log, "cannot connect") {
				t.Errorf("it took more than one attempt:\n%s", log)
			}
		})
	}
}

func TestSlowANATThatForgetsCostsNoHeartbeat(t *testing.T) {
	t.Parallel()
	const heartbeat = 36 * time.Second
	for name, c := range map[string]struct {
		then   sandbox.Forgotten
		args   []string
		breaks int // at most: after 36 s idle, and after 18 s
	}{
		"silently":     {sandbox.Drop, nil, 2},
		"with a reset": {sandbox.Reset, nil, 2},
		"--keepalive":  {sandbox.Drop, []string{"--keepalive", "4s"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			s.StartBridge()
			tap := s.Tap(topics.FromDevices(s.Fleet)...)
			agent := s.StartAgent(named(s, "a"), append(c.args, "--interval", "2s", "--send-interval", heartbeat.String())...)
			agent.Link.Shape(sandbox.Both, sandbox.Shape{Delay: 100 * time.Millisecond})
			agent.Link.ForgetIdle(14*time.Second, c.then)
			s.AwaitReason(agent.Name, "EdgeReady")

			var longest time.Duration
			hear := func(heartbeats int) {
				for range heartbeats {
					heard, since := len(tap.Payloads(agent.Name, topics.KindSample)), time.Now()
					sandbox.Eventually(t, "a heartbeat", func() error {
						if d, err := s.Device(agent.Name); err == nil && d.Status.Conditions[0].Reason != "EdgeReady" {
							t.Fatalf("the device was judged %+v", d.Status.Conditions[0])
						}
						if len(tap.Payloads(agent.Name, topics.KindSample)) == heard {
							return os.ErrNotExist
						}
						return nil
					})
					longest = max(longest, time.Since(since))
				}
			}
			hear(3)
			if t.Logf("the longest time between heartbeats was %v", longest); longest >= 2*heartbeat {
				t.Error("that is a heartbeat lost")
			}
			if got := strings.Count(agent.Log(), "lost the broker"); got > c.breaks || got < min(1, c.breaks) {
				t.Errorf("%d connections were lost, want %d:\n%s", got, c.breaks, agent.Log())
			}
			requireNothingLost(t, agent, tap)

			if err := agent.Stop(); err != nil {
				t.Fatal(err)
			}
			agent.Restart()
			lost := strings.Count(agent.Log(), "lost the broker")
			agent.AwaitDrained()
			s.AwaitReason(agent.Name, "EdgeReady")
			if hear(1); strings.Count(agent.Log(), "lost the broker") != lost {
				t.Errorf("a restart forgot the keepalive:\n%s", agent.Log())
			}
		})
	}
}
