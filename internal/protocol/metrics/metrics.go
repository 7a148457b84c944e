// Package metrics counts what the bridge's end of the protocol does.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"
)

// Metrics are the Prometheus metrics of one bridge.
type Metrics struct {
	BrokerConnected prometheus.Gauge
	DevicesLost     prometheus.Counter
	Messages        *prometheus.CounterVec // by kind
	Records         *prometheus.CounterVec // by fate
	AckSeconds      prometheus.Histogram
	SinkErrors      prometheus.Counter
	QueueDepth      *prometheus.GaugeVec // by queue

	refusals   *prometheus.CounterVec
	refusalLog zerolog.Logger
}

// New registers the metrics with registerer, which may be nil.
func New(registerer prometheus.Registerer, log zerolog.Logger) *Metrics {
	if registerer != nil {
		registerer = prometheus.WrapRegistererWithPrefix("outvane_bridge_", registerer)
	}
	with := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	latency := prometheus.ExponentialBuckets(0.001, 4, 9)
	return &Metrics{
		BrokerConnected: with.NewGauge(prometheus.GaugeOpts{Name: "broker_connected", Help: "1 if the bridge's probes come back through the broker."}),
		DevicesLost:     with.NewCounter(prometheus.CounterOpts{Name: "devices_lost_total", Help: "Times that a device's connection broke, or it fell silent."}),
		Messages:        counter("messages_total", "Messages from devices.", "kind"),
		Records:         counter("records_total", "Samples and events answered.", "fate"),
		AckSeconds:      with.NewHistogram(prometheus.HistogramOpts{Name: "ack_seconds", Help: "Time from hearing a live record to answering it.", Buckets: latency}),
		SinkErrors:      with.NewCounter(prometheus.CounterOpts{Name: "sink_errors_total", Help: "Calls to the history sink that left records unstored."}),
		QueueDepth:      with.NewGaugeVec(prometheus.GaugeOpts{Name: "queue_depth", Help: "Items that wait for a worker."}, []string{"queue"}),
		refusals:        counter("refusals_total", "Messages and records that were not used.", "reason"),
		refusalLog:      log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute}),
	}
}

// Refusal says why a message was not used.
type Refusal string

// The reasons for a refusal.
const (
	BadTopic       Refusal = "bad_topic"
	Malformed      Refusal = "malformed"
	TooLarge       Refusal = "too_large"
	TooFast        Refusal = "too_fast"
	TooManyDevices Refusal = "too_many_devices"
	TooManyReports Refusal = "too_many_reports"
)

// PacketLimitFound logs a message size that is over the broker's packet limit.
func (m *Metrics) PacketLimitFound(bytes int) {
	m.refusalLog.Warn().Int("bytes", bytes).Msg("a message of this size was lost twice, so it is probably over the broker's packet limit; the bridge sends smaller ones")
}

// Refuse counts a refusal, and logs at most ten a minute.
func (m *Metrics) Refuse(reason Refusal, topic string, err error) {
	m.refusals.WithLabelValues(string(reason)).Inc()
	m.refusalLog.Warn().Str("reason", string(reason)).Str("topic", topic[:min(len(topic), 256)]).Err(err).
		Msg("refused a message; outvane_bridge_refusals_total counts those that are not logged")
}
