package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/metrics"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// setup is how a test's bridge differs from the usual one.
type setup struct {
	fleet  string
	rules  []rules.Rule
	config *rest.Config
	// before runs ahead of the controller, and intercept ahead of each request, which it may answer.
	before    func(*bridge)
	intercept func(*http.Request) *http.Response
}

// bridge is a controller on a real fleet view, whose clock and devices the test plays.
type bridge struct {
	world
	fleetName  string
	fleet      *fleet.Fleet
	client     *kube.Client
	controller *Controller
	stop       func()
	start      time.Time
	passed     atomic.Int64 // since start
	seq        atomic.Uint64

	mu       sync.Mutex
	probe    mqtt.Message
	received map[string]map[topics.ObjectRef]json.RawMessage // by device
	sent     int                                             // assignment messages
	writes   []string                                        // paths
	log      strings.Builder
}

func builtin(kinds ...string) []rules.Rule {
	return slices.DeleteFunc(rules.Builtin(rules.Options{}), func(r rules.Rule) bool { return !slices.Contains(kinds, r.Kind.Kind) })
}

func (w world) start(s setup) *bridge {
	w.Helper()
	b := &bridge{world: w, start: time.Now(), fleetName: cmp.Or(s.fleet, w.name), received: map[string]map[topics.ObjectRef]json.RawMessage{}}
	if s.rules == nil {
		s.rules = builtin("EdgeService", "Service", "Job")
	}
	log := zerolog.New(b)
	counts := metrics.New(nil, log)
	config := rest.CopyConfig(cmp.Or(s.config, shared().Config))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return spy{b, s.intercept, next} })
	var err error
	b.client, err = kube.NewClient(config, kube.Options{Fleet: b.fleetName, RefreshesPerSecond: 100, Metrics: counts, Log: log})
	w.must(err)
	limits, assigning := fleet.DefaultLimits(), DefaultLimits()
	assigning.Namespaces = []string{w.name}
	limits.MessagesPerSec = 1 << 20
	b.fleet = fleet.New(fleet.Options{Name: b.fleetName, Limits: limits, History: noHistory{}, Metrics: counts.Metrics, Now: b.now})
	cache := devices.NewCache(b.client)
	events := kube.NewEvents(b.client)
	b.controller = New(Options{Client: b.client, Fleet: b.fleet, Devices: cache, Events: events, Rules: s.rules, Limits: assigning})

	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	b.stop = func() {
		cancel()
		running.Wait()
	}
	w.Cleanup(func() {
		if b.stop(); w.Failed() {
			w.Log(b.logged())
		}
	})
	running.Go(func() { cache.Run(ctx) })
	running.Go(func() { events.Run(ctx) })
	cache.WaitSynced(ctx)
	b.connect()
	if s.before != nil {
		s.before(b)
	}
	running.Go(func() { b.controller.Run(ctx) })
	return b
}

func (b *bridge) connect() {
	b.fleet.Connected(b)
	b.returnProbe()
}

func (b *bridge) now() time.Time { return b.start.Add(time.Duration(b.passed.Load())) }

func (b *bridge) returnProbe() {
	b.mu.Lock()
	probe := b.probe
	b.mu.Unlock()
	b.fleet.Received(probe)
}

// Publish keeps assignments as a device would.
func (b *bridge) Publish(m mqtt.Message) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	topic, err := topics.Parse(m.Topic)
	var a topics.Assignment
	if err != nil && m.Payload[0] == ' ' {
		go b.fleet.Received(m) // a probe of the broker's packet limit; the fleet is locked
	} else if err != nil {
		b.probe = m
	} else if topic.Kind == topics.KindAssignment && json.Unmarshal(m.Payload, &a) == nil {
		b.sent++
		if b.received[topic.Device] == nil {
			b.received[topic.Device] = map[topics.ObjectRef]json.RawMessage{}
		}
		if b.received[topic.Device][a.Object] = a.Manifest; a.Manifest == nil {
			delete(b.received[topic.Device], a.Object)
		}
	}
	return true
}

func (b *bridge) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.Write(line)
}

