// Package metrics counts what the bridge does.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	protocol "github.com/outvane/outvane/internal/protocol/metrics"
)

// Metrics are the bridge's own figures, with those of its end of the protocol.
type Metrics struct {
	*protocol.Metrics
	Leader       prometheus.Gauge
	BrokerACL    *prometheus.GaugeVec     // has no labels, and no series until the broker's ACL has been tested
	Writes       *prometheus.CounterVec   // by resource and result
	WriteSeconds *prometheus.HistogramVec // by resource

}

// New registers the metrics with registerer, which may be nil.
func New(registerer prometheus.Registerer, log zerolog.Logger) *Metrics {
	ofProtocol := protocol.New(registerer, log)
	if registerer != nil {
		registerer = prometheus.WrapRegistererWithPrefix("outvane_bridge_", registerer)
	}
	with := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	latency := prometheus.ExponentialBuckets(0.001, 4, 9)
	return &Metrics{
		Metrics:      ofProtocol,
		Leader:       with.NewGauge(prometheus.GaugeOpts{Name: "leader", Help: "1 if this replica serves the fleet."}),
		BrokerACL:    with.NewGaugeVec(prometheus.GaugeOpts{Name: "broker_acl_enforced", Help: "1 if the broker refused the last message that the bridge may not publish, and 0 if it passed it on."}, nil),
		Writes:       counter("writes_total", "Writes to the API server.", "resource", "result"),
		WriteSeconds: with.NewHistogramVec(prometheus.HistogramOpts{Name: "write_seconds", Help: "Time that a write to the API server takes.", Buckets: latency}, []string{"resource"}),
	}
}
