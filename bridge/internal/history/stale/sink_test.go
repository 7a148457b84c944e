package stale

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type instant struct {
	series string
	millis int64
}

// rig is a sink on a store in memory, which fails the test when a marker and a point meet.
type rig struct {
	*Sink
	t               *testing.T
	clock           time.Time
	refuse          bool
	points, markers map[instant]bool
}

type memory struct{ *rig }

func newRig(t *testing.T) *rig {
	r := &rig{t: t, clock: epoch, points: map[instant]bool{}, markers: map[instant]bool{}}
	r.Sink = NewSink(memory{r}, "f", 100, func() time.Time { return r.clock }, zerolog.Nop())
	return r
}

func (m memory) Store(_ context.Context, records []history.Record) []history.Result {
	results := make([]history.Result, len(records))
	for i, record := range records {
		if m.refuse {
			break
		}
		results[i].Outcome = history.Stored
		for p := range series.Points("f", record) {
			m.put(m.points, m.markers, p)
		}
	}
	return results
}

func (m memory) Write(_ context.Context, points []series.Point) error {
	for _, p := range points {
		if !series.IsStale(p.Value) {
			m.t.Errorf("%v is no marker", p)
		}
		m.put(m.markers, m.points, p)
	}
	return nil
}

func (r *rig) put(into, other map[instant]bool, p series.Point) {
	at := instant{p.Key(), p.Time.UnixMilli()}
	if into[at] = true; other[at] {
		r.t.Errorf("%q has a point and a marker at %v", at.series, p.Time)
	}
}

func (r *rig) live(record history.Record) {
	r.clock = record.Stamp().Time
	r.Store(r.t.Context(), []history.Record{record})
}

// has checks the markers, each given as its series' name, last label and sample.
func (r *rig) has(want ...string) {
	r.t.Helper()
	var got []string
	for at := range r.markers {
		p := series.FromKey(at.series)
		got = append(got, fmt.Sprintf("%s/%s@%g", strings.TrimPrefix(p.Name, "outvane_device_"), p.Labels[len(p.Labels)-1].Value, time.UnixMilli(at.millis).Sub(epoch).Seconds()/10))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Errorf("got the markers %q, want %q", got, want)
	}
}

// sample is the nth of a device that takes one every ten seconds.
func sample(n int, sensors ...string) history.Record {
	s := &topics.Sample{Stamp: topics.Stamp{RunID: "run", Seq: uint64(n), Time: epoch.Add(time.Duration(n) * 10 * time.Second)}}
	for _, sensor := range sensors {
		s.Temperatures = append(s.Temperatures, topics.Temperature{Sensor: sensor, Celsius: 40})
	}
	return history.Record{Device: "pi", Sample: s}
}

func TestEveryEndIsMarkedOnceTheBacklogIsIn(t *testing.T) {
	for seed := range uint64(30) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRig(t)
		var all, backlog []history.Record
		sensors := map[string]bool{"cpu": true}
		for n := 1; n <= 60; n++ {
			if name := fmt.Sprint("s", random.IntN(3)); n < 50 && random.IntN(4) == 0 || n == 11 || n == 41 {
				if sensors[name] = !sensors[name]; !sensors[name] {
					delete(sensors, name)
				}
			}
			all = append(all, sample(n, slices.Sorted(maps.Keys(sensors))...))
			if n > 10 && n <= 40 {
				backlog = append(backlog, all[n-1])
				continue
			}
			r.live(all[n-1])
			batch := min(len(backlog), 6+random.IntN(6))
			for range 1 + random.IntN(2) { // an ack can get lost
				r.Store(t.Context(), backlog[:batch])
			}
			backlog = backlog[batch:]
		}
		for i, record := range all[1:] {
			for p := range series.Points("f", all[i]) {
				if at := (instant{p.Key(), record.Sample.Time.UnixMilli()}); !r.points[at] && !r.markers[at] {
					t.Errorf("seed %d: %q ends at sample %d, with no marker", seed, at.series, i+2)
				}
			}
		}
		if r.Forget("pi"); r.sets.bytes != 0 || len(r.sets.byHash) != 0 {
			t.Errorf("seed %d: %d sets outlast their device", seed, len(r.sets.byHash))
		}
	}
}

func TestWhatEndsNothing(t *testing.T) {
	r := newRig(t)
	check := sample(1, "cpu", "ssd")
	check.Sample.Conditions = []string{"CameraPresent"} // an event ends it
	r.live(check)
	r.live(sample(100, "cpu", "ssd")) // after a silence

	partial := sample(101, "cpu")
	partial.Sample.Partial = true
	r.live(partial)
	r.refuse = true
	r.live(sample(102, "cpu"))
	r.refuse = false
	r.has()
	r.live(sample(103, "cpu"))
	r.has("temperature_celsius/ssd@103")
}

func TestAnOldAgentsReportEndsOnlyAtALiveSample(t *testing.T) {
	r := newRig(t)
	reporting := func(n int) history.Record {
		record := sample(n)
		record.Reports = []topics.Report{{Object: topics.ObjectRef{Kind: "job.batch", Name: "a"}, Source: "web", ReportBody: topics.ReportBody{Metrics: map[string]float64{"fps": 1}}}}
		return record
	}
	r.live(reporting(1))
	// The store takes the second, and its answer is lost. The copy that the device sends again has no reports.
	memory{r}.Store(t.Context(), []history.Record{reporting(2)})
	r.refuse = true
	r.live(reporting(2))
	r.refuse = false
	r.Store(t.Context(), []history.Record{sample(2)})
	r.live(reporting(3))
	r.has()
	r.live(sample(4))
	r.has("report_metric/web@4", "report_values_omitted/f@4")
}

func TestAScrapedSeriesEndsAtAScrapeOrWithItsTarget(t *testing.T) {
	r := newRig(t)
	scraped := func(n int, up *bool, rooms ...string) history.Record {
		record, metric := sample(n), topics.ScrapedMetric{Labels: []string{"room"}}
		for _, room := range rooms {
			metric.Series = append(metric.Series, []string{room, "1"})
		}
		record.Sample.Scrapes = []topics.Scrape{{Job: "app", Up: up, AgeMillis: 1000, Metrics: map[string]topics.ScrapedMetric{"people": metric}}}
		return record
	}
	r.live(scraped(1, new(true), "hall", "bar"))
	r.live(scraped(2, nil))
	r.has()
	r.live(scraped(3, new(true), "hall"))
	r.live(sample(4))
	r.live(sample(5))
	r.has("people/bar@2.9", "people/hall@4", "up/app@4")
}

func TestMemoryIsSharedAndBounded(t *testing.T) {
	r := newRig(t)
	for device := range 200 {
		record := sample(1, "cpu")
		record.Device = fmt.Sprint("pi-", device)
		r.live(record)
	}
	if len(r.devices) != 100 || len(r.sets.byHash) != 1 {
		t.Errorf("%d devices have %d sets, want the limit of 100 to share one", len(r.devices), len(r.sets.byHash))
	}
	r.sets.maxBytes = 3 * r.sets.bytes
	for n := 2; n < 50; n++ {
		record := sample(n, fmt.Sprint("invented-", n))
		record.Device = "pi-0"
		if r.live(record); r.sets.full() {
			t.Fatalf("the sets take %d bytes of %d", r.sets.bytes, r.sets.maxBytes)
		}
	}
}
