package builtin

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

const day = 24 * 60 // minutes

func TestABacklogLandsOnceAtItsOwnTime(t *testing.T) {
	r := open(t, Options{})
	r.store(sample("a", 1))
	backlog := samples("a", 29*day, 3*day, 200, 20, 2)
	for _, step := range []func(){func() {}, r.maintain, func() { r = r.reopen(nil) }, func() { r = r.killed(nil) }} {
		r.store(backlog...)
		r.store(sample("a", 1))
		step()
		r.expect("a", 29*day, 3*day, 200, 20, 2, 1)
	}
	// A query would hide a second copy.
	var points uint64
	for _, block := range r.db.Blocks() {
		points += block.Meta().Stats.NumSamples
	}
	each := 0
	for range series.Points("f", backlog[0]) {
		each++
	}
	if points != uint64(each*len(backlog)) {
		t.Errorf("the blocks have %d points for %d samples of %d", points, len(backlog), each)
	}
	r.expectLog("damaged", 0)
}

func TestTheFirstValueForATimeStays(t *testing.T) {
	r := open(t, Options{})
	other := func(minutes int) history.Record {
		record := sample("a", minutes)
		record.Sample.Seq, record.Sample.Conditions = 999, []string{"OnlyInTheOther"}
		return record
	}
	r.store(samples("a", 10, 1, 5, 500)...)
	for _, step := range []func(){func() {}, r.maintain, func() { r = r.reopen(nil) }} {
		step()
		for _, minutes := range []int{10, 1, 5, 500} {
			if got := r.try(other(minutes)); got.Outcome != history.Rejected {
				t.Errorf("another sample for %d minutes ago: %+v", minutes, got)
			}
		}
	}
	if got := r.Store.Store(t.Context(), []history.Record{sample("a", 0), other(0)}); got[0].Outcome != history.Stored || got[1].Outcome != history.Rejected {
		t.Errorf("two samples for one time in one call: %+v", got)
	}
	r.expect("a", 500, 10, 5, 1, 0)
	if got, _ := r.values(`{condition="OnlyInTheOther"}`); len(got) > 0 {
		t.Error("a part of a rejected sample was stored")
	}
}

func TestASampleThatComesAgainWithMoreGainsIt(t *testing.T) {
	r := open(t, Options{})
	r.store(samples("a", 2, 1)...)
	whole := sample("a", 2)
	whole.Sample.ResourcesUsed = map[string]float64{"camera": math.NaN()}
	r.store(whole)
	r.store(whole)
	if got, err := r.values("outvane_device_resource_used"); len(got) != 1 || !math.IsNaN(got[0]) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestARecordPastTheRetentionStaysOnItsDevice(t *testing.T) {
	r := open(t, Options{Retention: 48 * time.Hour})
	got := r.Store.Store(t.Context(), samples("a", 2*day+1, 2*day-1))
	if got[0].Outcome != history.Retry || got[0].Refused != topics.RefusedOld || !strings.Contains(got[0].Reason, "2d that the bridge keeps: raise its --retention") {
		t.Errorf("got %+v", got[0])
	}
	r.expect("a", 2*day-1)
}

func TestAPointFromTheFutureShutsNoneOut(t *testing.T) {
	r := open(t, Options{})
	r.store(samples("a", 300, 1)...)
	check(t, r.Write(t.Context(), []series.Point{{Metric: &series.Metric{Name: "own"}, Time: noon.AddDate(0, 6, 0)}}))
	r.maintain()
	r.store(sample("a", 0))
	r.maintain()
	r.expect("a", 300, 1, 0)
}

func withSeries(record history.Record, prefix string, count int) history.Record {
	record.Sample.ResourcesUsed = map[string]float64{}
	for i := range count {
		record.Sample.ResourcesUsed[fmt.Sprint(prefix, i)] = 1
	}
	return record
}

func TestADevicesSeriesCostOnlyItself(t *testing.T) {
	r := open(t, Options{MaxDeviceSeries: 300, MaxSeries: 400})
	r.store(sample("greedy", 3))
	for _, refused := range []struct {
		record history.Record
		flag   string
	}{{withSeries(sample("greedy", 2), "x", 500), "--max-device-series"}, {withSeries(sample("second", 2), "x", 270), "--max-series"}} {
		if got := r.try(refused.record); got.Outcome != history.Retry || got.Refused != topics.RefusedRecords || !strings.Contains(got.Reason, refused.flag) {
			t.Errorf("%s: %+v", refused.record.Device, got)
		}
	}
	r.store(sample("greedy", 1), withSeries(sample("modest", 1), "x", 100))
	r.expect("greedy", 3, 2, 1)

	r = r.reopen(nil)
	if got := r.try(withSeries(sample("greedy", 0), "y", 1)); got.Outcome != history.Retry {
		t.Errorf("after a restart: %+v", got)
	}
	// Series that have ended leave the memory, and make room.
	r.store(sample("modest", -180))
	r.maintain()
	r.store(withSeries(sample("greedy", -180), "y", 200))
}

func TestBacklogsWaitWhileLatePointsFillTheirMemory(t *testing.T) {
	r := open(t, Options{})
	r.store(samples("a", 1, 100)...)
	if r.db.late.bytes.Load() == 0 {
		t.Fatal("late points are not counted")
	}
	r.db.late.bytes.Store(2 * lateBudget)
	if got := r.try(sample("a", 200)); got.Outcome != history.Retry || got.Refused != "" {
		t.Errorf("a backlog: %+v", got)
	}
	r.store(sample("a", 0))
	r.maintainer.maintain(t.Context(), r.db)
	r.store(sample("a", 200))
	r.expect("a", 200, 100, 1, 0)

	r.db.late.bytes.Store(lateBudget / 2)
	r.db.late.compacting.Store(true)
	if got := r.try(sample("a", 300)); got.Outcome != history.Retry {
		t.Errorf("a backlog during a compaction: %+v", got)
	}
	r.maintain()
	r.db.late.bytes.Store(lateBudget / 2)
	r.store(sample("a", 300))
}

func TestTheBridgesOwnPointsReplaceNone(t *testing.T) {
	r := open(t, Options{})
	at := func(minutesAgo int, value float64) series.Point {
		return series.Point{
			Metric: &series.Metric{Name: "own"}, Labels: []series.Label{{Name: "Zone", Value: "z"}},
			Value: value, Time: noon.Add(-time.Duration(minutesAgo) * time.Minute),
		}
	}
	check(t, r.Write(t.Context(), []series.Point{at(1, 1), at(5, 5), at(900, 900), at(31*day, 31)}))
	r.maintain()
	check(t, r.Write(t.Context(), []series.Point{at(1, series.Stale()), at(5, series.Stale()), at(900, -1), at(3, 3)}))
	app := r.Appender(t.Context())
	for _, minutesAgo := range []int64{5, 0} {
		_, err := app.Append(0, labels.FromStrings("Zone", "z", "__name__", "own"), noon.UnixMilli()-minutesAgo*60_000, 0)
		check(t, err)
	}
	check(t, app.Commit())
	if got, err := r.killed(nil).values(`own{Zone="z"}`); fmt.Sprint(got) != "[900 5 3 1 0]" {
		t.Errorf("got %v, %v", got, err)
	}
}
