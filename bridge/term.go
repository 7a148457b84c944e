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
	"github.com/outvane/outvane/internal/mqtt/aclcheck"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// term is one period as the leader. Each starts from nothing, as a new process would.
type term struct {
	*fleet.Fleet
	bridge  *bridge
	issuer  *issuer.Issuer
	resign  context.CancelFunc
	workers sync.WaitGroup

	// These are nil without Kubernetes.
	devices          *devices.Cache
	deviceController *devices.Controller
	groups           *groups.Controller
	objects          *objects.Controller

	knownDevices *known.Devices // remembers devices across a restart, so that one which died meanwhile is still shown
	staleMarkers *stale.Sink    // ends the series that a device's samples no longer have; nil without history

	alerts *alerts.Manager // nil without the built-in store

	// aclCheck tests whether the broker enforces its ACL, by publishing a message that the ACL should block.
	aclCheck *aclcheck.Watch
	// aclOpen is true while the last test showed no ACL. It keeps the log to one line for each change.
	aclOpen atomic.Bool

	synced    atomic.Bool
	connected atomic.Bool
	// Only Connected and Disconnected use these, one call at a time.
	connectedAt time.Time
	evictions   int
}

// runTerm builds a term's parts, and runs them until ctx ends or the bridge resigns.
func (b *bridge) runTerm(ctx context.Context) {
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	c, t := b.settings, &term{bridge: b, resign: resign, alerts: b.newAlerts(ctx)}
	recorder := history.NewRecorder(history.Options{
		Fleet: c.fleet, Sink: t.newTermSink(), UnpackedBytes: int(c.unpackedBytes), Event: t.recordEvent, Metrics: b.metrics.Metrics, Now: time.Now,
		Totals: func(record history.Record) history.Record { return t.WithTotals(record) },
	})
	t.Fleet = fleet.New(fleet.Options{Name: c.fleet, Limits: c.limits, History: recorder, Metrics: b.metrics.Metrics, Now: time.Now})
	t.aclCheck = aclcheck.NewWatch(c.fleet, t.aclChecked)
	brokerSet := brokers.New(c.broker, c.fleet, b.log)
	t.issuer = b.newIssuer(t.Fleet, brokerSet.Share)
	if b.client != nil {
		t.startControllers(ctx)
	}
	t.startFleetSeries(ctx)
	b.term.Store(t)
	b.metrics.Leader.Set(1)

	t.workers.Go(func() { recorder.Run(ctx) })
	t.workers.Go(func() { t.tick(ctx) })
	if t.alerts != nil {
		t.workers.Go(func() { t.alerts.Run(ctx) })
	}
	t.workers.Go(func() { t.issuer.Run(ctx) })
	t.runMQTT(ctx, brokerSet)

	b.term.Store(nil)
	b.metrics.Leader.Set(0)
	b.metrics.BrokerACL.Reset()
	t.workers.Wait()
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
	t.workers.Go(func() { t.devices.Run(ctx) })
	t.workers.Go(func() {
		if !t.devices.WaitSynced(ctx) {
			return
		}
		t.synced.Store(true)
		for _, run := range controllers {
			t.workers.Go(func() { run(ctx) })
		}
	})
}

// trustAuthority gives the device controller the certificate authority in the bundle, which it reads anew.
// It ignores an error, which mqtt.Run logs when it fails to connect.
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
