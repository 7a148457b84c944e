package issuer

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics outlast a term.
type Metrics struct {
	expiry   *prometheus.GaugeVec
	waiting  prometheus.Gauge
	requests *prometheus.CounterVec
}

// result is what became of a request.
type result string

const (
	issued  result = "issued"
	waiting result = "waiting"
	refused result = "refused"
	dropped result = "dropped"
	failed  result = "failed"
)

// NewMetrics registers the metrics with registerer, which may be nil.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	with := promauto.With(registerer)
	m := &Metrics{
		expiry: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "outvane_bridge_certificate_expiry_timestamp_seconds", Help: "When the certificate of the broker, the bridge, the signer or the authority expires.",
		}, []string{"certificate"}),
		waiting: with.NewGauge(prometheus.GaugeOpts{Name: "outvane_bridge_devices_waiting", Help: "Devices that wait for outvane approve."}),
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "outvane_bridge_identity_requests_total", Help: "Requests to join, renew or return.",
		}, []string{"result"}),
	}
	for _, r := range []result{issued, waiting, refused, dropped, failed} {
		m.requests.WithLabelValues(string(r))
	}
	return m
}

func (m *Metrics) count(r result) { m.requests.WithLabelValues(string(r)).Inc() }

// reset clears the gauges that only the leader can know, so that a standby shows no old values.
func (m *Metrics) reset() {
	m.expiry.Reset()
	m.waiting.Set(0)
}