func (b *bridge) logged() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.String()
}

func (b *bridge) assignmentsSent() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sent
}

// wrote counts the write requests whose path has this fragment.
func (b *bridge) wrote(fragment string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(strings.Join(b.writes, "\n"), fragment)
}

// barrier returns once the controller has taken new work through several rests,
// so that a test can tell that something older did not happen.
func (b *bridge) barrier() {
	b.Helper()
	o := b.create(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, metadata: {generateName: barrier-, labels: {outvane.dev/fleet: ` + b.fleetName + `}}}`)
	o.shows("status.assigned", "0")
	o.patch(`{metadata: {annotations: {outvane.dev/devices: "nobody"}}}`)
	o.shows("status.assigned", "1")
	o.patch(`{metadata: {annotations: {outvane.dev/devices: null}}}`)
	o.shows("status.assigned", "0")
}

type spy struct {
	b         *bridge
	intercept func(*http.Request) *http.Response
	next      http.RoundTripper
}

func (s spy) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		s.b.mu.Lock()
		s.b.writes = append(s.b.writes, r.URL.Path)
		s.b.mu.Unlock()
	}
	if s.intercept != nil {
		if response := s.intercept(r); response != nil {
			return response, nil
		}
	}
	return s.next.RoundTrip(r)
}

func answer(code int) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(http.StatusText(code)))}
}

type noHistory struct{}

func (noHistory) Attach(mqtt.Publisher)                         {}
func (noHistory) Live(history.Record)                           {}
func (noHistory) Backlog(string, []byte, ...topics.Report) bool { return true }
func (noHistory) Busy(string)                                   {}

// device speaks to one bridge.
type device struct {
	*bridge
	name    string
	reports map[string]topics.Digest
}

// device brings a device online with no reports.
func (b *bridge) device(name string) device {
	d := b.silentDevice(name)
	d.sample()
	return d
}

func (b *bridge) silentDevice(name string) device {
	return device{b, b.expand(name), map[string]topics.Digest{}}
}

func say[P topics.Payload](d device, kind topics.Kind, payload P) topics.Digest {
	data, _ := topics.Encode(payload)
	d.fleet.Received(mqtt.Message{Topic: topics.Topic{Fleet: d.fleetName, Device: d.name, Kind: kind}.String(), Payload: data})
	return topics.DigestOf(data)
}

func (d device) sample() {
	sample := topics.Sample{Stamp: topics.Stamp{RunID: "run", Seq: d.seq.Add(1)}}
	sample.Digests.State = say(d, topics.KindState, topics.State{HeartbeatSeconds: 10})
	for _, digest := range d.reports {
		sample.Digests.Reports ^= digest
	}
	say(d, topics.KindSample, sample)
}

// report sends a report, whose fields are given as YAML.
func (d device) report(o object, fields string) {
	r := topics.Report{Object: o.ref, UID: o.uid, Source: topics.DefaultSource}
	if err := yaml.Unmarshal([]byte(fields), &r); err != nil {
		d.Error(err)
	}
	if d.reports[r.Key()] = say(d, topics.KindReport, r); r.Withdrawn {
		delete(d.reports, r.Key())
	}
}

// stayFor lets time pass while the device and the path through the broker are well.
func (d device) stayFor(span time.Duration) {
	for range span / time.Second {
		d.passed.Add(int64(time.Second))
		d.sample()
		d.fleet.Tick()
		d.returnProbe()
	}
}

func (d device) leave() {
	say(d, topics.KindPresence, topics.Presence{Reason: topics.Stopped, RunID: "run", ConnectionID: "c"})
}

// holds waits until the device has been sent just the objects of these names.
func (d device) holds(names ...string) {
	d.Helper()
	d.await("the assignments of "+d.name, strings.Join(names, " "), func() string {
		d.mu.Lock()
		defer d.mu.Unlock()
		var held []string
		for ref := range maps.Keys(d.received[d.name]) {
			held = append(held, ref.Name)
		}
		slices.Sort(held)
		return strings.Join(held, " ")
	})
}

func (d device) manifest(o object) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return string(d.received[d.name][o.ref])
}
