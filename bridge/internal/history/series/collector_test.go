package series

import (
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/outvane/outvane/internal/protocol/history"
)

func scrape(t *testing.T, records ...history.Record) string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(NewCollector("f", func() iter.Seq[history.Record] { return slices.Values(records) }))
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if page.Code != http.StatusOK {
		t.Fatalf("the scrape failed: %s", page.Body)
	}
	return page.Body.String()
}

func TestScrape(t *testing.T) {
	page := scrape(t, fullRecord(t))
	got := slices.DeleteFunc(slices.Collect(strings.Lines(page)), func(line string) bool { return line[0] == '#' })
	for _, name := range newerConditions(t) {
		got = slices.DeleteFunc(got, func(line string) bool { return strings.Contains(line, `condition="`+name+`"`) })
	}
	if diff := cmp.Diff(slices.Collect(strings.Lines(readFile(t, "testdata/sample.prom"))), got); diff != "" {
		t.Error(diff)
	}
	for _, want := range []string{
		"# HELP outvane_device_load1 Load average over 1 minute.\n",
		"# TYPE outvane_device_load1 gauge\n",
		"# TYPE outvane_device_records_dropped_total counter\n",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
