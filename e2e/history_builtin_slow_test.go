//go:build slow

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

func TestSlowHistoryHasNoHoleInPrometheus(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	bridge := s.StartBridge("--remote-write", prometheus.WriteURL)
	requireNoHole(t, s, bridge, prometheus)
	if _, err := bridge.Query("up"); err == nil || !strings.Contains(err.Error(), "--remote-write") {
		t.Errorf("a query of the bridge got %v", err)
	}
}

func TestSlowHistoryHasNoHoleInVictoriaMetrics(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	victoria := sandbox.StartVictoriaMetrics(t, "-dedup.minScrapeInterval=1ms")
	requireNoHole(t, s, s.StartBridge("--remote-write", victoria.WriteURL), victoria)
}

func TestSlowWithoutHistoryRecordsAreCountedAsDiscarded(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	bridge := s.StartBridge("--history=false")
	s.StartAgent(named(s, "a"))
	awaitMetric(t, bridge, 2, "outvane_bridge_records_total", `fate="discarded"`)
	if stored, err := bridge.Metric("outvane_bridge_records_total", `fate="stored"`); stored > 0 || err != nil {
		t.Errorf("%v count as stored (%v)", stored, err)
	}
	if _, err := os.Stat(filepath.Join(bridge.DataDir, s.Fleet, "history")); err == nil {
		t.Error("the bridge made a store")
	}
}

func TestSlowAStandbyWithItsOwnStoreSaysSo(t *testing.T) {
	s := newStack(t)
	first, second := s.StartBridge(), s.StartBridge()
	second.AwaitLog("divides history")
	if _, err := sandbox.Get(second.URL + "/readyz"); err == nil {
		t.Error("it is ready")
	}
	first.Kill()
	sandbox.Eventually(t, "it takes over", sandbox.Healthy(second.URL+"/readyz"))
	if answer, err := sandbox.Get(second.ConsoleURL + "/api/v1/query?query=up"); !strings.Contains(answer, "lacks the history") {
		t.Errorf("a query got %s (%v)", answer, err)
	}
}

// Each kill lands at another step of a write, a sync, an opening or a compaction.
func TestSlowKillsDuringBacklogsLoseNoRecordAndNoEvent(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	agent := s.StartAgent(named(s, "a"))
	agent.AwaitPending(1)
	agent.Kill()
	agent.Restart()
	const backlog = 3000
	device := runSimulated(t, simulate.Options{
		Broker: mqtt.Broker{URL: s.Broker.URL}, Fleet: s.Fleet, Name: named(s, "sim"), Interval: time.Second, Backlog: backlog, Board: simulate.Boards[0],
	})
	bridge := s.StartBridge()
	for range 5 {
		awaitMetric(t, bridge, 100, "outvane_bridge_records_total", `fate="stored"`)
		bridge.Kill()
		bridge.Restart()
		if device.Status().Buffer.Pending < 200 {
			break
		}
	}
	sandbox.Eventually(t, "the backlog is in", func() error {
		if counts := device.Status().Buffer; counts.Pending > 0 {
			return fmt.Errorf("the counts are %+v", counts)
		}
		return nil
	})
	agent.AwaitDrained()

	// The same must hold for a backup, restored as the manual says.
	for _, b := range []*stack.Bridge{bridge, restoreBackup(t, s, bridge)} {
		samples, _ := s.History(b, device.Name())
		for i, sample := range samples {
			if sample.Value != float64(i+1) {
				t.Fatalf("sample %d has the number %v", i+1, sample.Value)
			}
		}
		events, err := sandbox.Get(b.ConsoleURL + "/v1/events?device=" + agent.Name)
		if len(samples) < backlog || strings.Count(events, `"event":"`+string(topics.UncleanStop)+`","message":"`) != 1 || strings.Contains(b.Log(), "damaged") {
			t.Errorf("history has %d samples, and the events %s (%v)\n%s", len(samples), events, err, b.Log())
		}
	}
}

// restoreBackup starts a second bridge on a backup. It has a broker of its own, so that it disturbs no one.
func restoreBackup(t *testing.T, s *stack.Stack, bridge *stack.Bridge) *stack.Bridge {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, bridge.ConsoleURL+"/v1/backup", nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	dataDir := t.TempDir()
	untar := exec.CommandContext(t.Context(), "sh", "-c", `mkdir -p "$0" && tar -xC "$0"`, filepath.Join(dataDir, s.Fleet, "history"))
	untar.Stdin = response.Body
	if out, err := untar.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	other := &stack.Stack{T: t, Fleet: s.Fleet, Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}
	return other.StartBridge("--data-dir", dataDir)
}
