//go:build slow

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/simulate"
)

// One request at a time would carry about 1,000 samples a second, and the fleet makes 1,500.
func TestSlowAReceiverThatTakes300MillisecondsStoresEachSampleOnce(t *testing.T) {
	const devices, samples = 300, 45_000
	// It runs alone, since its load would starve the proxies of other tests.
	s := &stack.Stack{T: t, Fleet: "default", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	writeURL, instead := gatewayTo(t, prometheus)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: prometheus.Addr})
	instead.Store(new(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		time.Sleep(300 * time.Millisecond)
		forward.ServeHTTP(w, req)
	})))
	bridge := s.StartBridge("--remote-write", writeURL)
	fleet, err := simulate.NewFleet(t.Context(), simulate.FleetOptions{
		Options: simulate.Options{Broker: mqtt.Broker{URL: s.Broker.URL}, Fleet: s.Fleet, Name: "a", Interval: 200 * time.Millisecond},
		Devices: devices, Ramp: time.Second,
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { fleet.Run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })

	sandbox.Eventually(t, "the samples to be acked", func() error {
		if tally := fleet.Tally(); tally.Acked < samples {
			return fmt.Errorf("%d of %d are", tally.Acked, tally.Produced)
		}
		return nil
	})
	tally := fleet.Tally()
	answered, err := bridge.Metric("outvane_bridge_records_total")
	if err != nil {
		t.Fatal(err)
	}
	produced := fleet.Tally().Produced
	t.Logf("%d samples were made, %d acked and %d pending; the bridge answered %.0f", tally.Produced, tally.Acked, tally.Pending, answered)
	if tally.Dropped > 0 || tally.Pending > samples/4 || answered < samples || answered > 1.1*float64(produced) {
		t.Error("the store fell behind, or samples were sent again")
	}
	stop()
	running.Wait()
	stored, err := prometheus.Query(`sum(count_over_time(outvane_device_sample_sequence[1h]))`)
	if err != nil || len(stored) != 1 || stored[0].Points[0].Value < float64(tally.Acked) {
		t.Errorf("Prometheus has %+v of %d samples that were acked: %v", stored, tally.Acked, err)
	}
}
