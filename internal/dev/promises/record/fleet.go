package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/outvane/outvane/internal/dev/promises"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

const (
	device   = "pi-7"
	detector = "/v1/reports/edgeservice/default/detector"
	objects  = `
apiVersion: outvane.dev/v1alpha1
kind: EdgeGroup
metadata: {name: lyon}
spec:
  selector:
    matchLabels: {device.outvane.dev/site: lyon}
    matchExpressions: [{key: tier, operator: NotIn, values: [lab]}]
---
apiVersion: outvane.dev/v1alpha1
kind: EdgeService
metadata: {name: detector, namespace: default, annotations: {outvane.dev/devices: pi-7}}
spec: {config: {model: small, zones: [{name: door, threshold: 0.5}]}}
---
apiVersion: outvane.dev/v1alpha1
kind: EdgeService
metadata: {name: passing, namespace: default, annotations: {outvane.dev/devices: pi-7}}
`
)

// recordFleet tells the story whose end the tests expect.
func recordFleet(t sandbox.T, dir string) {
	s := &stack.Stack{T: t, Fleet: "default", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{}), Cluster: cluster.Start(t, cluster.Options{})}
	s.Cluster.Apply(t, objects)
	env, tenSecondsOn := board(t)
	sandbox.Build(t, "outvane-agent")
	bridge := s.StartBridge()
	tap := s.Tap("outvane/v1/default/+/" + device + "/#")
	await := func(kind topics.Kind, text string) {
		sandbox.Eventually(t, fmt.Sprint(text, " in a message of the kind ", kind), func() error {
			return wanted(bytes.Contains(bytes.Join(tap.Payloads(device, kind), nil), []byte(text)))
		})
	}
	settings := sandbox.WriteFile(t, "agent.yaml", "checks: [{name: Camera, command: [\"false\"]}]\n")
	agent := s.StartAgentWith(env, device, "--config", settings, "--labels", "site=lyon", "--internal-ip", address, "--mounts", "/", "--commit-interval", "0s")
	await(topics.KindAssignment, "detector")
	await(topics.KindAssignment, "passing")
	tenSecondsOn()
	await(topics.KindSample, `"cpu"`)

	agent.Do("PUT", "/v1/resources/example.com/camera", `{"quantity": 2, "health": "Healthy"}`)
	agent.Do("PUT", detector, `{"status": {"phase": "Ready", "message": "watching"}, "metrics": {"fps": 12.5}, "counters": {"frames": 900}}`)
	agent.Do("PUT", detector+"?source=passing", `{"status": {"phase": "Failed"}}`)
	await(topics.KindReport, "Failed")
	agent.Do("DELETE", detector+"?source=passing", "")
	await(topics.KindReport, "withdrawal")
	s.Cluster.Kubectl(t, "delete", "edgeservice", "passing")
	await(topics.KindAssignment, "removed")

	must(t, agent.Stop())
	agent.Restart()
	agent.AwaitDrained()
	bridge.Restart()
	await(topics.KindReport, "index")
	agent.Kill()
	agent.Restart()
	await(topics.KindEvent, string(topics.UncleanStop))

	outage := func() {
		agent.AwaitDrained()
		agent.Link.Cut()
		agent.AwaitPending(2)
		agent.Kill()
		agent.Restart()
		agent.AwaitPending(5)
	}
	outage()
	agent.Link.Restore()
	agent.AwaitDrained()
	agent.Do("PUT", detector+"?source=lamp", `{"status": {"phase": "Ready"}, "metrics": {"lux": 40}, "ttlSeconds": 86400}`)
	await(topics.KindReport, "lux")
	var stored string
	sandbox.Eventually(t, "the cluster to catch up", func() error {
		stored = s.Cluster.Kubectl(t, "get", "edgedevices,edgegroups,edgeservices,edgereports", "--output", "json")
		return wanted(strings.Contains(stored, `"lux"`) && strings.Contains(stored, `"counters"`) && !strings.Contains(stored, `"ready": 0`))
	})
	acked := agent.AwaitDrained().Buffer.Acked
	agent.Await("sends a sample that covers it all", func(s uplink.Status) bool { return s.Buffer.Acked > acked })

	save(t, dir, "resources.json", anonymous(t, []byte(stored)))
	saveMessages(t, dir, tap)
	outage()
	must(t, agent.Stop())
	saveBuffer(t, dir, agent.DataDir)
}

func wanted(there bool) error {
	if !there {
		return errors.New("it has not come")
	}
	return nil
}

func save(t sandbox.T, dir, name string, content []byte) {
	must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
}

func saveMessages(t sandbox.T, dir string, tap *stack.Tap) {
	var recording []promises.Message
	for _, m := range tap.Messages() {
		topic, err := topics.Parse(m.Topic)
		must(t, err)
		recording = append(recording, promises.Message{Topic: topic, Payload: m.Payload})
	}
	recording, err := promises.Rewrite(recording, func(m promises.Message) []byte { return anonymous(t, m.Payload) })
	must(t, err)
	var lines []byte
	for _, m := range recording {
		lines = fmt.Appendln(lines, m)
	}
	save(t, dir, "messages.txt", lines)
}

func saveBuffer(t sandbox.T, dir, dataDir string) {
	content, err := os.ReadFile(filepath.Join(dataDir, "buffer.db"))
	must(t, err)
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err = writer.Write(content)
	must(t, errors.Join(err, writer.Close()))
	save(t, dir, "buffer.db.gz", packed.Bytes())
}

const address = "192.0.2.7"

// anonymous replaces what the agent does not read from the board's files: this machine's addresses and temporary folders.
func anonymous(t sandbox.T, text []byte) []byte {
	own, err := net.InterfaceAddrs()
	must(t, err)
	for i, prefix := range own {
		ip, _, _ := strings.Cut(prefix.String(), "/")
		text = bytes.ReplaceAll(text, []byte(`"`+ip+`"`), fmt.Appendf(nil, `"198.51.100.%d"`, i+1))
	}
	return regexp.MustCompile(regexp.QuoteMeta(os.TempDir())+`/outvane-\d+`).ReplaceAll(text, []byte("/var/lib/outvane"))
}

// board unpacks one of package hw's invented machines, and returns the variables that show it to an agent.
func board(t sandbox.T) (env []string, tenSecondsOn func()) {
	tree, err := os.ReadFile(filepath.Join(sandbox.Root(t), "hw/testdata/jetson-orin.tree"))
	must(t, err)
	root := t.TempDir()
	unpack := func(later bool) {
		for _, section := range strings.Split(string(tree), "\n-- ")[1:] {
			name, content, _ := strings.Cut(section, " --\n")
			if name, isLater := strings.CutPrefix(name, "later/"); isLater == later {
				must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
				save(t, root, name, []byte(strings.ReplaceAll(content, `\0`, "\x00")+"\n"))
			}
		}
	}
	unpack(false)
	return []string{"HOST_ROOT=" + root, "HOST_PROC=" + root + "/proc", "HOST_SYS=" + root + "/sys", "HOST_ETC=" + root + "/etc"}, func() { unpack(true) }
}
