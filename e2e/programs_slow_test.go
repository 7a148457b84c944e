//go:build slow

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/topics"
)

// startScraping starts an agent with three targets: app has this many series more, hung never answers, and huge has too many.
func startScraping(t *testing.T, s *stack.Stack, more int, args ...string) *stack.Agent {
	var scrapes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := more
		switch r.URL.Path {
		case "/hung":
			<-r.Context().Done()
			return
		case "/huge":
			n = topics.MaxScrapedSeries
		default:
			fmt.Fprintf(w, "scrapes_total %d\n", scrapes.Add(1))
		}
		fmt.Fprint(w, `disk{device="sda",Zone="a \"b\"\nc"} NaN`+"\n"+`wait_bucket{le="+Inf"} +Inf`+"\noutvane_device_up 7\n"+`{"é.x","a b"="c"} 1`+"\n")
		for i := range n {
			fmt.Fprintf(w, "filler{id=\"%.8x\"} %d\n", sha256.Sum256(fmt.Append(nil, i)), i)
		}
	}))
	t.Cleanup(server.Close)
	config := filepath.Join(t.TempDir(), "agent.yaml")
	text := "scrape:\n- {name: app, url: URL/metrics, timeout: 1m}\n- {name: hung, url: URL/hung, timeout: 1s}\n- {name: huge, url: URL/huge, timeout: 1m, interval: 5s}\n"
	if err := os.WriteFile(config, []byte(strings.ReplaceAll(text, "URL", server.URL)), 0o600); err != nil {
		t.Fatal(err)
	}
	return s.StartAgent("a", append(args, "--config", config)...)
}

func eventuallyTrue(t *testing.T, query func(string) ([]sandbox.Series, error), expressions ...string) {
	t.Helper()
	for _, expression := range expressions {
		sandbox.Eventually(t, expression, func() error {
			if found, err := query(expression); len(found) == 0 {
				return fmt.Errorf("it has no result: %w", err)
			}
			return nil
		})
	}
}

// eachScrapeOnce holds if the points of the counter are 1, 2, 3 and so on, up to at least 10.
const eachScrapeOnce = `count_over_time(scrapes_total{job="app",device="a"}[1h]) == max_over_time(scrapes_total[1h]) >= 10 and resets(scrapes_total[1h]) == 0`

func TestSlowProgramsMetricsSurviveAnOutage(t *testing.T) {
	for name, remote := range map[string]bool{"built in": false, "remote write": true} {
		t.Run(name, func(t *testing.T) {
			s := newStackWith(t, nil, sandbox.BrokerOptions{})
			var query func(string) ([]sandbox.Series, error)
			if remote {
				prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
				s.StartBridge("--remote-write", prometheus.WriteURL)
				query = prometheus.Query
			} else {
				query = s.StartBridge().Query
			}
			agent := startScraping(t, s, 0)
			patch := func(body string) { agent.Do("PATCH", "/v1/reports/edgeservice/shop/till", body) }
			patch(`{"metrics": {"queue": 1}, "counters": {"sales": 5}}`)
			agent.AwaitDrained()

			agent.Link.Cut()
			agent.AwaitPending(3)
			patch(`{"metrics": {"queue": 97}}`)
			patch(`{"metrics": {"queue": 2}, "counters": {"sales": 8}}`)
			agent.AwaitPending(10)
			agent.Link.Restore()

			eventuallyTrue(t, query, eachScrapeOnce,
				`max_over_time(outvane_device_report_metric{metric="queue"}[1h]) == 97`, `outvane_device_report_counter_total == 8`,
				`disk{exported_device="sda",device="a",Zone="a \"b\"\nc"} != 0`, `wait_bucket{le="+Inf"} == Inf`, `exported_outvane_device_up == 7`,
				`up{job="app"} == 1`, `up{job="hung"} == 0`, `up{job="huge"} == 0`, `{__name__="é.x"}`)
		})
	}
}

func TestSlowAScrapeHoldsUpNoHeartbeatOnANarrowLink(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	bridge, tap := s.StartBridge(), s.Tap(s.Topic("a", topics.KindSample))
	agent := startScraping(t, s, 1000, "--interval", "3s")
	agent.Link.Shape(sandbox.Up, sandbox.Shape{BitsPerSecond: 64_000, Delay: 150 * time.Millisecond})
	eventuallyTrue(t, bridge.Query, eachScrapeOnce, `count(filler) == 1000`, `count(min_over_time(outvane_device_up[20s]) == 1)`)
	partial := 0
	for _, payload := range tap.Payloads("a", topics.KindSample) {
		if sample, _, err := topics.ParseRecord(payload); err == nil && sample.Partial {
			partial++
		}
	}
	if partial == 0 {
		t.Error("each heartbeat had the whole scrape, which takes the link longer than an interval")
	}
}
