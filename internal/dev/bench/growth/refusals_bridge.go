package growth

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// hugeBytes is near the most that MQTT can carry, and that a batch of 256 KiB can unpack to.
const hugeBytes = 200 << 20

// messageRefusals are timed from the start of the publishing, so they include the way through the broker.
func messageRefusals() []refusal {
	huge := func() []byte { return bytes.Repeat([]byte(" "), hugeBytes) }
	return []refusal{
		{"A message, 256 KiB", "An assignment of 200 MiB", func(s *sandbox.Scope) outcome {
			st, payload := newStack(s), huge()
			agent, tap := st.StartAgent("device"), st.Tap()
			agent.Await("is connected", func(s uplink.Status) bool { return s.Link.Connected })
			return underCap(s, "agent", agent.Process, agentCap, func() {
				tap.Publish(st.Topic("device", topics.KindAssignment), payload)
				agent.AwaitLog("--max-message-bytes")
			})
		}},
		{"A message, 256 KiB", "A sample of 200 MiB", func(s *sandbox.Scope) outcome {
			return publishToBridge(s, "too_large", 1, topics.KindSample, huge())
		}},
		{"A batch unpacked, 4 MiB", "One that unpacks to 200 MiB", func(s *sandbox.Scope) outcome {
			return publishToBridge(s, "too_large", 1, topics.KindBacklog, packed(s, io.LimitReader(repeated(' '), hugeBytes)))
		}},
		{"256 reports of a device", "2,560 at once", func(s *sandbox.Scope) outcome {
			var reports [][]byte
			for i := range factor * topics.MaxReports {
				reports = append(reports, fmt.Appendf(nil, `{"object":"widget.example.com/_/w%d","source":"default"}`, i))
			}
			// Those past its burst are refused for their rate.
			return publishToBridge(s, "too_", len(reports)-topics.MaxReports, topics.KindReport, reports...)
		}},
	}
}

func packed(t sandbox.T, text io.Reader) []byte {
	var batch bytes.Buffer
	packer := gzip.NewWriter(&batch)
	_, err := io.Copy(packer, text)
	check(t, err)
	check(t, packer.Close())
	if batch.Len() > topics.MaxMessageBytes {
		t.Fatalf("the batch takes %d bytes, so it would not be opened", batch.Len())
	}
	return batch.Bytes()
}

// publishToBridge waits for so many refusals whose reason starts with the one given.
func publishToBridge(s *sandbox.Scope, reason string, refusals int, kind topics.Kind, payloads ...[]byte) outcome {
	st := newStack(s)
	bridge, tap := st.StartBridge(), st.Tap()
	awaitStore(s, bridge)
	return underCap(s, "bridge", bridge.Process, bridgeCap, func() {
		for _, payload := range payloads {
			tap.Publish(st.Topic("device", kind), payload)
		}
		awaitMetric(s, bridge, refusals, "refusals_total", `reason="`+reason)
	})
}

func awaitStore(t sandbox.T, bridge *stack.Bridge) {
	sandbox.Eventually(t, "the store to open", func() error {
		_, err := bridge.Query("up")
		return err
	})
}

func queryRefusals() []refusal {
	post := func(path string, body io.Reader, want string) func(*sandbox.Scope) outcome {
		return func(s *sandbox.Scope) outcome {
			bridge := newStack(s).StartBridge()
			awaitStore(s, bridge)
			return underCap(s, "bridge", bridge.Process, bridgeCap, func() {
				expectRefusal(s, http.DefaultClient, http.MethodPost, bridge.ConsoleURL+"/api/v1/"+path, body, want)
			})
		}
	}
	query := func(text string) io.Reader { return strings.NewReader("query=" + url.QueryEscape(text)) }
	deep := strings.Repeat("(", 30_000) + "1" + strings.Repeat(")", 30_000)
	doubling := strings.Repeat("label_join(", 20) + `label_replace(vector(1), "a", "x", "", "")` + strings.Repeat(`, "a", ""`+strings.Repeat(`, "a"`, 100)+")", 20)
	repeats := "up{" + strings.Repeat(`a=~"(`+strings.Repeat("x", 3000)+`){1000}",`, 20) + "}"
	return []refusal{
		{"A query, 64 KiB", "1 GiB", post("query", gibibyte(), "too large")},
		{"11,000 steps", "A year in milliseconds", post("query_range?start=0&end=31536000&step=0.001", query("1"), "11000 points")},
		{"1,000,000 steps of subqueries", "A year in milliseconds", post("query", query("sum_over_time(vector(1)[1y:1ms])"), "1000000 steps")},
		{"1,000 operators", "30,000 levels of parentheses", post("query", query(deep), "1000 operators")},
		{"200 operators to format", "The same", post("format_query", query(deep), "200 operators")},
		{"Regular expressions, 200,000 characters", "60,000,000, by repeats", post("query", query(repeats), "regular expressions")},
		{"Labels made for a series, 256 KiB", "20 nested `label_join`, each of 100 copies", post("query", query(doubling), "256 KiB of labels")},
	}
}
