//go:build slow

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// onEachStore runs a test with a bridge and no cluster, once for each kind of store.
func onEachStore(t *testing.T, test func(t *testing.T, s *stack.Stack, bridge *stack.Bridge, url string, query func(string) ([]sandbox.Series, error))) {
	t.Parallel()
	t.Run("built in", func(t *testing.T) {
		s := newStackWith(t, nil, sandbox.BrokerOptions{})
		bridge := s.StartBridge()
		test(t, s, bridge, bridge.ConsoleURL, bridge.Query)
	})
	t.Run("Prometheus", func(t *testing.T) {
		s, p := newStackWith(t, nil, sandbox.BrokerOptions{}), sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
		test(t, s, s.StartBridge("--remote-write", p.WriteURL), p.URL, p.Query)
	})
	t.Run("VictoriaMetrics", func(t *testing.T) {
		s, v := newStackWith(t, nil, sandbox.BrokerOptions{}), sandbox.StartVictoriaMetrics(t, "-dedup.minScrapeInterval=1ms")
		test(t, s, s.StartBridge("--remote-write", v.WriteURL), v.URL, v.Query)
	})
}

// fromUntilSoon gives the flags for a period that stays the same however long the tool takes to start.
func fromUntilSoon(start time.Time) []string {
	return []string{"--from", start.Format(time.RFC3339), "--to", time.Now().Add(5 * time.Second).Format(time.RFC3339)}
}

func TestSlowOutagesAreToldApart(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *stack.Stack, _ *stack.Bridge, url string, query func(string) ([]sandbox.Series, error)) {
		cut, stopped := s.StartAgent("cut", "--labels", "site=oslo"), s.StartAgent("stopped", "--labels", "site=oslo")
		off, reboot := startRebootable(t, s, "--labels", "site=rome")
		awaitValue(t, query, "sum(outvane_device_up)", "3")
		awaitValue(t, query, "count(outvane_device_sample_sequence > 5)", "3")

		start := time.Now().Add(-10 * time.Second)
		cut.Link.Cut()
		for _, agent := range []*stack.Agent{stopped, off} {
			if err := agent.Stop(); err != nil {
				t.Fatal(err)
			}
		}
		awaitValue(t, query, "sum(outvane_device_up)", "0")
		cut.AwaitPending(12)
		cut.Link.Restore()
		stopped.Restart()
		reboot()
		awaitValue(t, query, "sum(outvane_device_up)", "3")

		flags := append(fromUntilSoon(start), "--query-url", url)
		tool := func(args ...string) sandbox.Command { return viewer(s, slices.Concat(args, flags)...) }
		awaitPrinted(t, tool("uptime", "--outages"), `^cut .* \S+s +LinkDown `, `^stopped .* AgentStopped `, `^`+off.Name+` .* BoxOff .*Rebooted`)
		awaitPrinted(t, tool("uptime", "--by", "site", "-o", "csv"), `^site,devices,availability,`, `^oslo,2,0\.\d+,`, `^rome,1,0\.\d+,`)
		awaitPrinted(t, tool("uptime", "-l", "site!=oslo", "-o", "json"), `\A\[\n  \{"device":"`+off.Name+`".*\}\n\]`)
		awaitPrinted(t, tool("history", "stopped", "memory", "records_produced_total"), `^memory_available_bytes$`, `online │.*━x+━`, `Down for \S+: AgentStopped`)
		awaitPrinted(t, tool("history", off.Name, "-o", "csv"), `,Rebooted,`)
		awaitPrinted(t, tool("history", "cut", "--list"), `^cpu_usage_ratio `, `^info +.*label_site=oslo`)
	})
}

func TestSlowADeviceThatDiesWhileTheBridgeIsAwayIsDown(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *stack.Stack, bridge *stack.Bridge, url string, query func(string) ([]sandbox.Series, error)) {
		dead := s.StartAgent("dead", "--labels", "site=oslo")
		s.StartAgent("alive")
		awaitValue(t, query, "sum(outvane_device_up)", "2")
		if err := bridge.Stop(); err != nil {
			t.Fatal(err)
		}
		dead.Kill()
		s.Broker.Kill() // and with it all that it retains
		bridge.Restart()
		awaitValue(t, query, "outvane_device_up", "none")
		s.Broker.Restart()
		awaitValue(t, query, `outvane_device_up and on (device) outvane_device_info{label_site="oslo"}`, "0")
		awaitValue(t, query, `outvane_device_up{device="alive"}`, "1")

		bridge.Kill()
		killed := time.Now()
		bridge.Restart()
		if url == bridge.ConsoleURL {
			awaitValue(t, query, fmt.Sprintf("outvane_device_up @ %.3f", float64(killed.UnixMilli()+2)/1000), "none")
		}
		awaitPrinted(t, viewer(s, "uptime", "--outages", "--query-url", url), `^dead +\S+ \S+ +- +\S+ +Unknown `)
	})
}

func TestSlowASeriesThatEndsInABacklogIsStale(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *stack.Stack, _ *stack.Bridge, url string, query func(string) ([]sandbox.Series, error)) {
		var page atomic.Value
		page.Store("kept 1\n")
		target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			text, _ := page.Load().(string)
			_, _ = io.WriteString(w, text)
		}))
		defer target.Close()
		agent := s.StartAgent("pi", "--config", sandbox.WriteFile(t, "agent.yaml", fmt.Sprintf("scrape: [{name: app, url: %q}]\n", target.URL)))
		awaitValue(t, query, "kept", "1")

		start := time.Now().Add(-5 * time.Second)
		agent.Link.Cut()
		for _, text := range []string{"kept 1\nbrief 7\n", "kept 2\n"} {
			page.Store(text)
			status, err := agent.TryStatus()
			if err != nil {
				t.Fatal(err)
			}
			agent.AwaitPending(status.Buffer.Pending + 8)
		}
		agent.Link.Restore()
		awaitValue(t, query, "max_over_time(brief[10m])", "7")
		awaitValue(t, query, "brief", "none")
		awaitValue(t, query, "kept", "2")
		if buffer := agent.AwaitDrained().Buffer; buffer.Dropped > 0 {
			t.Errorf("the counts are %+v", buffer)
		}
		args := append([]string{"history", "pi", "brief", "kept", "--query-url", url}, fromUntilSoon(start)...)
		awaitPrinted(t, viewer(s, args...), `^brief job=app\n +7 ┤ +▄+$`)
	})
}
