package console

import (
	"math"
	"net/http"
	"runtime"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/version"
)

// prometheusVersion is the version of the Prometheus libraries. Grafana chooses its requests by it.
const prometheusVersion = "3.15.1"

// buildInfo leaves out "features", which would make Grafana treat the bridge as Mimir.
func buildInfo(w http.ResponseWriter, _ *http.Request) error {
	return writeData(w, map[string]string{
		"version": prometheusVersion, "revision": "outvane-bridge " + version.String(), "goVersion": runtime.Version(),
		"branch": "", "buildUser": "", "buildDate": "",
	})
}

// metadata describes only Outvane's own series, since devices do not send the help text of scraped ones.
func metadata(w http.ResponseWriter, r *http.Request) error {
	type description struct {
		Type string `json:"type"`
		Help string `json:"help"`
		Unit string `json:"unit"`
	}
	limit := math.MaxInt
	if r.FormValue("limit") != "-1" { // on this route, Prometheus reads -1 as no limit
		var err error
		if limit, err = limitParameter(r, limit, limit); err != nil {
			return err
		}
	}
	all, only := map[string][]description{}, r.FormValue("metric")
	for _, m := range series.Metrics() {
		d := description{Type: "gauge", Help: m.Help}
		if m.Counter {
			d.Type = "counter"
		}
		if len(all) < limit && (only == "" || only == m.Name) {
			all[m.Name] = []description{d}
		}
	}
	return writeData(w, all)
}

func noExemplars(w http.ResponseWriter, _ *http.Request) error { return writeData(w, []struct{}{}) }
