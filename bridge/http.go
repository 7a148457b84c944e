package bridge

import (
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/history"
)

// serveHTTP starts /metrics, /healthz and /readyz.
func (b *bridge) serveHTTP() (stop func(), err error) {
	readings := prometheus.NewRegistry() // apart, since the built-in store takes all of b.registry
	if b.settings.metricsReadings {
		readings.MustRegister(series.NewCollector(b.settings.fleet, b.newest))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{b.registry, readings}, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if t := b.term.Load(); t != nil {
			t.CanAggregate() // it hangs, and the probe fails, if the fleet view is stuck
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if role, err := b.readiness(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, role)
		}
	})

	listener, err := net.Listen("tcp", b.settings.metricsListen)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			b.log.Error().Err(err).Msg("the metrics server has stopped")
		}
	}()
	return func() { server.Close(); <-done }, nil
}

// readiness counts a standby as ready, or a rolling update could never finish.
func (b *bridge) readiness() (role string, err error) {
	switch t := b.term.Load(); {
	case t == nil && b.standby.standing.Load():
		return "", errSecondStore
	case t == nil && b.elector != nil && b.elector.LeaseReachable():
		return "standing by", nil
	case t == nil:
		return "", errors.New("the lease cannot be reached")
	case !t.BrokerReachable():
		return "", errors.New("the broker cannot be reached")
	case t.devices != nil && !t.synced.Load():
		return "", errors.New("the EdgeDevices cannot be listed")
	}
	return "leading", nil
}

func (b *bridge) newest() iter.Seq[history.Record] {
	if t := b.term.Load(); t != nil {
		return t.Newest()
	}
	return func(func(history.Record) bool) {}
}
