package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// awaitRefusal waits until the agent's condition and both logs give the words, and fails on any drop.
func awaitRefusal(t *testing.T, bridge *stack.Bridge, agent *stack.Agent, words string) {
	t.Helper()
	status := agent.Await("has the condition HistoryRefused", func(s uplink.Status) bool {
		return s.Buffer.Dropped > 0 || strings.Contains(historyRefusal(s), words)
	})
	if status.Buffer.Dropped > 0 {
		t.Fatalf("records were dropped: %+v", status.Buffer)
	}
	agent.AwaitLog(words)
	bridge.AwaitLog(words)
}

func historyRefusal(s uplink.Status) string {
	for _, c := range s.Conditions {
		if c.Type == topics.HistoryRefused && c.Status {
			return c.Message
		}
	}
	return ""
}

// awaitCure waits until the agent has drained by itself, and holds Prometheus to all that it made.
func awaitCure(t *testing.T, s *stack.Stack, prometheus *sandbox.Prometheus, tap *stack.Tap, agent *stack.Agent, runs int) {
	t.Helper()
	cured := time.Now()
	buffer := agent.Await("drains", func(s uplink.Status) bool {
		return s.Link.Answered && s.Buffer.Pending == 0 && historyRefusal(s) == ""
	}).Buffer
	if buffer.Dropped > 0 {
		t.Fatalf("records were dropped: %+v", buffer)
	}
	awaitAllArrived(t, tap, agent.Name, runs, buffer.Produced)
	requireEachSampleOnce(t, s, prometheus, tap, agent.Name, cured)
}

func TestABacklogThatIsTooOldWaitsForAWiderWindow(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	const window = "storage: {tsdb: {out_of_order_time_window: %s}}"
	config := sandbox.WriteFile(t, "prometheus.yml", fmt.Sprintf(window, "1s"))
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{ConfigFile: config})
	bridge := s.StartBridge("--remote-write", prometheus.WriteURL)
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := s.StartAgent("a", "--interval", "100ms")
	agent.AwaitDrained()

	agent.Link.Cut()
	agent.AwaitPending(24)
	agent.Link.Restore()
	awaitRefusal(t, bridge, agent, "too old sample")

	_ = agent.Stop()
	agent.Restart()
	awaitRefusal(t, bridge, agent, "too old sample")
	acked := agent.AwaitPending(1).Buffer.Acked
	agent.Await("delivers newer records", func(s uplink.Status) bool { return s.Buffer.Acked > acked+3 })

	if err := os.WriteFile(config, fmt.Appendf(nil, window, "1d"), 0o600); err != nil {
		t.Fatal(err)
	}
	_ = prometheus.Stop()
	prometheus.Restart()
	awaitCure(t, s, prometheus, tap, agent, 2)
}

// gatewayTo returns a write URL that leads to Prometheus, unless a handler is set in its place.
func gatewayTo(t *testing.T, prometheus *sandbox.Prometheus) (string, *atomic.Pointer[http.HandlerFunc]) {
	proxy, instead := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: prometheus.Addr}), new(atomic.Pointer[http.HandlerFunc])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if handler := instead.Load(); handler != nil {
			(*handler)(w, req)
			return
		}
		proxy.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/api/v1/write", instead
}

func TestAGatewayThatStopsForwardingLosesNothing(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	writeURL, instead := gatewayTo(t, prometheus)
	bridge := s.StartBridge("--remote-write", writeURL)
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	agent := s.StartAgent("a", "--interval", "100ms")
	agent.AwaitDrained()

	for words, handler := range map[string]http.HandlerFunc{
		"takes a malformed write": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "OK") },
		"tenant is frozen":        func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "tenant is frozen", http.StatusBadRequest) },
	} {
		instead.Store(&handler)
		awaitRefusal(t, bridge, agent, words)
		agent.AwaitPending(5)
		instead.Store(nil)
		awaitCure(t, s, prometheus, tap, agent, 1)
	}
}

func TestVictoriaMetricsAcksOnlyAtItsRemoteWritePath(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	victoria := sandbox.StartVictoriaMetrics(t)
	bridge := s.StartBridge("--remote-write", victoria.URL+"/write")
	agent := s.StartAgent("a", "--interval", "100ms")
	if buffer := agent.Await("is answered", func(s uplink.Status) bool { return s.Link.Answered }).Buffer; buffer.Acked > 0 {
		t.Fatalf("nothing is stored, and the counts are %+v", buffer)
	}
	awaitRefusal(t, bridge, agent, "takes a malformed write")

	_ = bridge.Stop()
	s.StartBridge("--remote-write", victoria.WriteURL)
	buffer := agent.AwaitDrained().Buffer
	sandbox.Eventually(t, "VictoriaMetrics has each record", func() error {
		found, err := victoria.Query(`{__name__=~"outvane_device_(sample_sequence|event_timestamp_seconds)"}[1h]`)
		var records uint64
		for _, series := range found {
			records += uint64(len(series.Points))
		}
		if err == nil && (records < buffer.Produced || buffer.Dropped > 0) {
			err = fmt.Errorf("it has %d, and the counts are %+v", records, buffer)
		}
		return err
	})
}
