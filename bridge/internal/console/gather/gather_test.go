package gather

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/bridge/internal/controllers/objects"
	"github.com/outvane/outvane/bridge/internal/history/builtin"
	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/query"
	"github.com/outvane/outvane/topics"
)

func TestAChartHasAGapWhereverSamplesAreMissing(t *testing.T) {
	end := time.Unix(1773144000, 0)
	store, err := builtin.Open(builtin.Options{Dir: t.TempDir(), Fleet: "f", Now: func() time.Time { return end }})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	sandbox.Eventually(t, "the store is open", store.Err)
	const oddName = `a"} or {b="%d\`
	var points []series.Point
	// A sample each minute for half an hour, a little early or late, with none from the tenth minute to the fourteenth.
	for minute := range 30 {
		at := end.Add(time.Duration(minute-30)*time.Minute + time.Duration(20+minute%3*10)*time.Second)
		add := func(name string, value float64, more ...series.Label) {
			labels := append([]series.Label{{Name: "device", Value: "a"}, {Name: "fleet", Value: "f"}}, more...)
			points = append(points, series.Point{Metric: &series.Metric{Name: name}, Labels: labels, Value: value, Time: at})
		}
		if minute < 10 || minute >= 14 {
			add(devicePrefix+"cpu_usage_ratio", 0.25)
			add(devicePrefix+"report_metric", 7, series.Label{Name: "metric", Value: oddName}, series.Label{Name: "object", Value: "job.batch/n/j"})
			add("outvane_device_offline", 1, series.Label{Name: "job", Value: "outvane-bridge"})
			add("sent_bytes_total", float64(at.Unix()), series.Label{Name: "job", Value: "cam"})
		}
	}
	if err := store.Write(t.Context(), points); err != nil {
		t.Fatal(err)
	}
	r := availability.Request{Fleet: "f", Devices: []string{"a"}, Period: availability.Period{Start: end.Add(-30 * time.Minute), End: end}}
	charts, _, err := readCharts(t.Context(), storeQuerier{store}, r, time.Minute)
	var got []string
	for _, c := range charts {
		got = append(got, fmt.Sprintf("%s|%s|%s|%.0f", c.Program, c.Title, c.Unit, c.Lines[0].Values[2:9]))
	}
	want := []string{"|CPU|percent|[25 25 25 NaN NaN 25 25]", "job/n/j|" + oddName + "||[7 7 7 NaN NaN 7 7]", "cam|sent_bytes_total|bytesPerSecond|[1 1 1 NaN NaN NaN 1]"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestStepsHoldAHeartbeatAndCoverTheRange(t *testing.T) {
	end := time.UnixMilli(1773144123456)
	for length := time.Minute; length <= 400*24*time.Hour; length += length / 7 {
		for _, heartbeat := range []time.Duration{0, time.Second, 10 * time.Second, time.Hour} {
			s := stepsFor(availability.Period{Start: end.Add(-length), End: end}, heartbeat)
			if s.count > view.MaxPoints || s.step < heartbeat*3/2 || s.start.After(end.Add(-length)) || s.start.Add(time.Duration(s.count)*s.step).Before(end) {
				t.Fatalf("%v with a heartbeat of %v has %+v", length, heartbeat, s)
			}
		}
	}
}

func TestADeviceIsReadyOnlyOnCurrentEvidence(t *testing.T) {
	ready := topics.Condition{Type: topics.Ready, Status: true}
	of := func(liveness, judged fleet.Liveness, conditions ...topics.Condition) facts {
		state := &topics.State{Conditions: conditions}
		sample := &topics.Sample{Readings: topics.Readings{CPU: &topics.CPU{UsagePercent: 5}}}
		return facts{Device: fleet.Device{Liveness: liveness, State: state, Sample: sample, LastSeen: time.Now()}, judged: judged, state: state, object: noObject}
	}
	for i, c := range []struct {
		facts
		want view.DeviceState
	}{
		{of(fleet.Online, fleet.Online, ready), view.Ready},
		{of(fleet.Online, fleet.Online), view.StateUnknown},
		{of(fleet.Online, fleet.Online, ready, topics.Condition{Type: "Hot", Unknown: true}), view.Degraded},
		{of(fleet.Online, fleet.Online, topics.Condition{Type: topics.Ready}), view.NotReady},
		{of(fleet.Online, fleet.Pending, ready), view.StateUnknown},
		{of(fleet.Lost, fleet.Pending, ready), view.StateUnknown},
		{of(fleet.Lost, fleet.Lost, ready), view.Offline},
	} {
		d := newDevice(c.facts)
		looksCurrent := d.CPUPercent != nil || d.Backlog != nil || slices.ContainsFunc(conditions(c.facts, d.online), func(c view.Condition) bool { return c.Health == view.Good })
		if d.State != c.want || (d.Reason == "") != (c.want == view.Ready) || looksCurrent != (c.judged == fleet.Online) {
			t.Errorf("case %d is %+v, want %s", i, d, c.want)
		}
	}
}

func TestOldEvidenceKeepsAnObjectsFaultAndNotItsHealth(t *testing.T) {
	for condition, want := range map[string][2]view.Health{"Ready": {view.Good, view.Unknown}, "Stalled": {view.Bad, view.Bad}} {
		for i, fresh := range []bool{true, false} {
			o := object{Summary: objects.Summary{Goal: "Ready", Current: true, Conditions: []metav1.Condition{{Type: condition, Status: "True", Reason: v1alpha1.ReasonRolloutComplete}}}}
			if o.setHealth(fresh); o.row.Health != want[i] {
				t.Errorf("%s, fresh %v: got %+v", condition, fresh, o.row)
			}
		}
	}
}

func TestManyDevicesWithOneCauseAreOneItem(t *testing.T) {
	var all []*device
	for i := range 1000 {
		all = append(all, &device{DeviceRow: view.DeviceRow{State: view.Offline, Labels: map[string]string{"site": "oslo"}}, cause: "Lost", maintenance: i == 0})
	}
	if got := deviceAttention(all, true); len(got) != 1 || got[0].Subject != "999 devices at oslo" || got[0].Path != "/?label=site%3Doslo&state=offline" {
		t.Errorf("got %+v", got)
	}
}

func TestSettingsShowNoValueThatCouldBeASecret(t *testing.T) {
	got, _ := settings(&topics.State{Settings: &topics.Settings{Sources: []topics.SettingSource{
		{From: topics.FromFile, Values: map[string]string{"a": "1m30s", "b": "hunter2", "d": "83921746", "e": "10.0.0.1", "f": "64 MiB"}},
		{From: topics.FromEdgeConfig, Name: "shops", Values: map[string]string{"c": "5s"}},
	}}})
	if text := fmt.Sprint(got); text != "[{a 1m30s file} {b  file} {c  EdgeConfig shops} {d  file} {e  file} {f 64 MiB file}]" {
		t.Error(text)
	}
}

func TestNoAlertsIsHealthOnlyWithTheWatchdog(t *testing.T) {
	alert := func(name, fleet string) query.Alert {
		return query.Alert{Labels: map[string]string{"alertname": name, "fleet": fleet}}
	}
	found := []query.Alert{alert("OutvaneA", "f"), alert("OutvaneB", "other"), alert("OutvaneC", ""), alert("KubeD", "")}
	if got := listAlerts(found, "f", "no rules"); got.missing == "" || len(got.alerts) != 2 {
		t.Errorf("got %+v", got)
	}
	if got := listAlerts([]query.Alert{alert(watchdog, "")}, "f", "no rules"); got.missing != "" || len(got.alerts) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestReadersShareOneReadAndGetNoOldResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache[int32](t.Context(), 1)
		var reads atomic.Int32
		read := func(context.Context) (int32, error) {
			time.Sleep(time.Second)
			return reads.Add(1), nil
		}
		expect := func(want int32) {
			if got, err := c.get(t.Context(), "a", read); got != want || err != nil {
				t.Errorf("got %d and %v, want %d", got, err, want)
			}
		}
		var readers sync.WaitGroup
		for range 10 {
			readers.Go(func() { expect(1) })
		}
		synctest.Wait()
		if _, err := c.get(t.Context(), "b", read); !errors.Is(err, errBusy) {
			t.Errorf("a full cache gave %v", err)
		}
		readers.Wait()
		time.Sleep(costFactor * time.Second)
		expect(1) // while the second is read
		time.Sleep(time.Hour)
		expect(3)
	})
}

func TestAReadThatPanicsIsAnError(t *testing.T) {
	if _, err := newCache[int](t.Context(), 1).get(t.Context(), "", func(context.Context) (int, error) { panic("odd data") }); err == nil {
		t.Error("it gave no error")
	}
}

func TestADeviceHidesOnlyTheAlertsThatAreNoWorseThanItsState(t *testing.T) {
	now := &snapshot{devices: []*device{
		{DeviceRow: view.DeviceRow{Name: "a", State: view.Degraded}},
		{DeviceRow: view.DeviceRow{Name: "b", State: view.Offline}, maintenance: true},
	}}
	got := alertAttention(alertList{alerts: []view.Alert{
		{Name: "Worse", Device: "a", Health: view.Bad}, {Name: "Same", Device: "a", Health: view.Warning}, {Name: "Unlisted", Device: "b", Health: view.Warning},
	}}, now)
	if len(got) != 2 || got[0].Subject != "Worse" || got[1].Subject != "Unlisted" {
		t.Errorf("got %+v", got)
	}
}

func TestSinceIsWhenTheStateBegan(t *testing.T) {
	start := time.Unix(1773144000, 0)
	state := &topics.State{Conditions: []topics.Condition{{Type: topics.Ready, Status: true}, {Type: "Old", Status: true}, {Type: "New", Status: true}}}
	object := &v1alpha1.EdgeDevice{}
	for i, c := range state.Conditions {
		changed := metav1.NewTime(start.Add(time.Duration(i) * time.Hour))
		object.Status.Conditions = append(object.Status.Conditions, metav1.Condition{Type: c.Type, Status: "True", LastTransitionTime: changed})
	}
	d := newDevice(facts{Device: fleet.Device{Liveness: fleet.Online, State: state}, judged: fleet.Online, state: state, object: object})
	if !d.Since.Equal(start.Add(time.Hour)) {
		t.Errorf("it is %s since %v", d.State, d.Since)
	}
	undated := *d
	undated.Since = time.Time{}
	if got := deviceAttention([]*device{d, &undated, d}, true); !got[0].Since.IsZero() {
		t.Errorf("a group with a device of no known time has %v", got[0].Since)
	}
}

func TestAReadingPastItsRangeIsAbsent(t *testing.T) {
	if got := reading(float32(math.Inf(1))); got != nil {
		t.Errorf("got %v", *got)
	}
}

func TestABridgeThatOftenLostItsBrokerLeavesFewUnknownPeriods(t *testing.T) {
	at := func(minute int) time.Time { return time.Unix(int64(60*minute), 0) }
	var spans []availability.Span
	for minute := 0; minute < 10_000; minute += 2 {
		spans = append(spans, availability.Span{Period: availability.Period{Start: at(minute), End: at(minute + 1)}})
	}
	spans = append(spans, availability.Span{Period: availability.Period{Start: at(10_000), End: at(19_000)}})
	got := unjudged(availability.Period{Start: at(0), End: at(20_000)}, spans)
	if want := []view.Period{{From: at(1), To: at(10_000)}, {From: at(19_000), To: at(20_000)}}; !slices.Equal(got, want) {
		t.Errorf("got %d periods, want %v", len(got), want)
	}
}

func TestAnObjectOfAnUnreadKindIsNotCalledMissing(t *testing.T) {
	s := New(t.Context(), Options{Term: func() (Term, bool) { return Term{}, false }, Caveats: func() []string { return nil }})
	sandbox.Eventually(t, "the source says that the kind is unread", func() error {
		s.snapshot().unreadKinds = []string{"Job"}
		if _, err := s.Object(t.Context(), view.ObjectRef{Kind: "job", Name: "a"}, view.ObjectFilter{}); !errors.Is(err, errUnread) {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
}
