package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// noise returns text that does not compress well.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

func serviceWith(config string) string {
	return fmt.Sprintf(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, spec: {config: {text: %q}}}`, config)
}

// reportOf returns a Ready report of about so many bytes. Its metrics compress well, so the samples that carry them fit in batches.
func reportOf(size int) string {
	metrics := []string{`"fps": 30`}
	for i := range size / 205 {
		metrics = append(metrics, fmt.Sprintf(`"m%0200d": 1`, i))
	}
	return `{"status": {"phase": "Ready"}, "metrics": {` + strings.Join(metrics, ",") + `}}`
}

// firstACL has the rights that the first release gave a device, for any fleet.
const firstACL = `
pattern write outvane/v1/+/devices/%u/presence
pattern write outvane/v1/+/devices/%u/state
pattern write outvane/v1/+/devices/%u/sample
pattern write outvane/v1/+/devices/%u/event
pattern write outvane/v1/+/devices/%u/report
pattern write outvane/v1/+/backlog/%u
pattern read outvane/v1/+/control/%u/+
user bridge
topic readwrite outvane/v1/#`

const connectedLine = "connected to the broker"

func TestWhatIsOverThePacketLimitTravelsInParts(t *testing.T) {
	// One limit makes mosquitto hang up, and the other makes it drop the message without a word.
	for setting, hangsUp := range map[string]bool{"max_packet_size": true, "message_size_limit": false} {
		t.Run(setting, func(t *testing.T) {
			name := "limit-" + strings.ReplaceAll(setting, "_", "-")
			s := newStackWith(t, shared, sandbox.BrokerOptions{
				Config: fmt.Sprintln(setting, 4096), ACL: firstACL, Passwords: map[string]string{name: "secret", "bridge": "secret"},
			})
			password := sandbox.WriteFile(t, "password", "secret")
			bridge := s.StartBridge("--username", "bridge", "--password-file", password)
			agent := s.StartAgent(name, "--username", name, "--password-file", password)
			s.AwaitReason(agent.Name, topics.EdgeReady)

			text := noise(50_000)
			large, small := assignObject(t, s, "large", serviceWith(text), agent), assignObject(t, s, "small", edgeServiceYAML, agent)
			large.reaches(fmt.Sprintf(`spec: {config: {text: %q}}`, text), agent)
			small.reaches(`{}`, agent)
			large.report(agent, "%s", reportOf(10_000))
			small.report(agent, readyReport)
			large.shows(t, `status: {ready: 1}`)
			small.shows(t, `status: {ready: 1}`)

			// A busy machine looks like a slow link, on which the report is split before it can meet the limit.
			limit := agent.AwaitDrained().Link.PacketLimit
			if limit != nil && (limit.HangsUp != hangsUp || limit.CarriedBytes > 4096 || limit.RefusedBytes < 4000) {
				t.Errorf("the agent has found the limit %+v", limit)
			}
			t.Logf("the limit is %+v, and the agent connected %d times", limit, strings.Count(agent.Log(), connectedLine))
			if n := strings.Count(agent.Log(), connectedLine); n > 6 { // heartbeats may try the limit twice too
				t.Errorf("the agent connected %d times", n)
			}
			if n := strings.Count(bridge.Log(), connectedLine); n != 1 {
				t.Errorf("the bridge connected %d times", n)
			}
		})
	}
}

func TestWithNoBridgeAReportOverThePacketLimitIsSetAsideAndNamed(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{Config: "max_packet_size 4096"})
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := s.StartAgent("a", "--delivery", "broker")
	agent.AwaitDrained()
	agent.Do("PUT", "/v1/reports/edgeservice.outvane.dev/default/large", reportOf(10_000))
	agent.Do("PUT", "/v1/reports/edgeservice.outvane.dev/default/small", readyReport)

	status := agent.Await("names the report", func(s uplink.Status) bool {
		return slices.ContainsFunc(s.Conditions, func(c topics.Condition) bool {
			return c.Type == topics.ReportTooLarge && c.Status && strings.Contains(c.Message, "default/large")
		})
	})
	if figures := status.Link.Figures(); !strings.Contains(figures, "the broker hangs up on a message of 1") {
		t.Errorf("the figures are: %s", figures)
	}
	sandbox.Eventually(t, "the small report arrives", func() error {
		if sent := tap.Payloads("a", topics.KindReport); !strings.Contains(fmt.Sprintf("%s", sent), "default/small") {
			return fmt.Errorf("the reports are %s", sent)
		}
		return nil
	})
	requireNothingLost(t, agent, tap)
	if n := strings.Count(agent.Log(), connectedLine); n > 5 { // heartbeats may try the limit twice too
		t.Errorf("the agent connected %d times", n)
	}
}
