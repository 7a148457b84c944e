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

// The fleet makes about twice what one request at a time would carry. A quicker receiver
// would need a load that a busy machine cannot make.
func TestSlowASlowReceiverKeepsUpAndGetsEachSampleOnce(t *testing.T) {
	const takes, interval, devices, samples = 2 * time.Second, time.Second, 300, 15_000
	// It runs alone, since its load would starve the proxies of other tests.
	s := &stack.Stack{T: t, Fleet: "default", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}
	prometheus := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	writeURL, instead := gatewayTo(t, prometheus)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: prometheus.Addr})
	instead.Store(new(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		time.Sleep(takes)
		forward.ServeHTTP(w, req)
	})))
	bridge := s.StartBridge("--remote-write", writeURL)
	fleet, err := simulate.NewFleet(t.Context(), simulate.FleetOptions{
		Options: simulate.Options{Broker: mqtt.Broker{URL: s.Broker.URL}, Fleet: s.Fleet, Name: "a", Interval: interval},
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
		if tally := fleet.Stats(); tally.Acked < samples {
			return fmt.Errorf("%d of %d are", tally.Acked, tally.Produced)
		}
		return nil
	})
	tally := fleet.Stats()
	answered, err := bridge.Metric("outvane_bridge_records_total")
	if err != nil {
		t.Fatal(err)
	}
	produced := fleet.Stats().Produced
	t.Logf("%d samples were made, %d acked and %d pending; the bridge answered %.0f", tally.Produced, tally.Acked, tally.Pending, answered)
	if tally.Dropped > 0 || tally.Pending > samples/4 || answered < samples || answered > 1.2*float64(produced) {
		t.Error("the store fell behind, or samples were sent again")
	}
	stop()
	running.Wait()
	stored, err := prometheus.Query(`sum(count_over_time(outvane_device_sample_sequence[1h]))`)
	if err != nil || len(stored) != 1 || stored[0].Points[0].Value < float64(tally.Acked) {
		t.Errorf("Prometheus has %+v of %d samples that were acked: %v", stored, tally.Acked, err)
	}
}
