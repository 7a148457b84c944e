package remotewrite

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outvane/outvane/bridge/internal/controllers/groups"
	"github.com/outvane/outvane/bridge/internal/history/fleetseries"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(sandbox.Root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// startShipped runs Prometheus on the shipped configuration. It scrapes a page
// like the bridge's, on which each N grows with every scrape.
func startShipped(t *testing.T) *sandbox.Prometheus {
	page := readFile(t, "bridge/internal/history/remotewrite/testdata/bridge.prom")
	var scrapes atomic.Int64
	bridge := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.ReplaceAll(page, " N\n", fmt.Sprintf(" %d\n", scrapes.Add(1))))
	})
	config := strings.NewReplacer(
		"scrape_interval: 15s", "scrape_interval: 1s",
		"alerts.yml", filepath.Join(sandbox.Root(t), "configs/prometheus/alerts.yml"),
	).Replace(readFile(t, "configs/prometheus/prometheus.yml"))
	config = regexp.MustCompile(`targets: .*`).ReplaceAllString(config, fmt.Sprintf("targets: [%q]", strings.TrimPrefix(bridge, "http://")))
	return sandbox.StartPrometheus(t, sandbox.PrometheusOptions{ConfigFile: sandbox.WriteFile(t, "prometheus.yml", config)})
}

func dashboardQueries(t *testing.T, name string) (queries []string) {
	type target struct{ Expr string }
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []target
		}
		Annotations struct{ List []target }
		Templating  struct {
			List []struct{ Type, Query string }
		}
	}
	if err := json.Unmarshal([]byte(readFile(t, "configs/grafana/"+name)), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("%s has no panels: %v", name, err)
	}
	targets := dashboard.Annotations.List
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("%s: the panel %q has no query", name, panel.Title)
		}
		targets = append(targets, panel.Targets...)
	}
	for _, target := range targets {
		queries = append(queries, target.Expr)
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, `count by ($2) ($1) unless on ($2) vector(0)`))
		}
	}
	return queries
}

// recordFleet writes the series of a fleet of one device and one group.
func recordFleet(t *testing.T, url string) {
	recorder := fleetseries.New(fleetseries.Options{
		Fleet: "f", Writer: newRig(t, Config{URL: url}),
		Judged: func(all []fleet.CurrentLiveness) []fleet.CurrentLiveness {
			return append(all, fleet.CurrentLiveness{Name: "pi", Liveness: fleet.Online, State: &topics.State{Labels: map[string]string{"site": "oslo"}}})
		},
		Groups: func() []groups.Total { return []groups.Total{{Name: "shops", Devices: map[string]int{"lost": 0}}} },
	})
	var running sync.WaitGroup
	running.Go(func() { recorder.Run(t.Context()) })
	t.Cleanup(running.Wait)
}

// The test lives here, and not beside the dashboards, because it needs the sink.
func TestEveryShippedQueryHasData(t *testing.T) {
	t.Parallel()
	p := startShipped(t)
	r := newRig(t, Config{URL: p.WriteURL})
	recordFleet(t, p.WriteURL)
	full := readFile(t, "bridge/internal/history/series/testdata/sample.json")
	feed := func() {
		now := time.Now()
		records := []history.Record{eventAt("pi", now.Add(-2*time.Second), topics.Rebooted, nil)}
		for _, age := range []time.Duration{time.Second, 0} {
			record := withReport(history.Record{Device: "pi"}, 30)
			if err := json.Unmarshal([]byte(full), &record.Sample); err != nil {
				t.Fatal(err)
			}
			record.Sample.Time = now.Add(-age)
			records = append(records, record)
		}
		r.store("SSS", records...)
	}

	queries := append(dashboardQueries(t, "fleet.json"), dashboardQueries(t, "device.json")...)
	// promtool tests the alerts on made-up series, so here their names meet the real ones.
	queries = append(queries, regexp.MustCompile(`outvane_\w+(\{\w+="\w+"\})?`).FindAllString(readFile(t, "configs/prometheus/alerts.yml"), -1)...)
	variables := strings.NewReplacer("$fleet", "f", "$device", "pi", "$__rate_interval", "5m", "$__interval", "5m", "$__range", "3h")
	sandbox.Eventually(t, "data for every query", func() error {
		feed()
		for ; len(queries) > 0; queries = queries[1:] {
			found, err := p.Query(variables.Replace(queries[0]))
			if err != nil {
				return fmt.Errorf("%s: %w", queries[0], err)
			}
			if len(found) == 0 || math.IsNaN(found[0].Points[0].Value) {
				return fmt.Errorf("%s gives no data", queries[0])
			}
		}
		return nil
	})
}
