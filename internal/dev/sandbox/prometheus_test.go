package sandbox

import (
	"bytes"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"
)

// write sends one sample of the series x by remote write, and returns the status.
func write(t *testing.T, p *Prometheus, point Point) int {
	t.Helper()
	field := func(number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
	}
	label := append(field(1, []byte("__name__")), field(2, []byte("x"))...)
	sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(point.Value))
	sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(point.Time.UnixMilli()))
	request := field(1, append(field(1, label), field(2, sample)...))

	response, err := client.Post(p.WriteURL, "application/x-protobuf", bytes.NewReader(snappy.Encode(nil, request)))
	must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestPrometheusKeepsLateSamplesAcrossARestart(t *testing.T) {
	p := StartPrometheus(t, PrometheusOptions{})
	now := time.Now().Truncate(time.Millisecond)
	late, live := Point{now.Add(-48 * time.Hour), 1.5}, Point{now.Add(-time.Second), 2}
	for _, point := range []Point{live, late} {
		if status := write(t, p, point); status != http.StatusNoContent {
			t.Fatalf("writing %v gave %d", point, status)
		}
	}
	must(t, p.Stop())
	p.Restart()

	got, err := p.Query("x[3d]")
	must(t, err)
	if diff := cmp.Diff([]Series{{Labels: map[string]string{"__name__": "x"}, Points: []Point{late, live}}}, got); diff != "" {
		t.Error(diff)
	}
	if got, err := p.Query("sum_over_time(x[3d])"); err != nil || len(got) != 1 || got[0].Points[0].Value != 3.5 {
		t.Errorf("the sum is %v, %v; want 3.5", got, err)
	}
	if _, err := p.Query("x["); err == nil {
		t.Error("a broken query gave no error")
	}
}

func TestPrometheusWithoutAWindowRefusesLateSamples(t *testing.T) {
	p := StartPrometheus(t, PrometheusOptions{OutOfOrderWindow: -1})
	now := time.Now()
	got := [2]int{write(t, p, Point{now, 1}), write(t, p, Point{now.Add(-time.Minute), 1})}
	if want := [2]int{http.StatusNoContent, http.StatusBadRequest}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
