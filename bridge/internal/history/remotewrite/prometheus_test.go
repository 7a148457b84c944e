package remotewrite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// start returns a Prometheus that has taken a current sample, as one in service has.
func start(t *testing.T, window time.Duration) (p *sandbox.Prometheus, r *rig, now time.Time) {
	t.Parallel()
	p = sandbox.StartPrometheus(t, sandbox.PrometheusOptions{OutOfOrderWindow: window})
	r = newRig(t, Config{URL: p.WriteURL})
	now = time.Now().Truncate(time.Millisecond).Add(-time.Second)
	r.store("S", sampleAt("first", 1, now))
	return p, r, now
}

func TestABacklogLandsOnceAtItsOwnTimes(t *testing.T) {
	p, r, now := start(t, 0)
	const n = 3000
	records := append(backlog("pi", n-1, now.Add(-26*time.Hour)), sampleAt("pi", n, now))
	var want []sandbox.Point
	for _, record := range records {
		want = append(want, sandbox.Point{Time: record.Sample.Time, Value: float64(record.Sample.Seq)})
	}

	r.store("S", withReport(records[n-1], 30))
	rand.New(rand.NewPCG(1, 2)).Shuffle(n, func(i, j int) { records[i], records[j] = records[j], records[i] })
	r.store(strings.Repeat("S", n), records...)
	r.atMost(5)
	r.store(strings.Repeat("S", n+2), append(records, records[:2]...)...)

	if diff := cmp.Diff(want, points(t, p, `outvane_device_sample_sequence{fleet="f",device="pi"}`)); diff != "" {
		t.Error(diff)
	}
}

func TestALiveSampleAgainWithOtherReports(t *testing.T) {
	p, r, now := start(t, 0)
	live := sampleAt("pi", 1, now)
	r.store("S", withReport(live, 30))
	r.store("S", withReport(live, 25))
	r.store("S", live)
	if diff := cmp.Diff([]sandbox.Point{{Time: now, Value: 30}}, points(t, p, `outvane_device_report_metric{metric="fps"}`)); diff != "" {
		t.Error(diff)
	}
}

func TestOneMillisecondHoldsASampleAndItsEvents(t *testing.T) {
	p, r, now := start(t, 0)
	for _, device := range []string{"together", "apart"} {
		sample := sampleAt(device, 1, now)
		sample.Sample.Conditions = []string{"Door", topics.DiskPressure}
		records := []history.Record{
			sample,
			eventAt(device, now, topics.ConditionChanged, &topics.Condition{Type: "Door", Status: true}),
			eventAt(device, now.Add(time.Microsecond), topics.ConditionChanged, &topics.Condition{Type: "Door"}),
			eventAt(device, now, topics.ConditionChanged, &topics.Condition{Type: topics.DiskPressure}),
			eventAt(device, now, topics.BufferLoss, nil),
			eventAt(device, now.Add(time.Microsecond), topics.BufferLoss, nil),
		}
		if device == "together" {
			r.store("SSSSSS", records...)
		} else {
			for _, record := range records {
				r.store("S", record)
			}
		}

		if events, err := p.Query(`outvane_device_event_timestamp_seconds{device="` + device + `"}[1d]`); err != nil || len(events) != 4 {
			t.Errorf("%s: got the events %v, and the error %v", device, events, err)
		}
		want := []sandbox.Point{{Time: now, Value: 1}, {Time: now.Add(time.Millisecond), Value: 0}}
		if diff := cmp.Diff(want, points(t, p, `outvane_device_condition{condition="Door",device="`+device+`"}`)); diff != "" {
			t.Errorf("%s: %s", device, diff)
		}
	}
}

func TestAwkwardNamesAreStored(t *testing.T) {
	p, r, now := start(t, 0)
	record := sampleAt("pi", 1, now)
	for _, name := range []string{"cpu", "cpu", "", "\xff", "a\"}\n", strings.Repeat("温", 2000)} {
		record.Sample.Temperatures = append(record.Sample.Temperatures, topics.Temperature{Sensor: name})
	}
	r.store("S", record)
	if found, err := p.Query("outvane_device_temperature_celsius[1d]"); err != nil || len(found) != 6 {
		t.Errorf("got %v, and the error %v", found, err)
	}
}

func TestTooOldIsKeptAndTheRestStored(t *testing.T) {
	p, r, now := start(t, 2*time.Hour)
	r.store(strings.Repeat("O", 2000), backlog("pi", 2000, now.Add(-48*time.Hour))...)
	r.atMost(40)

	mixed := append(backlog("pi", 333, now.Add(-3*time.Hour)), backlog("pi", 1667, now.Add(-90*time.Minute))...)
	results := r.store(strings.Repeat("O", 333)+strings.Repeat("S", 1667), mixed...)
	r.atMost(30)
	if !strings.Contains(results[0].Reason, "out_of_order_time_window") {
		t.Errorf("the reason is %q", results[0].Reason)
	}
	if n := len(points(t, p, `outvane_device_sample_sequence{device="pi"}`)); n != 1667 {
		t.Errorf("Prometheus has %d samples", n)
	}
	if n := strings.Count(r.logged.String(), "\n"); n != 1 {
		t.Errorf("want one line in the log, got:\n%s", &r.logged)
	}
}

