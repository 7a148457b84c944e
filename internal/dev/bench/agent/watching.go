package agent

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/topics"
)

const scrapedMetrics, seriesOfAMetric, watchedUnits = 20, 10, 10

// watching starts an agent that also scrapes an exporter and watches units, for each sample.
func (r rig) watching(name, broker string) *stack.Agent {
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		for metric := range scrapedMetrics {
			fmt.Fprintf(w, "# HELP camera_stage_%d_seconds Time spent.\n# TYPE camera_stage_%[1]d_seconds gauge\n", metric)
			for camera := range seriesOfAMetric {
				fmt.Fprintf(w, "camera_stage_%d_seconds{camera=\"entrance-%d\",model=\"detector\"} %.6f\n", metric, camera, rand.Float64())
			}
		}
	}))
	r.T.Cleanup(exporter.Close)
	config := sandbox.WriteFile(r.T, "agent.yaml", fmt.Sprintf("units: [app*]\nscrape: [{name: cameras, url: %q}]\n", exporter.URL))
	return r.StartAgentWith([]string{"HOST_ROOT=" + r.systemd(watchedUnits)}, name,
		slices.Concat(r.login(name), []string{"--broker", "mqtts://" + broker, "--config", config})...)
}

// hasAllWatched reports whether a sample has every series and every unit.
func hasAllWatched(s topics.Sample) bool {
	series := 0
	for _, scrape := range s.Scrapes {
		for _, metric := range scrape.Metrics {
			series += len(metric.Series)
		}
	}
	return series == scrapedMetrics*seriesOfAMetric && len(s.Units) == watchedUnits
}
