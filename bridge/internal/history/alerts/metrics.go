package alerts

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/prometheus/rules"
)

// Metrics outlast a [Manager].
type Metrics struct {
	rules  *rules.Metrics
	loaded prometheus.Gauge
	failed prometheus.Counter
}

// NewMetrics registers the metrics of rules and notifications.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	with := promauto.With(registerer)
	m := &Metrics{
		rules:  rules.NewGroupMetrics(nil),
		loaded: with.NewGauge(prometheus.GaugeOpts{Name: "outvane_bridge_rules_loaded", Help: "1 if the rule files could be read the last time."}),
		failed: with.NewCounter(prometheus.CounterOpts{Name: "outvane_bridge_notification_errors_total", Help: "Requests to an Alertmanager that failed."}),
	}
	registerer.MustRegister(m.rules.EvalFailures, m.rules.GroupLastDuration)
	m.loaded.Set(1) // they were checked at the start
	return m
}
