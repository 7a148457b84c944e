package remotewrite

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestWriteStoresAllButTheRefusedPoint(t *testing.T) {
	t.Parallel()
	p := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{OutOfOrderWindow: -1})
	r := newRig(t, Config{URL: p.WriteURL})
	now := time.Now()
	point := func(device int, value float64, age time.Duration) series.Point {
		labels := series.NewLabels(series.Label{Name: "device", Value: fmt.Sprint(device)})
		return series.Point{Metric: &series.Metric{Name: "own"}, Labels: labels, Value: value, Time: now.Add(-age)}
	}
	// The marker is listed before the point that it ends.
	if err := r.Write(t.Context(), []series.Point{point(0, series.Stale(), time.Second), point(0, 1, time.Minute), point(1, 1, time.Second)}); err != nil {
		t.Fatal(err)
	}
	all := []series.Point{point(1, 7, 2*time.Second)}
	for device := 2; device < 100; device++ {
		all = append(all, point(device, 1, 2*time.Second))
	}
	if err := r.Write(t.Context(), all); !errors.Is(err, series.ErrRefused) {
		t.Errorf("a point out of order gave %v", err)
	}
	if found, err := p.Query(`sum(own)`); err != nil || len(found) != 1 || found[0].Points[0].Value != 99 {
		t.Errorf("got %v and %v, want a sum of 99", found, err)
	}

	for _, status := range []int{http.StatusServiceUnavailable, http.StatusBadRequest} {
		r = newRig(t, Config{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })})
		if err := r.Write(t.Context(), all); err == nil || errors.Is(err, series.ErrRefused) {
			t.Errorf("HTTP %d to everything gave %v, want an outage", status, err)
		}
		r.atMost(2)
	}
}
