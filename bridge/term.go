package bridge

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/bridge/internal/brokers"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/bridge/internal/controllers/groups"
	"github.com/outvane/outvane/bridge/internal/controllers/nodes"
	"github.com/outvane/outvane/bridge/internal/controllers/objects"
	"github.com/outvane/outvane/bridge/internal/history/alerts"
	"github.com/outvane/outvane/bridge/internal/history/stale"
	"github.com/outvane/outvane/bridge/internal/issuer"
	"github.com/outvane/outvane/bridge/internal/known"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/mqtt/aclcheck"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// term is one period as the leader. Each starts from nothing, as a new process would.
type term struct {
	*fleet.Fleet
	bridge *bridge
	issuer *issuer.Issuer
	resign context.CancelFunc
	parts  sync.WaitGroup

	// These are nil without Kubernetes.
	devices          *devices.Cache
	deviceController *devices.Controller
	groups           *groups.Controller
	objects          *objects.Controller

	known   *known.Devices
	markers *stale.Sink // nil without history

	alerts *alerts.Manager // nil without the built-in store

	aclCheck *aclcheck.Watch
	// aclOpen keeps the log to one line for each change.
	aclOpen atomic.Bool

	synced    atomic.Bool
	connected atomic.Bool
	// Only Connected and Disconnected use these, one call at a time.
	connectedAt time.Time
	evictions   int
}

func (b *bridge) lead(ctx context.Context) {
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	c, t := b.settings, &term{bridge: b, resign: resign, alerts: b.newAlerts(ctx)}
	recorder := history.NewRecorder(history.Options{
		Fleet: c.fleet, Sink: t.newTermSink(), UnpackedBytes: int(c.unpackedBytes), Event: t.recordEvent, Metrics: b.metrics.Metrics, Now: time.Now,
		Totals: func(record history.Record) history.Record { return t.WithTotals(record) },
	})
	t.Fleet = fleet.New(fleet.Options{Name: c.fleet, Limits: c.limits, History: recorder, Metrics: b.metrics.Metrics, Now: time.Now})
	t.aclCheck = aclcheck.NewWatch(c.fleet, t.aclChecked)
	set := brokers.New(c.broker, c.fleet, b.log)
	t.issuer = b.newIssuer(t.Fleet, set.Share)
	if b.client != nil {
		t.startControllers(ctx)
	}
	t.startFleetSeries(ctx)
	b.term.Store(t)
	b.metrics.Leader.Set(1)

	t.parts.Go(func() { recorder.Run(ctx) })
	t.parts.Go(func() { t.tick(ctx) })
	if t.alerts != nil {
		t.parts.Go(func() { t.alerts.Run(ctx) })
	}
	t.parts.Go(func() { t.issuer.Run(ctx) })
	set.Run(ctx, mqtt.Options{
		Broker: c.broker, ClientID: "outvane-bridge_" + c.fleet, Subscribe: append(topics.FromDevices(c.fleet), topics.Probe(c.fleet)),
		KeepAlive: 15 * time.Second, MaxBackoff: 3 * time.Second, QueueBytes: 64 << 20, BorrowPayloads: true, Log: b.log,
	}, t)

	b.term.Store(nil)
	b.metrics.Leader.Set(0)
	b.metrics.BrokerACL.Reset()
	t.parts.Wait()
}

// startControllers does not wait for the cluster, so that records are acked while it is down.
func (t *term) startControllers(ctx context.Context) {
	c, client := t.bridge.settings, t.bridge.client
	events := kube.NewEvents(client)
	t.devices = devices.NewCache(client)
	t.deviceController = devices.New(client, t.Fleet, t.devices, events)
	t.groups = groups.New(client, t.Fleet, t.devices)
	t.trustAuthority()
	t.objects = objects.New(objects.Options{Client: client, Fleet: t.Fleet, Devices: t.devices, Events: events, Rules: c.rules, Limits: c.assigning})
	controllers := []func(context.Context){
		events.Run,
		t.deviceController.Run,
		t.groups.Run,
		t.objects.Run,
	}
	if c.nodes != "off" {
		controllers = append(controllers, nodes.New(nodes.Options{
			Client: client, Devices: t.devices, Events: events,
			Mode: nodes.Mode(c.nodes), Taint: c.nodeTaint, Pods: c.nodePods, PodCIDRs: c.nodePodCIDRs, KubeletPort: c.nodeKubeletPort,
		}).Run)
	}
	t.parts.Go(func() { t.devices.Run(ctx) })
	t.parts.Go(func() {
		if !t.devices.WaitSynced(ctx) {
			return
		}
		t.synced.Store(true)
		for _, run := range controllers {
			t.parts.Go(func() { run(ctx) })
		}
	})
}

