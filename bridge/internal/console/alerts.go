package console

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/rules"
)

// alert is an alert in the format of Prometheus's API.
type alert struct {
	Labels      labels.Labels `json:"labels"`
	Annotations labels.Labels `json:"annotations"`
	State       string        `json:"state"`
	ActiveAt    time.Time     `json:"activeAt"`
	Value       string        `json:"value"`
}

// ServeAlerts adds the list of pending and firing alerts. An empty list would be taken for
// health, so active returns false where no rules are evaluated.
func (s *Server) ServeAlerts(active func() ([]*rules.Alert, bool)) {
	s.HandleFunc("GET /api/v1/alerts", func(w http.ResponseWriter, _ *http.Request) {
		found, evaluated := active()
		if !evaluated {
			writeError(w, &apiError{http.StatusServiceUnavailable, "unavailable", "this bridge evaluates no rules: it has no built-in store, or does not lead"})
			return
		}
		list := make([]alert, len(found))
		for i, a := range found {
			list[i] = alert{a.Labels, a.Annotations, a.State.String(), a.ActiveAt, strconv.FormatFloat(a.Value, 'e', -1, 64)}
		}
		_ = writeData(w, map[string][]alert{"alerts": list})
	})
}
