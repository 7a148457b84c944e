//go:build slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

// outlast waits for an agent that samples each second to make some more records.
func outlast(agent *stack.Agent, records uint64) {
	from := agent.Await("answers", func(uplink.Status) bool { return true }).Buffer.Produced
	agent.Await("samples on", func(s uplink.Status) bool { return s.Buffer.Produced >= from+records })
}

func TestSlowTwoMinutesCutOffTurnDevicesAndGroupsUnknown(t *testing.T) {
	for why, acl := range map[string]string{
		"The bridge cannot reach":              "topic readwrite #",
		"The bridge's probes do not come back": "topic readwrite outvane/v1/+/devices/#\ntopic readwrite outvane/v1/+/control/#\ntopic readwrite outvane/v1/+/backlog/#",
	} {
		t.Run(why, func(t *testing.T) {
			s := newStackWith(t, shared, sandbox.BrokerOptions{ACL: acl})
			path := sandbox.StartProxy(t, s.Broker.Addr)
			s.LaunchBridge("--broker", s.Broker.URLVia(path))
			agent, group := s.StartAgent(named(s, "a")), applyGroup(s, "all", "{}")
			s.AwaitReason(agent.Name, "EdgeReady")
			if !strings.Contains(why, "probes") {
				awaitCondition(s, "egrp", group, "Ready", "True")
				path.Cut()
			}
			outlast(agent, 90)
			awaitCondition(s, "edev", agent.Name, "Ready", "Unknown BrokerUnreachable "+why)
			awaitCondition(s, "egrp", group, "Ready", "Unknown BrokerUnreachable "+why)
		})
	}
}

func TestSlowTheTimeOfEvidenceMovesOnInSteps(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	name, group, tap := named(s, "a"), applyGroup(s, "all", "{}"), s.Tap()
	speak := func() { tap.Publish(s.Topic(name, "state"), []byte(`{"heartbeatSeconds": 600, `+readyState+`}`)) }
	speak()
	awaitCondition(s, "egrp", group, "Ready", "True")
	first, versions := verifiedTime(s, "egrp", group), watchDevice(t, s, name)
	s.AwaitGroup(group, "moves on", func(g *v1alpha1.EdgeGroupStatus) bool { speak(); return g.LastVerifiedTime.Sub(first) >= time.Minute })
	s.AwaitDevice(name, "moves on", func(d *v1alpha1.EdgeDevice) bool {
		speak()
		return d.Status.LastVerifiedTime.Sub(first) >= time.Minute/2
	})
	if writes := len(versions()) - 2; float64(writes) > time.Since(first).Seconds()/30 {
		t.Errorf("%d writes in %v", writes, time.Since(first))
	}
}

func TestSlowTheAgentThatIsLeftDeliversWhatItKept(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	name := named(s, "clone")
	first, second := s.StartAgent(name, "--internal-ip", "192.0.2.1"), s.StartAgent(name, "--internal-ip", "192.0.2.2")
	s.AwaitReason(name, "DuplicateName")
	first.Kill()
	if d := s.AwaitReason(name, "EdgeReady"); d.Status.Addresses[0].Address != "192.0.2.2" || strings.Contains(d.Status.Problems, "DuplicateName") {
		t.Errorf("its status is %+v", d.Status)
	}
	if buffer := second.AwaitDrained().Buffer; buffer.Dropped > 0 {
		t.Errorf("its counts are %+v", buffer)
	}
}