// trustAuthority reads the bundle anew. It ignores an error, which mqtt.Run logs when it fails to connect.
func (t *term) trustAuthority() {
	if t.deviceController == nil {
		return
	}
	if login, err := t.bridge.settings.broker.Resolve(); err == nil {
		t.deviceController.Trust(login)
	}
}

func (t *term) aclChecked(enforced bool) {
	gauge, wasOpen := t.bridge.metrics.BrokerACL.WithLabelValues(), t.aclOpen.Swap(!enforced)
	switch {
	case !enforced && !wasOpen:
		t.bridge.log.Warn().Err(aclcheck.ErrNotEnforced).Msg("any client of the broker may be able to read every assignment and pose as any device: " + aclcheck.Fix)
	case enforced && wasOpen:
		t.bridge.log.Info().Msg("the broker enforces its ACL again")
	}
	if enforced {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
}

func (t *term) recordEvent(device string, event topics.Event) {
	if t.deviceController != nil {
		t.deviceController.RecordEvent(device, event)
	}
}

func (t *term) tick(ctx context.Context) {
	wereMissing := false
	for tick := time.Tick(fleet.TickPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		t.aclCheck.Tick(time.Now())
		probesMissing := t.Tick()
		if probesMissing && !wereMissing {
			t.bridge.log.Warn().Str("topic", topics.Probe(t.bridge.settings.fleet)).
				Msg("the bridge's probes do not come back, so it marks no silent device as lost: the broker is overloaded, or its ACL does not let the bridge read and write this topic")
		}
		wereMissing = probesMissing
	}
}

// Connected implements [mqtt.Session].
func (t *term) Connected(out mqtt.Publisher) {
	t.connected.Store(true)
	t.connectedAt = time.Now()
	t.trustAuthority()
	t.Fleet.Connected(out)
	t.aclCheck.Connected(out)
}

// Received implements [mqtt.Session].
func (t *term) Received(m mqtt.Message) {
	if t.aclCheck.Received(m) {
		return
	}
	t.Fleet.Received(m)
	t.known.Received(m)
	// With a cluster, a device is forgotten when its EdgeDevice is deleted.
	if name, retired := retiredDevice(m); retired && t.bridge.client == nil {
		t.Forget(name)
	}
}

// retiredDevice recognizes the message with which outvane retire clears a device's retained presence. A
// presence that is merely absent is no such evidence, since a broker can lose what it retains.
func retiredDevice(m mqtt.Message) (name string, retired bool) {
	if len(m.Payload) > 0 {
		return "", false
	}
	topic, err := topics.Parse(m.Topic)
	return topic.Device, err == nil && topic.Kind == topics.KindPresence
}

// These tell a successor, which throws this bridge off the broker again and
// again within seconds, from a broker that restarts now and then.
const (
	maxEvictions   = 3
	evictionWithin = 10 * time.Second
)

// Disconnected implements [mqtt.Session]. A leader that cannot see the Lease learns of its successor here.
func (t *term) Disconnected(err error) {
	t.Fleet.Disconnected(err)
	t.aclCheck.Disconnected(time.Now())
	if !t.connected.Swap(false) || t.bridge.elector == nil {
		return
	}
	t.evictions++
	if t.bridge.elector.LeaseReachable() || time.Since(t.connectedAt) > evictionWithin {
		t.evictions = 0
	}
	if t.evictions >= maxEvictions {
		t.bridge.log.Warn().Msg("standing down: the lease cannot be renewed, and another bridge seems to have taken over")
		t.resign()
	}
}
