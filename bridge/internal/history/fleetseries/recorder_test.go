package fleetseries

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/groups"
	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// rig plays the fleet and the store. Its clock starts on the minute.
type rig struct {
	t     *testing.T
	start time.Time
	stop  func()

	mu      sync.Mutex
	judged  []fleet.CurrentLiveness
	totals  []groups.Total
	gone    []string
	failure error
	points  []series.Point
}

func run(t *testing.T, edit func(*Recorder), test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, start: time.Now()}
		recorder := New(Options{
			Fleet: "f", Writer: r, Log: zerolog.Nop(), Remembered: func(string) *topics.State { return nil },
			Judged: func(all []fleet.CurrentLiveness) []fleet.CurrentLiveness {
				r.do(func() { all = append(all, r.judged...) })
				return all
			},
			Groups: func() (all []groups.Total) { r.do(func() { all = r.totals }); return all },
			Gone:   func(name string) { r.do(func() { r.gone = append(r.gone, name) }) },
		})
		if edit != nil {
			edit(recorder)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { recorder.Run(ctx) })
		r.stop = func() { cancel(); running.Wait() }
		defer r.stop()
		time.Sleep(fleet.TickPeriod / 2)
		test(r)
	})
}

func (r *rig) do(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) Write(_ context.Context, points []series.Point) (err error) {
	r.do(func() {
		if err = r.failure; err == nil {
			r.points = append(r.points, points...)
		}
	})
	return err
}

func (r *rig) is(span time.Duration, judged ...fleet.CurrentLiveness) {
	r.do(func() { r.judged = judged })
	time.Sleep(span)
}

func pi(liveness fleet.Liveness) fleet.CurrentLiveness {
	return fleet.CurrentLiveness{Name: "pi", Liveness: liveness}
}

// has checks the points of one metric, each as its other labels' values, its value and its second.
func (r *rig) has(name, want string) {
	r.t.Helper()
	synctest.Wait()
	var got []string
	for _, p := range r.points {
		if p.Name != name {
			continue
		}
		text := ""
		for _, l := range p.Labels {
			if l.Name != "fleet" && l.Name != "device" {
				text += l.Value + ":"
			}
		}
		value := fmt.Sprint(p.Value)
		if series.IsStale(p.Value) {
			value = "stale"
		}
		got = append(got, fmt.Sprintf("%s%s@%g", text, value, p.Time.Sub(r.start).Seconds()))
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("%s is\n%s\nwant\n%s", name, strings.Join(got, " "), want)
	}
}

func TestUpIsWrittenAtEachChangeAndEachMinute(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.is(10*time.Second, pi(fleet.Pending))
		r.is(60*time.Second, pi(fleet.Online))
		r.is(60*time.Second, pi(fleet.Lost))
		r.is(10*time.Second, pi(fleet.Stopped))
		r.is(120*time.Second, pi(fleet.Pending))
		r.is(10*time.Second, pi(fleet.Online))
		r.stop()
		r.has(availability.UpMetric, "stale@0.5 1@10.5 1@60 0@70.5 0@120 0@130.5 stale@140.5 1@260.5 stale@270.001")
		r.has(availability.DownMetric, "LinkLost:1@70.5 LinkLost:1@120 AgentStopped:1@130.5 LinkLost:stale@130.5 AgentStopped:stale@140.5")
		r.has(availability.ChangeMetric, "0@0.5 1@10.5 3@70.5 2@130.5 0@140.5 1@260.5 0@270.001")
	})
}

func TestWhatAKilledBridgeLeftStandingIsEnded(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.is(time.Second, fleet.CurrentLiveness{Name: "pi", Liveness: fleet.Online, Earlier: fleet.Lost})
		r.has(availability.DownMetric, "LinkLost:stale@0.5")
	})
}

func TestInfoFollowsTheLabelsAndEndsWithTheDevice(t *testing.T) {
	run(t, nil, func(r *rig) {
		at := func(site string, liveness fleet.Liveness) fleet.CurrentLiveness {
			packages := []topics.PackageInfo{{Name: "openssl", Version: "3"}, {Name: "absent"}}
			return fleet.CurrentLiveness{Name: "pi", Liveness: liveness, State: &topics.State{Labels: map[string]string{"site": site}, Inventory: topics.Inventory{Packages: packages}}}
		}
		r.is(10*time.Second, at("oslo", fleet.Online))
		r.is(10*time.Second, at("oslo", fleet.Online))
		r.is(50*time.Second, at("rome", fleet.Lost))
		r.is(time.Minute)
		r.has(availability.InfoMetric, "oslo:1@0.5 rome:1@20.5 oslo:stale@20.5 rome:1@60 rome:stale@70.5")
		r.has(packageMetric.Name, "openssl:3:1@0.5 openssl:3:1@60 openssl:3:stale@70.5")
		r.has(availability.UpMetric, "1@0.5 0@20.5 0@60 stale@70.5")
		if !slices.Equal(r.gone, []string{"pi"}) {
			r.t.Errorf("gone are %q", r.gone)
		}
	})
}