func TestAReceiverThatLivesInTheFutureLosesNothing(t *testing.T) {
	_, r, now := start(t, 2*time.Hour)
	stranger := newRequest()
	stranger.add(series.Point{Metric: &series.Metric{Name: "wrong_clock"}, Time: now.Add(48 * time.Hour)})
	if a := r.post(t.Context(), stranger.encode()); a.outcome != accepted {
		// Later versions defend themselves, and so still take the present.
		r.store("S", sampleAt("pi", 1, now))
		return
	}
	r.store("K", sampleAt("pi", 1, now))
}

func TestWithoutTheWindowLateRecordsAreKept(t *testing.T) {
	_, r, now := start(t, -1)
	r.store("S", sampleAt("pi", 5000, now.Add(-time.Second)))
	for _, age := range []time.Duration{20 * time.Minute, 20 * time.Hour} { // Prometheus words the two differently
		late := backlog("pi", 500, now.Add(-age))
		results := r.store(strings.Repeat("O", 500)+"SS", append(late, sampleAt("pi", 5001, now), sampleAt("other", 1, now))...)
		r.atMost(25)
		if !strings.Contains(results[0].Reason, "set its out_of_order_time_window") {
			t.Errorf("the reason is %q", results[0].Reason)
		}
	}
}

func TestBadRecordsBlockNoOthers(t *testing.T) {
	p, r, now := start(t, 2*time.Hour)
	var live []history.Record
	for i := range 300 {
		live = append(live, sampleAt(fmt.Sprint("d", i), 1, now))
	}
	live[7] = sampleAt("first", 2, now) // contradicts what is stored
	live[100].Sample.Time = time.Unix(0, 0)
	live[200].Sample.Time = now.Add(24 * time.Hour)
	live[299] = sampleAt("d0", 2, now) // contradicts its neighbour
	want := []byte(strings.Repeat("S", 300))
	want[7], want[100], want[200], want[299] = 'R', 'O', 'D', 'R'

	r.store(string(want), live...)
	r.atMost(40)
	if found, err := p.Query(`outvane_device_sample_sequence{device=~"d.*"}[1d]`); err != nil || len(found) != 296 {
		t.Errorf("Prometheus has %d devices, and the error %v", len(found), err)
	}
}

func TestConcurrentBacklogsOfOneDevice(t *testing.T) {
	p, r, now := start(t, 0)
	records := backlog("pi", 400, now.Add(-10*time.Minute))
	var all sync.WaitGroup
	for batch := range slices.Chunk(records, 20) {
		all.Go(func() {
			if got := fates(r.Store(t.Context(), batch)); got != strings.Repeat("S", 20) {
				t.Errorf("got the fates %s", got)
			}
		})
	}
	all.Wait()
	if n := len(points(t, p, `outvane_device_sample_sequence{device="pi"}`)); n != len(records) {
		t.Errorf("Prometheus has %d samples", n)
	}
}

func TestRecordsWaitWhilePrometheusIsDown(t *testing.T) {
	p, r, now := start(t, 0)
	records := backlog("pi", 100, now.Add(-5*time.Hour))
	r.store("S", sampleAt("pi", 101, now))
	r.store(strings.Repeat("S", 98), records[:98]...)
	p.Kill()
	for range 3 {
		r.store("KK", records[98:]...)
		r.atMost(1)
	}
	p.Restart()
	r.store("SS", records[98:]...)

	if n := len(points(t, p, `outvane_device_sample_sequence{device="pi"}`)); n != 101 {
		t.Errorf("Prometheus has %d samples", n)
	}
	lines := slices.Collect(strings.Lines(r.logged.String()))
	if len(lines) != 2 || !strings.Contains(lines[0], "cannot reach") || !strings.Contains(lines[1], "again") {
		t.Errorf("want the outage and the recovery once each, got:\n%s", &r.logged)
	}
}

func TestAWrongPathLosesNothing(t *testing.T) {
	p, _, now := start(t, 0)
	for _, path := range []string{"", "/graph", "/api/v1/query", "/api/v1/read", "/api/v1/write/", "/-/ready"} {
		t.Run(path, func(t *testing.T) {
			r := newRig(t, Config{URL: p.URL + path})
			r.store("KK", backlog("pi", 2, now.Add(-time.Minute))...)
			r.atMost(2)
		})
	}
}
