package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// requireNoHole cuts a device's link, restores it, kills the bridge and starts it again. Then
// the store must have the hardware's series, a report's and a scraped one for all of that time.
func requireNoHole(t *testing.T, s *stack.Stack, bridge *stack.Bridge, store stack.Store) *stack.Agent {
	var scrapes atomic.Int64
	program := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "# TYPE app_scrapes_total counter\napp_scrapes_total{Zone=\"a\"} %d\n", scrapes.Add(1))
	}))
	t.Cleanup(program.Close)
	// On a busy machine a sample can come before its scrape, so the interval leaves room.
	agent := s.StartAgent(named(s, "a"), "--interval", "2s", "--config", sandbox.WriteFile(t, "agent.yaml", "scrape: [{name: app, timeout: 1m, url: "+program.URL+"}]\n"))
	agent.Do(http.MethodPut, "/v1/reports/job/default/count", `{"metrics": {"fps": 25}}`)

	points := func(metric string) []sandbox.Point {
		all, err := store.Query(metric + `{device="` + agent.Name + `"}[1h]`)
		if err != nil || len(all) != 1 {
			return nil
		}
		return all[0].Points
	}
	const hardware, report, scraped = "outvane_device_memory_available_bytes", "outvane_device_report_metric", "app_scrapes_total"
	awaitAll := func() (since time.Time) {
		since = time.Now()
		sandbox.Eventually(t, "each series has a new point", func() error {
			for _, metric := range []string{hardware, report, scraped} {
				if got := points(metric); len(got) == 0 || got[len(got)-1].Time.Before(since) {
					return fmt.Errorf("%s has %v", metric, got)
				}
			}
			return nil
		})
		return since
	}
	awaitAll()

	start := time.Now()
	agent.Link.Cut()
	agent.AwaitPending(3)
	agent.Link.Restore()
	agent.AwaitDrained()
	bridge.Kill()
	agent.AwaitPending(2)
	bridge.Restart()
	end := awaitAll()
	counts := agent.AwaitDrained().Buffer

	var samples []sandbox.Point
	// VictoriaMetrics takes a moment to show the newest.
	sandbox.Eventually(t, "history has every record", func() error {
		all, events := s.History(store, agent.Name)
		samples = slices.DeleteFunc(all, func(p sandbox.Point) bool { return uint64(p.Value) > counts.Produced })
		if counts.Dropped > 0 || uint64(len(samples)+events) < counts.Produced {
			return fmt.Errorf("it has %d events and the samples %v of %+v", events, samples, counts)
		}
		return nil
	})
	for _, metric := range []string{hardware, report} {
		got := points(metric)
		for _, sample := range samples {
			if sample.Time.After(start) && sample.Time.Before(end) && !slices.ContainsFunc(got, func(p sandbox.Point) bool { return p.Time.Equal(sample.Time) }) {
				t.Errorf("%s has no point for sample %v", metric, sample.Value)
			}
		}
	}
	got := points(scraped)
	for i := 1; i < len(got); i++ {
		if got[i].Value != got[i-1].Value+1 && got[i].Time.After(start) && got[i].Time.Before(end) {
			t.Errorf("the program's counter goes from %v to %v", got[i-1].Value, got[i].Value)
		}
	}
	return agent
}

func TestWithNoFlagHistoryHasNoHole(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	bridge := s.StartBridge()
	agent := requireNoHole(t, s, bridge, bridge)
	if log := bridge.Log(); strings.Contains(log, "damaged") {
		t.Errorf("a kill was taken for damage:\n%s", log)
	}

	for _, query := range [][]string{
		{"instant", bridge.ConsoleURL, "app_scrapes_total"},
		{"range", bridge.ConsoleURL, "app_scrapes_total"},
		{"series", "--match", "app_scrapes_total", bridge.ConsoleURL},
		{"labels", bridge.ConsoleURL, "device"},
	} {
		out, err := sandbox.Command{Path: sandbox.Tool(t, "promtool"), Args: append([]string{"query"}, query...)}.Output(t)
		if err != nil || !strings.Contains(out, agent.Name) {
			t.Errorf("promtool query %s: %v\n%s", query[0], err, out)
		}
	}
}
