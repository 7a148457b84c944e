package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/topics"
)

// payloadSchemas compiles configs/schemas, and returns a check of one payload against its kind's.
func payloadSchemas(t *testing.T) func(kind topics.Kind, payload []byte) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	return func(kind topics.Kind, payload []byte) {
		t.Helper()
		schema, err := compiler.Compile(filepath.Join(sandbox.Root(t), "configs", "schemas", string(kind)+".json"))
		if err != nil {
			t.Fatal(err)
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(payload))
		if err == nil {
			err = schema.Validate(value)
		}
		if err != nil {
			t.Errorf("the %s %s: %v", kind, payload, err)
		}
	}
}

func topicsPage(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(sandbox.Root(t), "docs", "reference", "topics.md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// pageBlocks returns the code blocks of one language, by the third-level heading that they stand under.
func pageBlocks(page, language string) map[string][]string {
	blocks := map[string][]string{}
	for _, section := range strings.Split(page, "\n### ")[1:] {
		heading, body, _ := strings.Cut(section, "\n")
		for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(body, -1) {
			blocks[heading] = append(blocks[heading], block[1])
		}
	}
	return blocks
}

func TestTopicsPageExamplesFitTheSchemas(t *testing.T) {
	check, examples := payloadSchemas(t), pageBlocks(topicsPage(t), "json")
	if len(examples) != 9 {
		t.Errorf("the page has examples of %d kinds, want all 9 that are JSON", len(examples))
	}
	for kind, blocks := range examples {
		for _, block := range blocks {
			for decoder := json.NewDecoder(strings.NewReader(block)); decoder.More(); {
				var payload json.RawMessage
				if err := decoder.Decode(&payload); err != nil {
					t.Fatal(kind, err)
				}
				check(topics.Kind(kind), payload)
			}
		}
	}
}

func TestTopicsAreAsThePageAndTheSchemasSay(t *testing.T) {
	s := newStack(t)
	tap := s.Tap("outvane/v1/"+s.Fleet+"/devices/#", "outvane/v1/"+s.Fleet+"/backlog/#", "outvane/v1/"+s.Fleet+"/control/#")
	levels := sandbox.Start(t, sandbox.Tool(t, "mosquitto_sub"), "-L", s.Broker.URL+"/outvane/#", "-q", "2", "-F", "%q %t")
	config, plug := cameraCheck(t)
	agent := s.StartAgent(named(s, "pi"), "--config", config)
	awaitSent := func(kind topics.Kind, text string) {
		t.Helper()
		sandbox.Eventually(t, "a message of the kind "+string(kind), func() error {
			return showsAll(string(bytes.Join(tap.Payloads(agent.Name, kind), []byte("\n"))), text)
		})
	}
	camera := named(s, "camera")
	report := "/v1/reports/edgeservice/default/" + camera
	agent.Do(http.MethodPut, report, `{"status":{"phase":"Ready"},"metrics":{"fps":29.7},"counters":{"frames":1200},"ttlSeconds":600}`)
	agent.AwaitPending(3)
	// A bridge that comes late must ask for what it missed, and take a backlog.
	s.StartBridge()
	s.Cluster.Apply(t, fmt.Sprintf(`
apiVersion: outvane.dev/v1alpha1
kind: EdgeService
metadata: {name: %s, labels: {outvane.dev/fleet: %s}, annotations: {outvane.dev/devices: %s}}
spec: {config: {fps: 30}}`, camera, s.Fleet, agent.Name))
	awaitSent(topics.KindAssignment, `"manifest"`)
	tap.Send(s.Topic(agent.Name, topics.KindResync), []byte(`{"assigned":true}`)) // as a bridge does after a lost assignment
	awaitSent(topics.KindAssigned, camera)
	awaitSent(topics.KindReport, `"uid"`)
	awaitSent(topics.KindReport, `"index"`)
	awaitSent(topics.KindState, `"type":"Camera","status":true`)
	plug(false)
	agent.Do(http.MethodDelete, report, "")
	s.Cluster.Kubectl(t, "delete", "edgeservice", camera)
	awaitSent(topics.KindAssignment, `"removed"|"keys":\[\]`)
	awaitSent(topics.KindReport, `"withdrawal"`)
	awaitSent(topics.KindEvent, `Camera`)
	agent.AwaitDrained()
	agent.Link.Cut()
	awaitSent(topics.KindPresence, "LinkLost")
	awaitStreamed(t, levels, `^1 .*/presence$`)
	for line := range strings.Lines(levels.Log()) {
		if !strings.HasPrefix(line, "0 ") && !regexp.MustCompile(`^1 .*/(presence|report|assigned|backlog/.*)\n`).MatchString(line) {
			t.Errorf("only the will and what the link paces should have a QoS above 0: %s", line)
		}
	}

	check, page := payloadSchemas(t), topicsPage(t)
	sent := map[topics.Kind]bool{}
	for _, m := range tap.Messages() {
		if strings.Contains(m.Topic, "/_forbidden/") { // the bridge's test of the ACL, which this broker lacks
			continue
		}
		topic, err := topics.Parse(m.Topic)
		if err != nil {
			t.Fatal(err)
		}
		if sent[topic.Kind] = true; topic.Kind != topics.KindBacklog {
			check(topic.Kind, m.Payload)
			continue
		}
		lines, err := topics.UnpackBacklog(m.Payload, topics.MaxUnpackedBytes)
		if err != nil {
			t.Fatal(err)
		}
		for line := range lines {
			if bytes.Contains(line, []byte(`"event":`)) {
				check(topics.KindEvent, line)
			} else {
				check(topics.KindSample, line)
			}
		}
	}
	if len(sent) != 10 {
		t.Errorf("only these kinds were sent: %v", sent)
	}

	// The broker sends what it retains before any later message.
	late := s.Tap("outvane/#")
	late.Publish("outvane/marker", []byte("x"))
	kept := map[string]bool{}
	sandbox.Eventually(t, "the marker", func() error {
		var heard []string
		for _, m := range late.Messages() {
			kept[m.Topic], heard = kept[m.Topic] || m.Retained, append(heard, m.Topic)
		}
		return showsAll(strings.Join(heard, "\n"), "marker")
	})
	for kind := range sent {
		name := strings.TrimPrefix(s.Topic("<device>", kind), "outvane/v1/"+s.Fleet+"/")
		retained := map[bool]string{true: "yes", false: "no"}[kept[s.Topic(agent.Name, kind)]]
		if row := "| `" + name + "` | " + retained + " |"; !strings.Contains(page, row) {
			t.Errorf("the page has no row %s", row)
		}
	}
}

func TestTopicsRecipesRunAsWritten(t *testing.T) {
	want := map[string]string{
		"See everything":           `/devices/pi-7/sample {"runId"`,
		"Who is connected":         `^{"device":"pi-7","online":true,"reason":"Connected"}$`,
		"CPU and memory":           `^{"device":"pi-7","cpu":[\d.]+,"memory":\d+}$`,
		"What is unhealthy":        `^{"device":"pi-7","type":"Camera","message":"exit status 1"}$`,
		"Events":                   `^{"device":"pi-7","time":"[^"]+","message":"Camera is false.*"}$`,
		"One metric of one object": `^{"device":"pi-7","fps":\d+}$`,
		"Open a backlog batch":     `^{"seq":\d+,"time":"[^"]+"}$`,
	}
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	s.StartBridge()
	config, plug := cameraCheck(t)
	agent := s.StartAgent("pi-7", "--interval", "200ms", "--config", config)
	path := filepath.Dir(sandbox.Tool(t, "mosquitto_sub")) + ":" + filepath.Dir(sandbox.Tool(t, "jq")) + ":" + os.Getenv("PATH")
	running := map[string]*sandbox.Process{}
	for heading, blocks := range pageBlocks(topicsPage(t), "sh") {
		running[heading] = sandbox.Command{
			Path: sandbox.Tool(t, "bash"), Args: []string{"-c", strings.Join(blocks, "\n")},
			Env: []string{"PATH=" + path, "FLEET=" + s.Broker.URL + "/outvane/v1/" + s.Fleet},
		}.Start(t)
		if want[heading] == "" {
			t.Errorf("nothing is expected of the recipe %q", heading)
		}
	}
	if len(running) != len(want) {
		t.Fatalf("the page has %d recipes, want %d", len(running), len(want))
	}

	// Nothing tells when a recipe has subscribed, so what it waits for is repeated.
	round := 0
	sandbox.Eventually(t, "every recipe prints", func() (err error) {
		round++
		plug(round%2 == 0)
		agent.Do(http.MethodPut, "/v1/reports/edgeservice/default/camera", fmt.Sprintf(`{"metrics":{"fps":%d}}`, round))
		agent.Link.Blackhole(sandbox.Down)
		agent.AwaitPending(3)
		agent.Link.Cut()
		agent.Link.Restore()
		agent.AwaitDrained()
		for heading, p := range running {
			if missing := showsAll(p.Log(), want[heading]); missing != nil {
				err = fmt.Errorf("%s: %w", heading, missing)
			}
		}
		return err
	})
}
