package devices

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/metrics"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

const writeTime = 200 * time.Millisecond

// slowCluster runs a controller between a broker, and an API server that takes writeTime over each write.
type slowCluster struct {
	t     *testing.T
	fleet *fleet.Fleet
	// lag is how long the broker holds the bridge's probes.
	lag     atomic.Int64
	changes *watch.FakeWatcher

	mu      sync.Mutex
	objects map[string]*v1alpha1.EdgeDevice
	version int
}

func withSlowCluster(t *testing.T, test func(*slowCluster)) {
	synctest.Test(t, func(t *testing.T) {
		s := &slowCluster{t: t, changes: watch.NewFakeWithOptions(watch.FakeOptions{ChannelSize: 1000}), objects: map[string]*v1alpha1.EdgeDevice{}}
		counts := metrics.New(nil, zerolog.Nop())
		client, err := kube.NewClient(&rest.Config{Transport: s}, kube.Options{Fleet: "f", RefreshesPerSecond: 10, Metrics: counts, Log: zerolog.Nop()})
		if err != nil {
			t.Fatal(err)
		}
		recorder := history.NewRecorder(history.Options{Fleet: "f", Metrics: counts.Metrics, Now: time.Now})
		s.fleet = fleet.New(fleet.Options{Name: "f", Limits: fleet.DefaultLimits(), History: recorder, Metrics: counts.Metrics, Now: time.Now})
		cache := newCache(client, watched{s.changes})
		controller := New(client, s.fleet, cache, kube.NewEvents(client))

		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		cacheCtx, stopCache := context.WithCancel(context.Background())
		running.Go(func() { cache.Run(cacheCtx) })
		cache.WaitSynced(ctx)
		running.Go(func() {
			controller.Run(ctx)
			stopCache() // it takes the last writes' changes
		})
		s.fleet.Connected(s)
		running.Go(func() {
			for tick := time.Tick(fleet.TickPeriod); ctx.Err() == nil; <-tick {
				s.fleet.Tick()
			}
		})
		test(s)
	})
}

func (s *slowCluster) Publish(m mqtt.Message) bool {
	if m.Topic == topics.Probe("f") {
		time.AfterFunc(time.Duration(s.lag.Load()), func() { s.fleet.Received(m) })
	}
	return true
}

func (s *slowCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	object, reply := &v1alpha1.EdgeDevice{}, httptest.NewRecorder()
	if err := json.NewDecoder(request.Body).Decode(object); err != nil {
		return nil, err
	}
	time.Sleep(writeTime)
	s.mu.Lock()
	defer s.mu.Unlock()
	if cmp.Or(s.objects[object.Name], &v1alpha1.EdgeDevice{}).ResourceVersion != object.ResourceVersion {
		reply.WriteHeader(http.StatusConflict)
		return reply.Result(), nil
	}
	s.version++
	object.ResourceVersion, s.objects[object.Name] = strconv.Itoa(s.version), object
	s.changes.Modify(object.DeepCopy())
	reply.Header().Set("Content-Type", "application/json")
	err := json.NewEncoder(reply).Encode(object)
	return reply.Result(), err
}

func (s *slowCluster) speak(name string, pressed bool) {
	payload, err := topics.Encode(topics.State{HeartbeatSeconds: 600, Conditions: []topics.Condition{isReady, {Type: topics.DiskPressure, Status: pressed, Reason: "Test"}}})
	if err != nil {
		s.t.Fatal(err)
	}
	s.fleet.Received(mqtt.Message{Topic: topics.Topic{Fleet: "f", Device: name, Kind: topics.KindState}.String(), Payload: payload})
}

func (s *slowCluster) connect(prefix string, devices int, pressed bool) {
	for i := range devices {
		s.speak(fmt.Sprint(prefix, i), pressed)
	}
}

// written returns the problems of each device that has a status.
func (s *slowCluster) written() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	problems := map[string]string{}
	for name, object := range s.objects {
		if len(object.Status.Conditions) > 0 {
			problems[name] = object.Status.Problems
		}
	}
	return problems
}

// expectFault gives a device a fault, which must reach its status in the time that so many writes take.
func (s *slowCluster) expectFault(name string, writes int) {
	s.t.Helper()
	s.speak(name, true)
	time.Sleep(time.Duration(writes) * writeTime)
	if synctest.Wait(); s.written()[name] != topics.DiskPressure {
		s.t.Errorf("the fault of %s has not reached its status", name)
	}
}

func TestAFaultWaitsBehindNoFirstWrite(t *testing.T) {
	withSlowCluster(t, func(s *slowCluster) {
		const devices = 200
		s.connect("old-", 2, false)
		time.Sleep(time.Second)
		s.connect("healthy-", devices, false)
		time.Sleep(time.Second)
		s.expectFault("old-0", 1)
		s.expectFault("healthy-199", 2) // one more write makes its EdgeDevice

		s.connect("faulty-", 40, true)
		time.Sleep(time.Second)
		s.expectFault("old-1", 1)

		time.Sleep(40 * time.Second)
		if got := len(s.written()); got != 2+devices+40 {
			s.t.Errorf("in the end %d devices are written", got)
		}
	})
}

func TestAFaultWaitsBehindNoDeviceThatReturnsAfterAnOutage(t *testing.T) {
	withSlowCluster(t, func(s *slowCluster) {
		const devices = 100
		countOnline := func() (online int) {
			s.mu.Lock()
			defer s.mu.Unlock()
			for _, object := range s.objects {
				if Liveness(&object.Status) == fleet.Online {
					online++
				}
			}
			return online
		}
		s.connect("d-", devices, false)
		time.Sleep(15 * time.Second)
		s.fleet.Disconnected(io.EOF)
		if time.Sleep(fleet.CutOffAfter + 15*time.Second); len(s.written()) != devices || countOnline() > 0 {
			s.t.Fatalf("in the outage, %d of %d statuses say online", countOnline(), len(s.written()))
		}
		s.fleet.Connected(s)
		time.Sleep(10 * time.Second)
		s.connect("d-", devices, false)
		time.Sleep(time.Second)
		s.expectFault("d-99", 1)
		if time.Sleep(15 * time.Second); countOnline() != devices {
			s.t.Errorf("in the end %d statuses say online", countOnline())
		}
	})
}

func TestFirstWritesYieldButNeverStop(t *testing.T) {
	const period = 7 * time.Second
	free, yielding := 4*int(period/(2*writeTime)), 4*int(period/(2*writeTime+maxYield))
	for name, c := range map[string]struct {
		lag          time.Duration
		faults, want int
	}{
		"to nothing":         {0, 0, free},
		"to waiting samples": {2 * maxLag, 0, yielding},
		"to faults":          {0, 60, yielding},
	} {
		withSlowCluster(t, func(s *slowCluster) {
			s.lag.Store(int64(c.lag))
			s.connect("faulty-", c.faults, true)
			time.Sleep(2*time.Second + time.Millisecond) // so that no worker looks at the instant between two faults
			s.connect("healthy-", 100, false)
			time.Sleep(period)
			synctest.Wait()
			got := 0
			for _, problems := range s.written() {
				if problems == "" {
					got++
				}
			}
			if got != c.want {
				s.t.Errorf("yielding %s: %d new devices are written in %v, want %d", name, got, period, c.want)
			}
		})
	}
}