func TestGroupsAreWrittenUntilTheyAreDeleted(t *testing.T) {
	run(t, nil, func(r *rig) {
		for _, ready := range []int{2, 2, 1} {
			r.do(func() { r.totals = []groups.Total{{Name: "shops", Devices: map[string]int{"ready": ready}}} })
			time.Sleep(25 * time.Second)
		}
		r.do(func() { r.totals = nil })
		time.Sleep(10 * time.Second)
		r.has(groupDevicesMetric.Name, "shops:ready:2@0.5 shops:ready:1@50.5 shops:ready:1@60 shops:ready:stale@80")
	})
}

func TestPointsWaitForTheStoreAndAreThenRestated(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.do(func() { r.failure = errors.New("away") })
		r.is(70*time.Second, pi(fleet.Online))
		r.is(10*time.Second, pi(fleet.Lost))
		r.do(func() { r.failure = nil })
		time.Sleep(3 * time.Minute)
		r.has(availability.UpMetric, "1@0.5 1@60 0@70.5 0@120 0@180 0@240")
		r.has(availability.ChangeMetric, "1@0.5 1@60 3@70.5 3@120")
	})
}

func TestNoRecordingVouchesForADroppedChange(t *testing.T) {
	run(t, func(recorder *Recorder) { recorder.queue.maxPoints = 20 }, func(r *rig) {
		r.is(time.Second, pi(fleet.Online))
		r.do(func() { r.failure = errors.New("away") })
		for range 10 {
			r.is(time.Second, pi(fleet.Lost))
			r.is(time.Second, pi(fleet.Online))
		}
		r.do(func() { r.failure = nil })
		time.Sleep(time.Minute)
		r.stop()

		changed, last := map[time.Duration]bool{}, map[float64]time.Duration{}
		for _, p := range r.points {
			switch p.Name {
			case availability.ChangeMetric:
				changed[p.Time.Sub(r.start)] = true
			case availability.RecordingMetric:
				last[p.Value] = p.Time.Sub(r.start)
			}
		}
		for since, until := range last {
			for at := time.Unix(int64(since), 0).Sub(r.start) + 1500*time.Millisecond; at <= min(until, 20*time.Second); at += time.Second {
				if !changed[at] {
					r.t.Errorf("a recording up to %v lacks the change at %v", until, at)
				}
			}
		}
		if len(last) < 2 {
			r.t.Error("nothing was dropped")
		}
	})
}

func TestAFrozenBridgeJudgedNothingMeanwhile(t *testing.T) {
	r := &rig{t: t, start: time.Unix(1_900_000_020, 0)}
	recorder := New(Options{Fleet: "f", Remembered: func(string) *topics.State { return nil }, Judged: func(all []fleet.CurrentLiveness) []fleet.CurrentLiveness { return append(all, pi(fleet.Online)) }})
	recorder.poll(r.start)
	recorder.poll(r.start.Add(30 * time.Second))
	points, _ := recorder.queue.take()
	synctest.Test(t, func(t *testing.T) {
		r.t, r.points = t, points
		r.has(availability.UpMetric, "1@0 stale@0.001 1@30")
		r.has(availability.RecordingMetric, "1.90000002e+09@0 1.90000002e+09@0.001 1.90000005e+09@30")
	})
}

func TestLabelNames(t *testing.T) {
	if availability.DeviceLabelPrefix != v1alpha1.DeviceLabelPrefix {
		t.Error("the prefixes differ")
	}
	info := func(labels map[string]string) (pairs []string) {
		object := &v1alpha1.EdgeDevice{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Status: v1alpha1.EdgeDeviceStatus{Board: "Pi\n5"}}
		for _, l := range newDevice("f", "pi").infoPoints(infoSource{object: object})[0].Labels {
			pairs = append(pairs, l.Name+"="+l.Value)
		}
		return pairs
	}
	got := info(map[string]string{
		v1alpha1.FleetLabel: "f", "site": "operator", "device.outvane.dev/site": "device", "device.outvane.dev/rack": "7",
		"device.outvane.dev/outvane.dev_maintenance": "true", "a.b": "1", "a-b": "2", "topology.kubernetes.io/zone": "z", "empty": "",
	})
	want := []string{
		"device=pi", "fleet=f", "label_a_b=2", "label_a_b_conflict2=1", "label_device_outvane_dev_outvane_dev_maintenance=true",
		"label_device_outvane_dev_site=device", "label_rack=7", "label_site=operator", "label_topology_kubernetes_io_zone=z",
	}
	if !slices.Equal(got[1:], want) || !strings.HasPrefix(got[0], "board=Pi\uFFFD5~") {
		t.Errorf("got %q, want the board and %q", got, want)
	}

	many := map[string]string{v1alpha1.MaintenanceLabel: "true"}
	for i := range 40 {
		many[fmt.Sprint("k", i)] = "v"
	}
	if got := info(many); len(got) != 29 || !slices.Contains(got, "labels_omitted=16") || !slices.Contains(got, "label_outvane_dev_maintenance=true") {
		t.Errorf("41 labels and a board gave %q", got)
	}
}
